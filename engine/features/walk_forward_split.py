"""Walk-forward folds: training, embargo, validation, embargo, test.

The test window of the last fold ends at the last bar.
"""

import math
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import DAY_NS, to_unix_nanoseconds
from engine.errors import InputError
from engine.features.fold_schedule import FoldSchedule
from engine.features.timeline import Timeline

MIN_TRAINING_DECISIONS = 100
MIN_SCORED_DECISIONS = 20
MIN_SCORED_DAYS = 3  # the Sharpe ratio is computed from daily returns


@dataclass(frozen=True)
class Window:
    """The rounds of decisions [start, stop). The last is simulated until the round `stop`."""

    start: int
    stop: int

    def __len__(self) -> int:
        return max(0, self.stop - self.start)


@dataclass(frozen=True)
class Fold:
    train: Window
    validation: Window
    test: Window


def split_into_folds(
    timeline: Timeline, round_steps: IntArray, schedule: FoldSchedule, interval: int
) -> list[Fold]:
    """Return the folds in chronological order, or raise InputError if a window is too small."""
    decision_times = timeline.times[round_steps]

    def find_decision_index(time_ns: float) -> int:
        return int(np.searchsorted(decision_times, round(time_ns)))

    def build_embargoed_window(start_ns: float, next_start_ns: float) -> Window:
        embargo_start = find_decision_index(next_start_ns - schedule.embargo_ns)
        stop = min(embargo_start, find_decision_index(next_start_ns) - 1)
        return Window(find_decision_index(start_ns), stop)

    folds = []
    for later_fold_count in reversed(range(schedule.fold_count)):
        test_start_ns = timeline.times[-1] - (later_fold_count + 1) * schedule.test_ns
        validation_start_ns = test_start_ns - schedule.validation_ns
        if schedule.is_expanding:
            train_start_ns = timeline.times[0]
        else:
            train_start_ns = validation_start_ns - schedule.train_ns
        if later_fold_count:
            test_stop = find_decision_index(
                timeline.times[-1] - later_fold_count * schedule.test_ns
            )
        else:
            test_stop = len(round_steps)
        fold = Fold(
            train=build_embargoed_window(train_start_ns, validation_start_ns),
            validation=build_embargoed_window(validation_start_ns, test_start_ns),
            test=Window(find_decision_index(test_start_ns), test_stop),
        )
        folds.append(fold)

    decision_days = timeline.trading_days[round_steps]
    if not all(_has_minimum_size(fold, decision_days) for fold in folds):
        raise _build_short_history_error(timeline, schedule, interval)
    return folds


def exclude_tuning_period(
    folds: list[Fold], decision_times: IntArray, tuned_until: datetime
) -> list[Fold]:
    """Replace each test window that starts before `tuned_until` with the first that does not.

    If all start before it, the replacement is the remainder of the last test window.
    """
    first_unseen_index = int(np.searchsorted(decision_times, to_unix_nanoseconds(tuned_until)))
    unseen_windows = [fold.test for fold in folds if fold.test.start >= first_unseen_index]
    if unseen_windows:
        replacement = unseen_windows[0]
    else:
        replacement = Window(first_unseen_index, folds[-1].test.stop)
    if len(replacement) < MIN_SCORED_DECISIONS:
        raise InputError(
            f"These settings were tuned on bars up to {tuned_until:%Y-%m-%d} (tuned_until), and "
            f"the test window after that has {len(replacement)} decision(s), expected at least "
            f"{MIN_SCORED_DECISIONS}. Provide later bars or, for an unrelated market, add "
            "--set tuned_until=auto."
        )

    adjusted_folds = []
    for fold in folds:
        if fold.test.start >= first_unseen_index:
            adjusted_folds.append(fold)
        else:
            adjusted_folds.append(replace(fold, test=replacement))
    return adjusted_folds


def _has_minimum_size(fold: Fold, decision_days: IntArray) -> bool:
    if len(fold.train) < MIN_TRAINING_DECISIONS:
        return False
    for window in (fold.validation, fold.test):
        if len(window) < MIN_SCORED_DECISIONS:
            return False
        if len(np.unique(decision_days[window.start : window.stop])) < MIN_SCORED_DAYS:
            return False
    return True


def _build_short_history_error(
    timeline: Timeline, schedule: FoldSchedule, interval: int
) -> InputError:
    total_ns = schedule.train_ns + schedule.validation_ns + schedule.fold_count * schedule.test_ns
    total_to_scored_ratio = total_ns / min(schedule.validation_ns, schedule.test_ns)
    required_decisions = max(
        MIN_TRAINING_DECISIONS * total_ns / schedule.train_ns,
        MIN_SCORED_DECISIONS * total_to_scored_ratio,
    )
    # The factor 1.25 allows for the warm-up and the embargoes.
    required_bars = math.ceil(1.25 * required_decisions * interval / 10) * 10
    days_for_scoring = (MIN_SCORED_DAYS + 2) * total_to_scored_ratio
    days_for_bars = required_bars * timeline.bar_duration_ns / DAY_NS
    required_days = math.ceil(max(days_for_scoring, days_for_bars))
    history_days = (timeline.times[-1] - timeline.times[0]) / DAY_NS

    message = (
        f"Too little history to train on: {schedule.fold_count} fold(s) need about "
        f"{required_bars:,} bars over at least {required_days:,} days, found "
        f"{timeline.bar_count:,} bars over {history_days:,.1f} days."
    )
    if timeline.bar_count >= required_bars and history_days >= required_days:
        message += " A long gap in the bars leaves a window nearly empty."
    return InputError(message)
