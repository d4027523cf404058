"""Read a possibly compressed stream within the input limits, without holding it in memory."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO

import numpy as np

from engine.data.loading import raw_table
from engine.data.loading.csv_layout import MAX_SAMPLE_LINES

# Each call opens the same content again, at its start.
StreamOpener = Callable[[], AbstractContextManager[IO[bytes]]]
MAX_UNCHECKED_BYTES = 64 * 2**20


def iterate_blocks(file_name: str, open_stream: StreamOpener) -> Iterator[bytes]:
    """Yield the content in blocks, and raise InputError when it passes the size limit."""
    byte_count = 0
    with open_stream() as stream:
        while block := stream.read(raw_table.BLOCK_BYTES):
            byte_count += len(block)
            raw_table.check_size_limit(byte_count, file_name)
            yield block


def iterate_checked_blocks(
    file_name: str, open_stream: StreamOpener, has_one_bar_per_line: bool
) -> Iterator[bytes]:
    """Yield the content in blocks, for a caller that keeps them in memory.

    After MAX_UNCHECKED_BYTES, a separate pass checks the limits on the whole content.
    """
    for block_index, block in enumerate(iterate_blocks(file_name, open_stream)):
        if block_index == MAX_UNCHECKED_BYTES // raw_table.BLOCK_BYTES:
            line_count = 0
            for checked_block in iterate_blocks(file_name, open_stream):
                if has_one_bar_per_line:
                    is_newline = np.frombuffer(checked_block, np.uint8) == ord("\n")
                    line_count += int(np.count_nonzero(is_newline))
                    raw_table.check_bar_limit(line_count - MAX_SAMPLE_LINES, file_name)
        yield block


@contextmanager
def open_seekable(file_name: str, open_stream: StreamOpener) -> Iterator[IO[bytes]]:
    """Open the content for random access. Decompressed content is copied to a temporary file."""
    with open_stream() as stream:
        if isinstance(getattr(stream, "raw", None), io.FileIO):
            yield stream
            return
    with tempfile.SpooledTemporaryFile(raw_table.BLOCK_BYTES) as temporary_file:
        for block in iterate_blocks(file_name, open_stream):
            temporary_file.write(block)
        temporary_file.seek(0)
        yield temporary_file
