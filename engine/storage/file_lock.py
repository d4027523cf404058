"""Job liveness: a running job holds a file lock, which the kernel releases on any exit."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.errors import InputError
from engine.storage.run_directory import RunDirectory

LOCK_TIMEOUT_SECONDS = 2.0
LOCK_RETRY_INTERVAL_SECONDS = 0.01


@contextmanager
def acquire_lock(path: Path) -> Iterator[int]:
    """Lock `path` exclusively and yield the file descriptor.

    A child process that inherits the descriptor holds the lock after the context exits.
    """
    with path.open("ab") as file:
        # Retry, because is_locked holds the lock briefly, and the trial processes of a killed
        # job hold it until they detect that their parent has exited.
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while not _acquire_nonblocking(file.fileno(), fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise InputError(f"Another job is already running in {path.parent}.")
            time.sleep(LOCK_RETRY_INTERVAL_SECONDS)
        yield file.fileno()


def is_job_running(run_directory: RunDirectory) -> bool:
    """Return whether a job holds the run's lock. This creates no file."""
    if run_directory.lock.exists():
        return is_locked(run_directory.lock)
    # A format 1 job has no lock file, and locks its event log.
    return is_locked(run_directory.events)


def is_locked(path: Path) -> bool:
    """Return whether `path` is locked exclusively, or False if it cannot be opened."""
    try:
        with path.open("rb") as file:
            return not _acquire_nonblocking(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _acquire_nonblocking(descriptor: int, lock_mode: int) -> bool:
    """Return whether the lock was acquired."""
    try:
        fcntl.flock(descriptor, lock_mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
