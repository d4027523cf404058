"""A job's process: `python -m engine.jobs.worker LOCK_DESCRIPTOR DIRECTORY`, a request on stdin.

Every child process imports this module again, so its top-level imports are few.
"""

import gc
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from engine.data_source import find_source
from engine.errors import StorageError
from engine.jobs.requests import REQUEST_ADAPTER, EvalRequest, Request
from engine.processes.child_process import share_lock_with_children, start_fork_server
from engine.processes.outcome import run_to_terminal_event
from engine.processes.signal_handlers import install_stop_handlers
from engine.schemas.events import Emit
from engine.schemas.manifest import StudyPlan
from engine.schemas.results import Result
from engine.setting_enums import Device
from engine.storage.event_log import record_event
from engine.storage.run_directory import RunDirectory


def needs_child_processes(request: Request) -> bool:
    """Return True if `request` is known, before its bars are loaded, to use child processes."""
    if isinstance(request, EvalRequest):
        return False
    plan = request.plan
    if isinstance(plan, StudyPlan):
        return True
    agent_count = plan.settings.seeds * (plan.settings.folds or 1)
    return agent_count > 1 and plan.workers != 1 and plan.settings.device != Device.CUDA


def execute_request(request: Request, job_directory: RunDirectory, emit: Emit) -> Result:
    install_stop_handlers()
    if needs_child_processes(request):
        start_fork_server()  # its imports overlap with those below and with loading the bars
    from engine import inference, operations

    if isinstance(request, EvalRequest):
        source = None if request.data is None else find_source(request.data)
        run_directory = RunDirectory(request.run)
        return inference.evaluate(run_directory, emit, source, request.trades, request.overrides)
    if isinstance(request.plan, StudyPlan):
        return operations.search(job_directory, emit, request.password)
    return operations.train(request.plan, job_directory, emit)


def main() -> None:
    # At the default threshold, garbage collection takes 10% of the start-up time.
    gc.set_threshold(50_000)
    share_lock_with_children(int(sys.argv[1]))
    job_directory = RunDirectory(Path(sys.argv[2]))
    emit = partial(record_event, job_directory)
    request = REQUEST_ADAPTER.validate_json(sys.stdin.buffer.read())
    exit_status = os.EX_IOERR
    with suppress(StorageError, OSError):
        terminal_event = run_to_terminal_event(
            lambda: execute_request(request, job_directory, emit)
        )
        emit(terminal_event)
        exit_status = 0
        sys.stderr.flush()
    # All output is on disk, so skip interpreter shutdown, which is slow with torch loaded.
    os._exit(exit_status)


if __name__ == "__main__":
    main()
