"""Stop or detach a job when the app that started it exits."""

from engine.jobs.job import Job
from engine.schemas.events import Stopped
from foxhunt_tui.cli.headless import print_outcome
from foxhunt_tui.state.job_monitor import JobMonitor
from foxhunt_tui.state.run_state import RunState


def finalise_job_on_exit(job: Job, monitor: JobMonitor | None, should_stop: bool) -> int:
    """Print the job's outcome and return an exit status. A temporary job is always stopped."""
    state = monitor.state if monitor else RunState()
    if job.is_worker_alive and state.terminal_event is None:
        if not (should_stop or job.is_temporary):
            print_outcome(job, state)
            return 0
        state.apply_event(Stopped())
    job.close(state.failed_on_invalid_input)
    if state.terminal_event is None:
        return 0
    return print_outcome(job, state)
