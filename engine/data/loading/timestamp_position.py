"""Infer whether timestamps mark the start or the end of their bars, from clear evidence only."""

import re

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import DAY_NS, HOUR_NS, MINUTE_NS, Bars, round_up_end_times
from engine.data.loading.session_breaks import find_mode, find_reopening_indices
from engine.setting_enums import TimestampPosition

DAY_MINUTES = 24 * 60
MIN_MODE_FRACTION = 0.2  # of the sessions; a thin market often has no bar in its first minute
MAX_CONTRADICTION_FRACTION = 0.1
MIN_DAILY_BAR_COUNT = 10
_TIME_ROLES = ("time", "time of day")
_END_NAME_PATTERN = (
    r"(?<![a-z])(clos(e|ing)|end(ing)?)(?![a-z])|(close|end)(time|date)|(bar|time)end"
)
_START_NAME_PATTERN = r"(?<![a-z])(open|start|begin)"
# (open, close) as HHMM: US stocks in New York and Chicago, and CME in Chicago and New York.
_US_STOCK_SESSIONS = {(930, 1600), (830, 1500)}
_KNOWN_SESSIONS = _US_STOCK_SESSIONS | {(1700, 1600), (1800, 1700)}
# The first and last start times of 15-minute bars that resemble end times: India (also in UTC),
# Taiwan and Hong Kong.
_QUARTER_HOUR_SESSIONS = {(915, 1530), (345, 1000), (845, 1330), (845, 1345), (915, 1630)}


def infer_timestamp_position(
    bars: Bars, column_names_by_role: dict[str, str]
) -> TimestampPosition | None:
    """Return the position that the timestamps or their column's name show, or None.

    `bars.timestamp_position` must be START, so that its local times are the file's.
    """
    if _has_inclusive_end_times(bars):
        return TimestampPosition.END
    time_column_name = " ".join(column_names_by_role.get(role, "") for role in _TIME_ROLES)
    column_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", time_column_name).lower()
    is_daily = bars.bar_duration_ns >= DAY_NS
    if is_daily and "time" not in column_name and not (bars.local_times_ns % DAY_NS).any():
        return TimestampPosition.START  # a plain date names its bar's day
    if re.search(_START_NAME_PATTERN, column_name):
        return TimestampPosition.START
    if re.search(_END_NAME_PATTERN, column_name):
        return TimestampPosition.END
    if is_daily:
        return _infer_from_weekdays(bars)
    if bars.bar_duration_ns > HOUR_NS:
        return None
    return _infer_from_sessions(bars)


def _has_inclusive_end_times(bars: Bars) -> bool:
    """Return whether over 90% of the timestamps are such as 09:59:59."""
    # The first eighth of the bars usually rules that out.
    for times in (bars.times[: len(bars) // 8], bars.times):
        round_count = np.count_nonzero(round_up_end_times(times, bars.bar_duration_ns) == times)
        if 10 * round_count >= len(bars):
            return False
    return True


def _infer_from_weekdays(bars: Bars) -> TimestampPosition | None:
    """Return END for daily bars that are stamped late in the day from Monday to Friday."""
    if bars.bar_duration_ns != DAY_NS or len(bars) < MIN_DAILY_BAR_COUNT:
        return None
    is_late = bars.local_times_ns % DAY_NS >= 15 * HOUR_NS
    if is_late.all() and (bars.timestamps.dayofweek < 5).all():
        return TimestampPosition.END
    return None


def _infer_from_sessions(bars: Bars) -> TimestampPosition | None:
    """Infer the position from the usual first and last timestamps of a session."""
    reopening_indices = find_reopening_indices(bars)
    first_times = bars.local_times_ns[np.r_[0, reopening_indices]] % DAY_NS
    last_indices = np.r_[reopening_indices - 1, len(bars) - 1]
    last_times = bars.local_times_ns[last_indices] % DAY_NS
    first_time, first_count = find_mode(first_times)
    last_time, last_count = find_mode(last_times)
    duration_ns = bars.bar_duration_ns
    session_if_end = (_convert_to_clock(first_time - duration_ns), _convert_to_clock(last_time))

    if min(first_count, last_count) < max(2, MIN_MODE_FRACTION * len(first_times)):
        # Without regular breaks, only the first and last timestamps of the file are evidence.
        span_if_end = (
            _convert_to_clock(first_times[0] - duration_ns),
            _convert_to_clock(last_times[-1]),
        )
        if duration_ns <= 15 * MINUTE_NS and span_if_end in {(0, 0), *_KNOWN_SESSIONS}:
            return TimestampPosition.END
        return None
    if _is_contradicted(first_times, first_time - duration_ns, first_count):
        return None
    if _is_contradicted(last_times, last_time + duration_ns, last_count):
        return None
    if duration_ns <= 15 * MINUTE_NS:
        return _infer_from_round_times(first_time, last_time, duration_ns)

    # Longer bars have round times either way. A flat last bar is a closing auction.
    is_flat = bars.high[last_indices] == bars.low[last_indices]
    sessions = _KNOWN_SESSIONS if duration_ns < HOUR_NS else _US_STOCK_SESSIONS
    if session_if_end in sessions and is_flat.mean() < 0.5:
        return TimestampPosition.END
    return None


def _infer_from_round_times(
    first_time: int, last_time: int, duration_ns: int
) -> TimestampPosition | None:
    """Choose the position at which the session opens and closes at round times."""
    opening_unit_ns = (15 if duration_ns <= 5 * MINUTE_NS else 30) * MINUTE_NS
    if first_time % opening_unit_ns == 0:
        return TimestampPosition.START
    if (first_time - duration_ns) % opening_unit_ns:
        return None
    session_if_start = (_convert_to_clock(first_time), _convert_to_clock(last_time))
    if duration_ns == 15 * MINUTE_NS and session_if_start in _QUARTER_HOUR_SESSIONS:
        return None
    if last_time > DAY_NS - 15 * MINUTE_NS:
        return None  # brokers pause for some minutes on each side of midnight
    if _measure_roundness(last_time) > _measure_roundness(last_time + duration_ns):
        return TimestampPosition.END
    return None


def _is_contradicted(times: IntArray, outside_time: int, mode_count: int) -> bool:
    """Return whether sessions often extend to `outside_time`, one bar beyond the usual time."""
    outside_count = np.count_nonzero(times == outside_time % DAY_NS)
    return bool(outside_count > MAX_CONTRADICTION_FRACTION * mode_count)


def _measure_roundness(time_ns: int) -> int:
    """Return the largest usual number of minutes that divides `time_ns`, or 0."""
    minute_counts = (60, 30, 15, 10, 5)
    return next((count for count in minute_counts if time_ns % (count * MINUTE_NS) == 0), 0)


def _convert_to_clock(time_ns: int) -> int:
    """Return the time of day as the number HHMM."""
    hours, minutes = divmod(int(time_ns) // MINUTE_NS % DAY_MINUTES, 60)
    return 100 * hours + minutes
