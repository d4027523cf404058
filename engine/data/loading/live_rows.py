"""Drop a download's live last row, whose timestamp is the time of a quote and not of a bar."""

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import DAY_NS, HOUR_NS, convert_to_local_times
from engine.data.loading.mixed_bar_sizes import MONTH_NS, normalise_intervals
from engine.data.loading.source_rows import SourceRows
from engine.text import format_count

WEEK_NS = 7 * DAY_NS
FIRST_MONDAY_NS = 4 * DAY_NS  # the first Monday after the Unix epoch
REFERENCE_BAR_COUNT = 5000
MIN_REFERENCE_INTERVAL_COUNT = 4
MAX_DAILY_CLOCK_TIME_COUNT = 4  # two seasons, each with a full and a shortened session


def drop_live_rows(
    rows: SourceRows, row_indices: IntArray | slice, timezone: str, repairs: list[str]
) -> IntArray | slice:
    """Return `row_indices`, which are in time order, without the live rows."""
    times = rows.times[row_indices]
    candidate_indices = _find_candidates(rows, times)
    live_indices: list[int] = []
    for index in candidate_indices:
        start = max(0, index - REFERENCE_BAR_COUNT)
        live_offsets = [live_index - start for live_index in live_indices if live_index >= start]
        if _is_last_time_off_grid(np.delete(times[start : index + 1], live_offsets), timezone):
            live_indices.append(index)
    if not live_indices:
        return row_indices
    sorted_rows = np.arange(len(rows.times))[row_indices]
    repairs.append(
        f"Dropped {format_count(len(live_indices), 'live last row')} with a timestamp off the grid "
        f"of the earlier bars ({rows.format_location(sorted_rows[live_indices[-1]])})."
    )
    return np.delete(sorted_rows, live_indices)


def _find_candidates(rows: SourceRows, sorted_times: IntArray) -> list[int]:
    """Return the indices of the last time, and of each file's last time that another file spans."""
    candidate_times = {sorted_times[-1]}
    if len(rows.file_slices) > 1:
        start_times, end_times = rows.file_time_ranges[:, list(rows.file_slices)]
        for end_time in end_times:
            if ((start_times < end_time) & (end_time < end_times)).any():
                candidate_times.add(end_time)
    return [int(index) for index in np.searchsorted(sorted_times, sorted(candidate_times))]


def _is_last_time_off_grid(times: IntArray, timezone: str) -> bool:
    intervals = normalise_intervals(np.diff(times))
    earlier_intervals = intervals[:-1]
    if len(earlier_intervals) < MIN_REFERENCE_INTERVAL_COUNT:
        return False
    median_interval = np.median(earlier_intervals)
    if median_interval < DAY_NS:
        return _is_off_intraday_grid(earlier_intervals, int(times[-1] - times[-2]))
    local_times = convert_to_local_times(times, timezone)
    if _has_new_clock_time(local_times):
        return True
    if median_interval == WEEK_NS:
        weeks = (local_times[-2:] - FIRST_MONDAY_NS) // WEEK_NS
        # A holiday moves the timestamp of a weekly bar by one day.
        return bool(weeks[0] == weeks[1] or intervals[-1] < WEEK_NS - DAY_NS)
    if median_interval == MONTH_NS:
        months = local_times[-2:].view("M8[ns]").astype("M8[M]")
        return bool(months[0] == months[1] or intervals[-1] < 26 * DAY_NS)
    return False


def _is_off_intraday_grid(earlier_intervals: IntArray, last_interval: int) -> bool:
    if last_interval in earlier_intervals:
        return False
    duration_ns = int(earlier_intervals.min())
    is_established = (earlier_intervals == duration_ns).sum() >= MIN_REFERENCE_INTERVAL_COUNT
    is_within_session = earlier_intervals < 2 * duration_ns
    if not is_established or (earlier_intervals[is_within_session] != duration_ns).mean() > 0.1:
        return False
    # Session breaks need not be whole bars, and daylight saving time shifts bars by an hour.
    valid_offsets = np.r_[earlier_intervals, HOUR_NS, -HOUR_NS] % duration_ns
    return last_interval % duration_ns not in valid_offsets


def _has_new_clock_time(local_times: IntArray) -> bool:
    """Return whether the earlier bars have fixed times of day, and the last bar has another."""
    clock_times = local_times % DAY_NS
    earlier_clock_times = np.unique(clock_times[:-1])
    if len(earlier_clock_times) > min(MAX_DAILY_CLOCK_TIME_COUNT, len(clock_times) // 4):
        return False
    clock_shift = (clock_times[-1] - clock_times[-2]) % DAY_NS
    is_daylight_saving_change = clock_shift in (HOUR_NS, DAY_NS - HOUR_NS)
    return not is_daylight_saving_change and clock_times[-1] not in earlier_clock_times
