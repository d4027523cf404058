"""The bars at whose close the agent makes a decision."""

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import DAY_NS, SECOND_NS, Bars

DEFAULT_DECISION_PERIOD_NS = 15 * 60 * SECOND_NS


def get_default_decision_interval(bar_duration_ns: int) -> int:
    """Return the number of bars per decision that is closest to the default period."""
    return max(1, round(DEFAULT_DECISION_PERIOD_NS / bar_duration_ns))


def find_decision_bars(bars: Bars, interval: int, warm_up_bar_count: int) -> IntArray:
    """Return the index of the first bar to close in each period of `interval` bar durations.

    Indices below `warm_up_bar_count` are omitted. Periods are aligned to the clock, not to row
    numbers, so neither a missing bar nor the file's first timestamp shifts them. Bars of a day or
    longer use local time, in which daylight saving transitions do not change a day's length.
    """
    if interval == 1:
        return np.arange(warm_up_bar_count, len(bars))
    times_ns = bars.local_times_ns if bars.bar_duration_ns >= DAY_NS else bars.start_times
    period_indices = (times_ns + bars.bar_duration_ns) // (interval * bars.bar_duration_ns)
    bar_indices = np.flatnonzero(np.diff(period_indices)) + 1
    return bar_indices[bar_indices >= warm_up_bar_count]
