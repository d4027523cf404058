"""Atomic file writes, and recovery from writes that a crash interrupted."""

import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from engine.errors import build_write_error


def write_atomically(
    path: Path, content: str | bytes, before_replace: Callable[[], None] | None = None
) -> None:
    """Replace `path` with `content`. Readers and crashes never observe a partial file.

    `before_replace` is called once `content` is on disk, and may raise to keep the existing file.
    """
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary_path.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if before_replace:
            before_replace()
        temporary_path.replace(path)
    except OSError as error:
        raise build_write_error(path, error) from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def truncate_partial_line(path: Path) -> None:
    """Truncate the log at `path` after its last newline, so that a new writer can append."""
    if path.stat().st_size == 0:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        complete_size = content.rfind(b"\n") + 1
    os.truncate(path, complete_size)


def remove_temporary_files(directory: Path) -> None:
    """Remove the temporary files that a killed `write_atomically` left in `directory`."""
    for temporary_path in directory.glob(".*.tmp"):
        temporary_path.unlink()
