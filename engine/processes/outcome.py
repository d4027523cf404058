"""Conversion of exceptions and exit statuses to user-facing messages and terminal events."""

import errno
import os
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from engine.errors import DivergedError, FoxhuntError, InputError, StorageError, build_write_error
from engine.schemas.events import Failed, Finished, Stopped, TerminalEvent
from engine.schemas.results import Result

OUT_OF_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def to_user_error(error: Exception) -> FoxhuntError:
    """Convert `error` to a FoxhuntError. An unexpected error's traceback goes to the log."""
    if isinstance(error, FoxhuntError):
        return error
    if isinstance(error, OSError) and error.errno in OUT_OF_SPACE_ERRNOS:
        return build_write_error(Path(error.filename or "the run"), error)
    with suppress(OSError):
        traceback.print_exception(error)
    return FoxhuntError(f"The engine failed with {type(error).__name__}: {error}")


def describe_exit_status(exit_status: int) -> str:
    """Return a verb phrase that explains why a process exited without a terminal event.

    A negative `exit_status` is the negated number of the signal that terminated the process.
    """
    if exit_status == os.EX_IOERR:
        return "could not write to its directory: the disk is full, or the directory is read-only"
    if exit_status >= 0:
        return f"exited with status {exit_status}"
    description = f"was ended by {signal.Signals(-exit_status).name}"
    if exit_status == -signal.SIGKILL:
        description += "; the machine may have run out of memory"
    return description


def run_to_terminal_event(operation: Callable[[], Result]) -> TerminalEvent:
    """Call `operation`, and return its outcome as a Finished, Stopped or Failed event."""
    try:
        return Finished(result=operation())
    except KeyboardInterrupt:
        return Stopped()
    except Exception as error:
        if _is_caused_by_interrupt(error):
            return Stopped()
        return build_failed_event(error)


def build_failed_event(error: Exception) -> Failed:
    user_error = to_user_error(error)
    return Failed(
        message=str(user_error),
        bad_input=isinstance(user_error, InputError),
        diverged=isinstance(user_error, DivergedError),
        storage=isinstance(user_error, StorageError),
    )


def _is_caused_by_interrupt(error: BaseException) -> bool:
    """Numba wraps a KeyboardInterrupt that arrives during a kernel call in a SystemError."""
    cause = error.__cause__ or error.__context__
    if cause is None:
        return False
    return isinstance(cause, KeyboardInterrupt) or _is_caused_by_interrupt(cause)
