"""Calibration of `min_improvement`, so that a fixed fraction of a study's trials stops early."""

from bisect import bisect_right
from collections.abc import Sequence
from math import inf
from statistics import median_low

from engine.evaluation.criteria import MAX_EARLY_STOP_FRACTION, MIN_EARLY_STOP_FRACTION
from engine.schemas.events import FoldEnded
from engine.schemas.results import Trial
from engine.settings import MAX_IMPROVEMENT

TARGET_STOP_FRACTION = (MIN_EARLY_STOP_FRACTION + MAX_EARLY_STOP_FRACTION) / 2
# The number of trials over which a deficit or surplus of early stops is corrected.
CORRECTION_TRIAL_COUNT = 3


def summarise_early_stopping(fold_events: Sequence[FoldEnded]) -> tuple[bool, float | None]:
    """Return a trial's `early_stopped` and `plateau_improvement`: those of its median fold."""
    stopped_count = sum(event.stopped_early for event in fold_events)
    improvement = median_low(
        inf if event.plateau_improvement is None else event.plateau_improvement
        for event in fold_events
    )
    return 2 * stopped_count >= len(fold_events), None if improvement == inf else improvement


def calibrate_min_improvement(trials: Sequence[Trial]) -> float:
    """Return the `min_improvement` of the trial that starts after `trials`.

    It is a quantile of the completed trials' plateau improvements. The quantile level is
    TARGET_STOP_FRACTION plus a feedback term, the deficit of early stops so far.
    """
    completed_trials = [trial for trial in trials if trial.score]
    improvements = sorted(
        trial.plateau_improvement
        for trial in completed_trials
        if trial.plateau_improvement is not None
    )
    if not improvements:
        return 0.0

    def estimate_stop_probability(min_improvement: float) -> float:
        return bisect_right(improvements, min_improvement) / len(completed_trials)

    stop_deficit = 0.0
    for trial in trials:
        if trial.score:
            stop_deficit += TARGET_STOP_FRACTION - trial.early_stopped
        elif trial.state == "RUNNING" and trial.min_improvement is not None:
            stop_deficit += TARGET_STOP_FRACTION - estimate_stop_probability(trial.min_improvement)
    target_probability = TARGET_STOP_FRACTION + stop_deficit / CORRECTION_TRIAL_COUNT
    return min(
        [-MAX_IMPROVEMENT, *improvements],
        key=lambda candidate: abs(estimate_stop_probability(candidate) - target_probability),
    )
