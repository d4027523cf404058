"""Commands that manage existing runs. Their docstrings are the --help text."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from engine.errors import FoxhuntError, InputError
from foxhunt_tui.cli.options import RunArgument, StorageOption, TrialsOption, WorkersOption
from foxhunt_tui.cli.output_mode import JsonOption, NoUiOption, get_output_mode


def run_runs_command(
    context: typer.Context,
    directory: Annotated[
        Path | None,
        typer.Argument(metavar="[DIRECTORY]", help="Where runs are; ./runs by default."),
    ] = None,
    no_ui: NoUiOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the runs, newest first."""
    from engine.storage.run_index import list_runs
    from foxhunt_tui.formatting.run_list import format_run_list

    if directory and not directory.is_dir():
        raise InputError(f"Cannot list runs: {directory} is not a directory.")
    run_summaries = list_runs(directory)
    if get_output_mode(context).as_json:
        typer.echo(json.dumps({"runs": [asdict(summary) for summary in run_summaries]}))
    else:
        typer.echo(format_run_list(run_summaries))


def run_attach_command(
    context: typer.Context, run: RunArgument, no_ui: NoUiOption = False, as_json: JsonOption = False
) -> None:
    """Show a run's history, and follow it live. Leaving never stops it."""
    from engine.jobs.job import Job

    get_output_mode(context).monitor_job(Job.open(run))


def run_resume_command(
    context: typer.Context,
    run: RunArgument,
    data: Annotated[
        str | None, typer.Option(metavar="PATH", help="The run's bars, if they have moved.")
    ] = None,
    trials: TrialsOption = None,
    workers: WorkersOption = None,
    storage: StorageOption = None,
    no_ui: NoUiOption = False,
    as_json: JsonOption = False,
) -> None:
    """Carry a run or study on from where it stopped, and repair its damaged files.

    Example: foxhunt-tui resume runs/search --trials 100
    """
    from engine.jobs.job import Job
    from engine.jobs.resume import prepare_resume
    from engine.storage.run_directory import resolve_run_directory

    run_directory = resolve_run_directory(run)
    plan = prepare_resume(run_directory, data, trials=trials, workers=workers, storage=storage)
    for notice in plan.notices:
        typer.echo(notice, err=True)
    if plan.request:
        get_output_mode(context).start_job(plan.request)
    else:
        get_output_mode(context).monitor_job(Job(run_directory))


def run_stop_command(
    context: typer.Context, run: RunArgument, no_ui: NoUiOption = False, as_json: JsonOption = False
) -> None:
    """Stop a running job. Resume goes on later."""
    from engine.jobs.job import Job

    job = Job.open(run)
    was_running = job.is_running
    job.stop_and_wait()
    if job.is_running:
        raise FoxhuntError(f"{run} is locked by a process that cannot be stopped from here.")
    message = f"Stopped {run}." if was_running else f"{run} was not running."
    json_text = json.dumps({"run": str(job.directory.path), "stopped": was_running})
    get_output_mode(context).print_response(json_text, message)
