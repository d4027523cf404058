"""Count the days of a window. The first step of `step_range` has no return and does not count."""

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import DAY_NS
from engine.features.timeline import Timeline
from engine.schemas.results import QUARTER_DAYS


def list_return_days(timeline: Timeline, step_range: slice) -> IntArray:
    """Return the trading days that have a daily return."""
    return np.unique(timeline.trading_days[step_range][1:])


def count_calendar_days(timeline: Timeline, step_range: slice) -> float:
    days = timeline.trading_days[step_range]
    return float(days[-1] - days[1] + max(1, timeline.bar_duration_ns / DAY_NS))


def compute_trading_days_per_year(timeline: Timeline, step_range: slice) -> float:
    trading_day_count = len(list_return_days(timeline, step_range))
    return trading_day_count / count_calendar_days(timeline, step_range) * 4 * QUARTER_DAYS
