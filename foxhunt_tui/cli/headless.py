"""The --no-ui mode: progress on standard error, and the result on standard output."""

import json
import shlex
import signal
import sys
import time

from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as ProgressBar
from rich.text import Text

from engine.jobs.job import POLL_INTERVAL_SECONDS, Job
from engine.schemas.events import (
    EpochEnded,
    Event,
    Failed,
    FoldEnded,
    Progress,
    Started,
    TrialChanged,
    WarningEvent,
)
from engine.schemas.results import Result
from engine.text import escape_json_control_characters
from foxhunt_tui.cli.console import create_plain_console
from foxhunt_tui.formatting.progress_text import (
    format_epoch_line,
    format_exit_message,
    format_run_header,
    format_status,
)
from foxhunt_tui.formatting.result_tables import render_result
from foxhunt_tui.formatting.trial_text import format_trial_line
from foxhunt_tui.state.diagnostics import detect_divergence, detect_epoch_warnings
from foxhunt_tui.state.run_state import RunState


def run_headless(job: Job, as_json: bool) -> int:
    """Print the progress and outcome of `job`, and return the exit status.

    SIGINT and SIGTERM stop the job if this process started it. SIGHUP ends only this process.
    """
    state = RunState()
    if job.is_owned:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: job.stop())
    try:
        _stream_progress(job, state)
    except KeyboardInterrupt:
        pass
    else:
        job.close(state.failed_on_invalid_input)
    if as_json:
        json_text = escape_json_control_characters(_format_json_outcome(job, state))
        sys.stdout.write(json_text + "\n")
    return print_outcome(job, state, show_result=not as_json)


def print_outcome(job: Job, state: RunState, show_result: bool = True) -> int:
    """Print the job's result, or the reason that it has none, and return the exit status."""
    if state.result is None:
        _print_exit_message(job, state)
    elif show_result:
        _print_result(state.result)
    return state.exit_status


def _format_json_outcome(job: Job, state: RunState) -> str:
    if state.result:
        return state.result.to_summary_json()
    error_fields = {"error": format_exit_message(state)}
    if job.directory.events.exists():
        error_fields["run"] = str(job.directory.path)
    return json.dumps(error_fields)


def _print_result(result: Result) -> None:
    console = create_plain_console()
    console.print("", render_result(result), "", crop=False)
    console.print(f"Run: {result.run}", soft_wrap=True)
    if result.best_settings:
        console.print(f"Best settings, for --config: {result.best_settings}", soft_wrap=True)


def _print_exit_message(job: Job, state: RunState) -> None:
    console = create_plain_console(stderr=True)
    prefix = "Error: " if isinstance(state.terminal_event, Failed) else ""
    console.print(Text.assemble((prefix, "bold red"), format_exit_message(state)), soft_wrap=True)
    if isinstance(state.terminal_event, Failed) and state.terminal_event.diverged:
        console.print("Train again with other settings; resuming would diverge in the same way.")
    elif job.directory.summary_file.exists():
        command = "resume" if state.terminal_event else "attach"
        quoted_path = shlex.quote(str(job.directory.path))
        console.print(f"To go on: foxhunt-tui {command} {quoted_path}", soft_wrap=True)


def _stream_progress(job: Job, state: RunState) -> None:
    """Apply the events of `job` to `state` and print them, until the job ends."""
    console = create_plain_console(stderr=True)
    printed_lines = set()
    diverged_folds: set[int] = set()
    progress_bar = ProgressBar(
        BarColumn(bar_width=None),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    with progress_bar:
        task_id = progress_bar.add_task(format_status(state), total=1)
        for events in job.iter_event_batches():
            for event in events:
                state.apply_event(event)
                line = _render_event(event, state, diverged_folds)
                # A resumed job emits its Started and TrialChanged events again.
                if line and line.plain not in printed_lines:
                    printed_lines.add(line.plain)
                    console.print(line, soft_wrap=True)
            progress_bar.update(
                task_id, completed=state.progress_fraction, description=format_status(state)
            )
            time.sleep(0 if events else POLL_INTERVAL_SECONDS)


def _render_event(event: Event, state: RunState, diverged_folds: set[int]) -> Text | None:
    """Return the progress text for `event`, or None if it is not printed.

    Divergence is reported once per fold, which is then added to `diverged_folds`.
    """
    match event:
        case Started():
            return Text(format_run_header(event))
        case WarningEvent():
            return Text(f"Warning: {event.text}", style="yellow")
        case Progress() if state.started and event.fold not in diverged_folds:
            warning = detect_divergence(event, state.started)
            if warning:
                diverged_folds.add(event.fold)
                location = f"fold {event.fold}, epoch {event.epoch}"
                return Text(f"Warning: {location}: {warning}", style="yellow")
        case EpochEnded() if state.started:
            return Text(format_epoch_line(event, state.started), style="" if event.best else "dim")
        case FoldEnded() if state.started:
            return Text(_format_fold_notes(event, state, state.started))
        case TrialChanged(trial=trial) if trial.state not in ("WAITING", "RUNNING"):
            return Text(format_trial_line(trial), style="" if trial.feasible else "dim")
    return None


def _format_fold_notes(event: FoldEnded, state: RunState, started: Started) -> str:
    """Return one line for each distinct training warning among the fold's agents."""
    fold_number = event.result.fold
    notes = []
    if event.stopped_early:
        notes.append("Stopped early: the backtest no longer improved.")
    for history in state.histories.values():
        if history.fold == fold_number:
            notes.extend(detect_epoch_warnings(history, started))
    unique_notes = dict.fromkeys(notes)
    return "\n".join(f"fold {fold_number}: {note}" for note in unique_notes)
