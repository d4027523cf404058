"""The life cycle of a child process: start-up from the fork server, supervision and termination.

A fork after numerical work can crash with Apple's Accelerate, OpenMP or CUDA. Children are
therefore forked from multiprocessing's fork server, which has only imported modules.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import forkserver, reduction, util
from typing import Any

from engine.processes.outcome import describe_exit_status

PRELOADED_MODULE = "engine.search.server_preload"
SOCKET_DIRECTORY_VARIABLE = "FOXHUNT_SOCKET_DIRECTORY"


@dataclass(frozen=True)
class Descriptor:
    """A file descriptor that a child receives a duplicate of, if it is part of its `target`."""

    number: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive_descriptor, (reduction.DupFd(self.number),)


def _receive_descriptor(duplicate: Any) -> Descriptor:
    return Descriptor(duplicate.detach())


_job_locks: list[Descriptor] = []


def share_lock_with_children(descriptor: int) -> None:
    """Make every child hold the lock on `descriptor`, so that no job starts beside an orphan."""
    _job_locks.append(Descriptor(descriptor))


def start_fork_server() -> None:
    """Start the fork server unless it is running. Return without waiting for its imports."""
    os.environ[SOCKET_DIRECTORY_VARIABLE] = util.get_temp_dir()
    forkserver.set_forkserver_preload([PRELOADED_MODULE])
    forkserver.ensure_running()


class ChildProcess:
    """A child process, which exits as soon as it is orphaned.

    The child ignores SIGINT and takes the default action on SIGTERM, so that the parent alone
    handles stop requests.
    """

    def __init__(self, target: Callable[[], None]) -> None:
        """Call `target`, which must be picklable, in a new process."""
        start_fork_server()
        context = multiprocessing.get_context("forkserver")
        self._process = context.Process(target=_run_child, args=(target, _job_locks))
        self._process.start()

    @property
    def sentinel(self) -> int:
        """A file descriptor that becomes readable when the child exits."""
        return self._process.sentinel

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def describe_exit_cause(self) -> str:
        """Wait for the child to exit, and return a verb phrase such as "exited with status 1"."""
        self._process.join()
        return describe_exit_status(self._process.exitcode or 0)

    def kill(self) -> None:
        """Send SIGKILL if the child is running, and release it. No method may be called after."""
        if self._process.is_alive():
            self._process.kill()
        self._process.join()
        self._process.close()


def _run_child(target: Callable[[], None], _held_locks: list[Descriptor]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    target()


def _exit_with_parent() -> None:
    parent_process = multiprocessing.parent_process()
    assert parent_process
    parent_process.join()
    os._exit(1)
