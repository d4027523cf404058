"""Run the Textual app from the command line, and finalise its jobs when it exits."""

from typing import TYPE_CHECKING

from foxhunt_tui.tui.app import FoxhuntApp

if TYPE_CHECKING:
    from engine.jobs.job import Job


def run_app(initial_view: "Job | str") -> int:
    """Run the app, print the outcome of each job that it started, and return the exit status."""
    app = FoxhuntApp(initial_view)
    should_stop_jobs = bool(app.run())
    exit_statuses = [app.return_code or 0]
    for job in app.jobs.values():
        # Deferred, because importing pydantic would delay the first frame.
        from foxhunt_tui.cli.job_exit import finalise_job_on_exit

        monitor = None
        if app.monitor and app.monitor.job is job:
            monitor = app.monitor
        exit_statuses.append(finalise_job_on_exit(job, monitor, should_stop_jobs))
    return max(exit_statuses)
