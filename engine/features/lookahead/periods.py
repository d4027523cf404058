"""Split a column's bars into the periods on which a value can have been joined."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import DAY_NS, HOUR_NS, MINUTE_NS
from engine.features.lookahead.column_sample import ColumnSample

MIN_PERIOD_COUNT = 10
MAX_PERIOD_COUNT = 4000
MIN_BARS_PER_PERIOD = 3
INTRADAY_DURATIONS_NS = {
    "minute": MINUTE_NS,
    "5-minute period": 5 * MINUTE_NS,
    "15-minute period": 15 * MINUTE_NS,
    "30-minute period": 30 * MINUTE_NS,
    "hour": HOUR_NS,
    "4-hour period": 4 * HOUR_NS,
}
EPOCH_WEEKDAY = 3  # 1970-01-01 is a Thursday


class Periods(NamedTuple):
    """Disjoint ranges of two or more bars in time order. None starts at the first bar."""

    name: str
    first_indices: IntArray
    last_indices: IntArray


def generate_periods(sample: ColumnSample) -> Iterator[Periods]:
    """Yield each distinct division of `sample` that has enough periods to be tested."""
    seen_divisions = set()
    for periods in (*_generate_calendar_periods(sample), _find_update_periods(sample)):
        division = (periods.first_indices.tobytes(), periods.last_indices.tobytes())
        if len(periods.first_indices) >= MIN_PERIOD_COUNT and division not in seen_divisions:
            seen_divisions.add(division)
            yield periods


def _generate_calendar_periods(sample: ColumnSample) -> Iterator[Periods]:
    yield _split_by_key("trading day", sample.trading_days)
    yield _split_by_key("calendar day", sample.local_times_ns // DAY_NS)
    yield _split_by_key("UTC day", sample.utc_times_ns // DAY_NS)
    yield _split_by_key("week", (sample.trading_days + EPOCH_WEEKDAY) // 7)
    yield _split_by_key("month", sample.months)
    yield _split_by_key("quarter", sample.months // 3)
    yield _split_by_key("year", sample.months // 12)
    for name, duration_ns in INTRADAY_DURATIONS_NS.items():
        yield _split_by_key(name, sample.local_times_ns // duration_ns)


def _split_by_key(name: str, keys: IntArray) -> Periods:
    first_indices = np.flatnonzero(np.diff(keys)) + 1
    bar_counts = np.diff(first_indices, append=len(keys))
    rows = np.flatnonzero(bar_counts >= MIN_BARS_PER_PERIOD)[-MAX_PERIOD_COUNT:]
    return Periods(name, first_indices[rows], first_indices[rows] + bar_counts[rows] - 1)


def _find_update_periods(sample: ColumnSample) -> Periods:
    """Return periods that start where a piecewise-constant column changes, on any schedule.

    All have the median length between changes. Ending each at the next change would make the end
    depend on later prices, and a causal column such as a crossover flag would look like a leak.
    """
    change_indices = np.flatnonzero(sample.predictors["change"])[-MAX_PERIOD_COUNT:]
    bar_count = 0
    if len(change_indices) >= MIN_PERIOD_COUNT:
        bar_count = int(np.median(np.diff(change_indices)))
    disjoint_indices: list[int] = []
    if bar_count >= MIN_BARS_PER_PERIOD:
        for index in change_indices[change_indices + bar_count <= len(sample)]:
            if not disjoint_indices or index >= disjoint_indices[-1] + bar_count:
                disjoint_indices.append(index)
    first_indices = np.array(disjoint_indices, np.int64)
    return Periods(f"{bar_count:,}-bar update period", first_indices, first_indices + bar_count - 1)
