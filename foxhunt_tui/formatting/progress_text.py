"""Format a job's header, status line, epoch lines and exit message, for the app and --no-ui."""

from engine.schemas.events import (
    EpochEnded,
    Failed,
    Finished,
    Progress,
    Started,
    Stopped,
    StudyChanged,
    TerminalEvent,
)
from engine.schemas.trial_selection import select_best_trial
from engine.text import format_count
from foxhunt_tui.formatting.value_text import format_data_label
from foxhunt_tui.state.run_state import RunState


def format_exit_message(state: RunState) -> str:
    """Return the reason that the job has no result."""
    match state.terminal_event:
        case Failed(message=message):
            return message
        case Stopped(abruptly=True):
            return "Interrupted: the job is no longer running."
        case Stopped():
            return "Stopped."
    return "The job is still running."


def format_run_header(started: Started) -> str:
    data_label = format_data_label(started.data, started.symbol_count)
    return (
        f"{data_label} · {started.bars:,} bars · {started.timezone} · "
        f"instrument {started.instrument} · costs: {started.costs}"
    )


def format_status(state: RunState) -> str:
    """Return the one-line status of a study or a training job."""
    latest_progress = state.visible_history.latest_progress
    if state.study:
        segments = _format_study_segments(state, state.study)
    elif state.started and latest_progress:
        segments = _format_training_segments(state, state.started, latest_progress)
    elif state.terminal_event:
        segments = [_format_terminal_status(state.terminal_event)]
    elif state.started:
        segments = ["starting…"]
    else:
        segments = ["reading the bars…"]
    return " · ".join(segments)


def format_epoch_line(epoch: EpochEnded, started: Started) -> str:
    backtest = epoch.backtest
    remarks = []
    if epoch.best:
        remarks.append("best")
    if not epoch.within_limits:
        remarks.append("outside the limits")
    line = (
        f"{_format_fold_label(epoch.fold, epoch.agent, started)} epoch {epoch.epoch:>2}  "
        f"Sharpe {backtest.sharpe:z6.2f}  trades {backtest.trades:>5,}  "
        f"drawdown {backtest.max_drawdown:5.1%}  {', '.join(remarks)}"
    )
    return line.rstrip()


def _format_fold_label(fold_number: int, agent_index: int, started: Started) -> str:
    label = f"fold {fold_number}/{started.folds}"
    if started.seeds > 1:
        label += f" seed {agent_index + 1}/{started.seeds}"
    return label


def _format_terminal_status(terminal_event: TerminalEvent) -> str:
    match terminal_event:
        case Finished():
            return "done"
        case Failed():
            return "failed"
        case Stopped():
            return "interrupted" if terminal_event.abruptly else "stopped"


def _format_study_segments(state: RunState, study: StudyChanged) -> list[str]:
    segments = [f"{state.finished_trial_count}/{study.total} trials"]
    if state.terminal_event:
        segments.append(_format_terminal_status(state.terminal_event))
    else:
        segments.append(format_count(study.workers, "worker"))

    trials = list(state.trials.values())
    best_trial = select_best_trial(trials)
    if best_trial:
        segments.append(f"best {best_trial.objective:z.2f} (trial {best_trial.number})")
    else:
        segments.append("no best yet")

    scored_trials = [trial for trial in trials if trial.score]
    if scored_trials:
        early_stop_count = sum(trial.early_stopped for trial in scored_trials)
        segments.append(f"{early_stop_count / len(scored_trials):.0%} stopped early")
    return segments


def _format_training_segments(state: RunState, started: Started, progress: Progress) -> list[str]:
    epoch_label = f"epoch {progress.epoch}/{started.epochs}"
    if state.selected_epoch:
        epoch_label += " (held)"
    segments = [_format_fold_label(progress.fold, progress.agent, started), epoch_label]
    if state.terminal_event:
        segments.append(_format_terminal_status(state.terminal_event))
    else:
        segments.append(f"{state.progress_fraction:.0%}")
        segments.append(_format_remaining_time(state.remaining_seconds))
    segments.append(f"{progress.updates_per_second:,.0f} updates/s")

    best_epoch = state.visible_history.best_epoch
    if best_epoch:
        segments.append(f"best Sharpe {best_epoch.backtest.sharpe:z.2f}")
        if not best_epoch.within_limits:
            segments.append("outside the limits")
    else:
        segments.append("best Sharpe –")
    return segments


def _format_remaining_time(remaining_seconds: float | None) -> str:
    if not remaining_seconds:
        return "– left"
    minutes, seconds = divmod(round(remaining_seconds), 60)
    return f"{minutes}:{seconds:02} left"
