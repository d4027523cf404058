"""A pool that runs each task in a child process and streams its results and events."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import TypeVar, cast

from engine.errors import FoxhuntError
from engine.processes.child_process import ChildProcess
from engine.processes.outcome import to_user_error
from engine.schemas.events import Emit, Event

Value = TypeVar("Value")


def run_tasks(
    tasks: Iterable[Callable[[Emit], Iterable[Value]]], worker_count: int, emit: Emit
) -> Iterator[Value]:
    """Run at most `worker_count` tasks concurrently, and yield what they yield, except None.

    Children send their events through a pipe, so `emit` is called in this process only. If a task
    fails, the remaining children are killed and its error is raised as a FoxhuntError.
    """
    pending_tasks = deque(tasks)
    processes: dict[Connection, ChildProcess] = {}
    try:
        while pending_tasks or processes:
            while pending_tasks and len(processes) < worker_count:
                reader, writer = multiprocessing.Pipe(duplex=False)
                with writer:
                    target = partial(_run_task, pending_tasks.popleft(), writer)
                    processes[reader] = ChildProcess(target)
            for reader in cast(list[Connection], wait(list(processes))):
                message = _receive_message(reader, processes[reader])
                if isinstance(message, FoxhuntError):
                    raise message
                if isinstance(message, Event):
                    emit(message)
                elif message is None:
                    processes.pop(reader).kill()
                else:
                    yield cast(Value, message)
    finally:
        for process in processes.values():
            process.kill()


def _run_task(task: Callable[[Emit], Iterable[object]], writer: Connection) -> None:
    """Send the events and values of `task`, and then its error or None."""
    try:
        for value in task(writer.send):
            writer.send(value)
    except Exception as error:
        writer.send(to_user_error(error))
    else:
        writer.send(None)


def _receive_message(reader: Connection, process: ChildProcess) -> object:
    """Return the next message. Raise if `process` exited before its last one."""
    try:
        return reader.recv()
    except (EOFError, OSError):
        raise FoxhuntError(f"Training {process.describe_exit_cause()}.") from None
