"""Format a study's trials as table cells and progress lines."""

from collections.abc import Callable

from engine.schemas.results import Trial, TrialScore
from foxhunt_tui.formatting.columns import Column, create_numeric_column

TRIAL_STATE_LABELS = {
    "WAITING": "queued",
    "COMPLETE": "done",
    "PRUNED": "stopped",
    "FAIL": "failed",
}
ONE_SIDED_PENALTY_THRESHOLD = 0.5


def _create_score_column(
    get_metric: Callable[[TrialScore], float | None], format_spec: str
) -> Column[Trial]:
    def get_value(trial: Trial) -> float | None:
        return get_metric(trial.score) if trial.score else None

    return create_numeric_column(get_value, format_spec)


TRIAL_COLUMNS: dict[str, Column[Trial]] = {
    "Trial": create_numeric_column(lambda trial: trial.number, "d"),
    "Objective": create_numeric_column(lambda trial: trial.objective, "z.2f"),
    "Sharpe": _create_score_column(lambda score: score.sharpe, "z.2f"),
    "With ε": _create_score_column(lambda score: score.sharpe_with_epsilon, "z.2f"),
    "Trades/3m": _create_score_column(lambda score: score.trades_per_quarter, ",.0f"),
    "Drawdown": _create_score_column(lambda score: score.max_drawdown, ".1%"),
}


def format_trial_state(trial: Trial) -> str:
    if trial.state == "FAIL" and not trial.error:
        return "interrupted"
    return TRIAL_STATE_LABELS.get(trial.state, "running")


def format_trial_remarks(trial: Trial) -> str:
    """Return the violated constraints and flags of a scored trial, or else its error message."""
    if not trial.score:
        return trial.error or ""
    remarks = [f"breaks {constraint_name}" for constraint_name in trial.score.broken]
    if trial.is_default:
        remarks.insert(0, "defaults")
    if trial.score.diversity_penalty > ONE_SIDED_PENALTY_THRESHOLD:
        remarks.append("one-sided")
    if trial.early_stopped:
        remarks.append("early stop")
    return ", ".join(remarks)


def format_trial_line(trial: Trial) -> str:
    if trial.score:
        outcome = (
            f"objective {trial.objective:z6.2f}  Sharpe {trial.score.sharpe:z6.2f}  "
            f"trades/3m {trial.score.trades_per_quarter:>5,.0f}"
        )
    else:
        outcome = format_trial_state(trial)
    return f"trial {trial.number:>3}  {outcome}  {format_trial_remarks(trial)}".rstrip()
