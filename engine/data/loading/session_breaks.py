"""Find the breaks between sessions, and align the trading day with them."""

from dataclasses import replace

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import DAY_NS, HOUR_NS, MINUTE_NS, Bars
from engine.setting_parsers import parse_session_start

MIN_BREAK_NS = 45 * MINUTE_NS
MAX_OPENING_DELAY_NS = 30 * MINUTE_NS


def find_reopening_indices(bars: Bars) -> IntArray:
    """Return the index of the first bar after each break."""
    return np.flatnonzero(np.diff(bars.times) >= bars.bar_duration_ns + MIN_BREAK_NS) + 1


def find_mode(values: IntArray) -> tuple[int, int]:
    """Return the most frequent of `values` and its count."""
    unique_values, counts = np.unique(values, return_counts=True)
    return int(unique_values[counts.argmax()]), int(counts.max())


def align_session_with_breaks(bars: Bars, repairs: list[str]) -> Bars:
    """Start the session at the regular break, if naive timestamps are evidently not in UTC.

    `bars.session_start` is a preset's. It is kept if it falls within the breaks.
    """
    if parse_session_start(bars.session_start).timezone is None or bars.bar_duration_ns > HOUR_NS:
        return bars
    indices = find_reopening_indices(bars)
    if len(indices) < 2:
        return bars
    opening_times = bars.local_times_ns[indices] % DAY_NS
    opening_times -= opening_times % MAX_OPENING_DELAY_NS
    opening_time, opening_count = find_mode(opening_times)
    if opening_count < max(2, len(indices) / 2):
        return bars

    indices = indices[opening_times == opening_time]
    intervals = bars.times[indices] - bars.times[indices - 1]
    break_durations = (intervals - bars.bar_duration_ns) % DAY_NS  # without whole closed days
    times_since_session_start = bars.session_times_ns[indices] % DAY_NS
    is_aligned = times_since_session_start < break_durations + MAX_OPENING_DELAY_NS
    if is_aligned.mean() >= 0.75:
        return bars

    if np.median(break_durations) >= opening_time:  # the break includes midnight
        opening_time = 0
    hours, minutes = divmod(opening_time // MINUTE_NS, 60)
    session_start = f"{hours:02}:{minutes:02}"
    repairs.append(
        f"Started each trading day at {session_start} in the file's time, because "
        f"{bars.session_start} is outside its breaks if the timestamps are UTC. "
        "Name their zone with --timezone."
    )
    return replace(bars, session_start=session_start)
