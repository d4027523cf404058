"""Standard output and error that escape control characters, and whose writes never raise."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from engine.text import escape_control_characters

STDOUT_DESCRIPTOR = 1
STDERR_DESCRIPTOR = 2


class ErrorRecordingFile(io.FileIO):
    """A file that records its first write error, and discards all output from then on."""

    write_error: OSError | None = None

    def write(self, content: Any, /) -> int:
        if self.write_error is None:
            try:
                return super().write(content)
            except OSError as error:
                self.write_error = error
        return len(content)


class EscapingStream(io.TextIOWrapper):
    """A text stream that escapes control characters other than newline and tab."""

    def __init__(self, file: io.FileIO, encoding: str | None) -> None:
        options: dict[str, Any] = {
            "encoding": encoding,
            "errors": "backslashreplace",
            "line_buffering": True,
        }
        buffer = io.BufferedWriter(file)
        super().__init__(buffer, **options)
        # For a writer that escapes its text itself, and adds the escape sequences of its styles.
        self.unescaped_stream = io.TextIOWrapper(buffer, **options)

    def write(self, text: str, /) -> int:
        super().write("\t".join(map(escape_control_characters, text.split("\t"))))
        return len(text)


def get_unescaped_stream(stream: TextIO) -> TextIO:
    return stream.unescaped_stream if isinstance(stream, EscapingStream) else stream


@contextmanager
def guard_standard_streams() -> Iterator[None]:
    """Replace sys.stdout and sys.stderr. Exit with status 1 if a write to the former failed.

    A command thus runs to its end, and closes its job, whatever happens to its output.
    """
    _reserve_closed_descriptors()
    encoding = sys.stdout.encoding if sys.stdout else None
    stdout_file = ErrorRecordingFile(STDOUT_DESCRIPTOR, "w", closefd=False)
    stderr_file = ErrorRecordingFile(STDERR_DESCRIPTOR, "w", closefd=False)
    sys.stdout = EscapingStream(stdout_file, encoding)
    sys.stderr = EscapingStream(stderr_file, encoding)
    try:
        yield
    except SystemExit as exit_request:
        sys.stdout.flush()
        write_error = stdout_file.write_error
        if write_error is None:
            raise
        # A reader that closes the pipe early, as head does, expects no message.
        if not isinstance(write_error, BrokenPipeError):
            sys.stderr.write(f"Error: Cannot write to standard output: {write_error.strerror}.\n")
        sys.exit(exit_request.code or 1)


def _reserve_closed_descriptors() -> None:
    """Open the null device read-only on each closed standard descriptor.

    Otherwise the next file that is opened would take the descriptor and receive the output.
    """
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= STDERR_DESCRIPTOR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
