"""Write to a path that the user specified, replacing only Foxhunt's own unmodified output."""

import hashlib
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.errors import InputError
from engine.storage.atomic_write import write_atomically
from engine.storage.user_state import append_entry, read_entries

OUTPUT_LOG_FILE = "outputs.jsonl"
STANDARD_DESCRIPTORS = (0, 1, 2)


@dataclass(frozen=True)
class OutputFile:
    """An output `path`, whose type `description` names, such as "an earlier export".

    The hash of each write is recorded in the user's state directory. For a format that proves its
    own origin, `verify_content` replaces that record: it accepts or rejects an existing file.
    """

    path: Path
    description: str
    verify_content: Callable[[Path], bool] | None = None

    @property
    def _target_path(self) -> Path:
        """`path` with symbolic links resolved, so that a write preserves them."""
        return Path(os.path.realpath(self.path))

    def require_replaceable(self) -> None:
        """Raise InputError unless `path` is new, empty or an unmodified output of this type."""
        try:
            refusal_reason = self._find_refusal_reason()
        except OSError as error:
            refusal_reason = error.strerror
        if refusal_reason:
            raise InputError(f"Cannot write {self.path}: {refusal_reason}. Specify another file.")

    def write(self, content: bytes) -> None:
        """Write `content` atomically, or raise InputError as `require_replaceable` does."""
        self.require_replaceable()
        if self.verify_content is None:
            # Recorded first, so that a crash cannot leave an output without its record.
            append_entry(OUTPUT_LOG_FILE, self._build_entry(hashlib.sha256(content).hexdigest()))
        write_atomically(self._target_path, content, before_replace=self.require_replaceable)

    def _find_refusal_reason(self) -> str | None:
        if _is_special_file(self.path):
            return "expected a regular file, found a directory, device or stream"
        target_path = self._target_path
        if not target_path.parent.is_dir():
            return f"directory {target_path.parent} does not exist"
        if not target_path.exists() or target_path.stat().st_size == 0:
            return None
        is_own_output = self.verify_content or self._is_recorded
        if is_own_output(target_path):
            return None
        return (
            f"it exists and is not {self.description} that Foxhunt can verify as its own and "
            "unmodified"
        )

    def _build_entry(self, content_hash: str) -> dict[str, str]:
        return {"path": str(self._target_path), "type": self.description, "sha256": content_hash}

    def _is_recorded(self, target_path: Path) -> bool:
        with target_path.open("rb") as file:
            content_hash = hashlib.file_digest(file, "sha256").hexdigest()
        return self._build_entry(content_hash) in read_entries(OUTPUT_LOG_FILE)


def _is_special_file(path: Path) -> bool:
    """Return True for anything but a regular file, and for a path that names a file descriptor.

    /dev/stdout resolves to a regular file if it is redirected, and to the log in a job's worker.
    """
    if os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
        return True
    try:
        file_status = path.stat()
    except FileNotFoundError:
        return False
    for descriptor in STANDARD_DESCRIPTORS:
        with suppress(OSError):  # the descriptor is closed
            if os.path.samestat(file_status, os.fstat(descriptor)):
                return True
    return not stat.S_ISREG(file_status.st_mode)
