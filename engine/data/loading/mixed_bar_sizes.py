"""Refuse a source that holds bars of more than one duration."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import (
    DAY_NS,
    HOUR_NS,
    Bars,
    convert_to_local_times,
    convert_to_utc,
    format_bar_duration,
)
from engine.data.loading.source_rows import SELECT_FILES_ADVICE, MixedFilesError, SourceRows
from engine.data.loading.symbols import format_symbol_groups
from engine.errors import InputError

MONTH_NS = 30 * DAY_NS
MIN_SIZED_BAR_COUNT = 5
MIN_DURATION_RATIO = 1.4
MAX_SAMPLED_ROW_COUNT = 5000
# The highest probability with which sparse fine bars may have the spacing of coarse ones.
MAX_COINCIDENCE_PROBABILITY = 1e-5
BLOCK_INTERVAL_COUNT = 20
MIN_REGULAR_INTERVAL_COUNT = 12  # in a block
MIN_SOURCE_SHARE = 0.02
MAX_DURATION_CHANGE_COUNT = 4  # more changes are a schedule, such as slower overnight quotes
_SPLIT_ADVICE = "Save the bars of each size in a separate file, and pass --data one of them."


class _FileSpacing(NamedTuple):
    duration_ns: int  # the most frequent interval
    interval_count: int  # of intervals equal to duration_ns
    is_regular: bool
    file_name: str


def normalise_intervals(intervals: IntArray) -> IntArray:
    """Remove the effects of daylight saving time and of month lengths from `intervals`."""
    long_indices = np.flatnonzero(intervals >= DAY_NS - HOUR_NS)
    if not len(long_indices):
        return intervals
    long_intervals = intervals[long_indices]
    whole_days = (long_intervals + HOUR_NS) // DAY_NS * DAY_NS
    is_shifted = np.abs(long_intervals - whole_days) == HOUR_NS
    long_intervals = np.where(is_shifted, whole_days, long_intervals)
    is_month = (long_intervals >= 28 * DAY_NS) & (long_intervals <= 33 * DAY_NS)
    normalised_intervals = intervals.copy()
    normalised_intervals[long_indices] = np.where(is_month, MONTH_NS, long_intervals)
    return normalised_intervals


def check_symbol_bar_sizes(bars_by_symbol: Mapping[str, Bars]) -> None:
    """Raise if the symbols of a portfolio differ in bar size."""
    durations = np.array([bars.bar_duration_ns for bars in bars_by_symbol.values()])
    durations = normalise_intervals(durations)
    finest_duration_ns = durations.min()
    symbols_by_duration: dict[int, list[str]] = {}
    for (symbol, bars), duration_ns in zip(bars_by_symbol.items(), durations.tolist(), strict=True):
        # The most frequent interval between a few bars may be a weekend or a gap.
        if len(bars) >= MIN_SIZED_BAR_COUNT or duration_ns == finest_duration_ns:
            symbols_by_duration.setdefault(duration_ns, []).append(symbol)
    if len(symbols_by_duration) == 1:
        return
    symbols_by_size = {
        f"{format_bar_duration(duration_ns)} bars": symbols
        for duration_ns, symbols in sorted(symbols_by_duration.items())
    }
    period = format_bar_duration(math.lcm(*symbols_by_duration)).replace("-", "")
    raise InputError(
        f"The symbols have different bar sizes: {format_symbol_groups(symbols_by_size)}. Make one "
        f"size with --resample {period}, or choose those of one size with --symbols."
    )


def check_file_bar_sizes(rows: SourceRows) -> None:
    """Raise if one file's bars are regularly spaced, and further apart than another file's."""
    if len(rows.file_slices) == 1:
        return
    spacings = []
    for file_index, file_rows in rows.file_slices.items():
        times = np.unique(rows.times[file_rows][:MAX_SAMPLED_ROW_COUNT])
        if len(times) > 2:
            spacings.append(_measure_spacing(times, rows.file_names[file_index]))
    spacings = [spacing for spacing in spacings if spacing.interval_count > 1]
    if not spacings:
        return
    finest = min(spacings)
    for spacing in spacings:
        ratio = spacing.duration_ns / finest.duration_ns
        log_probability = -spacing.interval_count * math.log(ratio)
        is_significant = log_probability < math.log(MAX_COINCIDENCE_PROBABILITY)
        if spacing.is_regular and ratio >= MIN_DURATION_RATIO and is_significant:
            raise MixedFilesError(
                f"{finest.file_name} has {format_bar_duration(finest.duration_ns)} bars, but "
                f"{spacing.file_name} has {format_bar_duration(spacing.duration_ns)} bars; "
                f"expected one bar size. {SELECT_FILES_ADVICE}"
            )


def _measure_spacing(sorted_times: IntArray, file_name: str) -> _FileSpacing:
    intervals = normalise_intervals(np.diff(sorted_times))
    durations, counts = np.unique(intervals, return_counts=True)
    duration_ns = int(durations[counts.argmax()])
    # A session's first or last bar can be short, but not under half the duration.
    has_few_short_intervals = (2 * intervals < duration_ns).mean() < 0.1
    is_regular = bool(has_few_short_intervals and counts.max() > 0.6 * len(intervals))
    return _FileSpacing(duration_ns, int(counts.max()), is_regular, file_name)


def check_consecutive_bar_sizes(rows: SourceRows) -> None:
    """Raise if `rows`, in file order, have long, regular sections of different durations."""
    times = rows.times
    block_count = (len(times) - 1) // BLOCK_INTERVAL_COUNT
    intervals = np.diff(times[: block_count * BLOCK_INTERVAL_COUNT + 1])
    intervals = normalise_intervals(np.abs(intervals, out=intervals))
    if not block_count or intervals.max() < MIN_DURATION_RATIO * intervals.min():
        return
    blocks = intervals.reshape(block_count, BLOCK_INTERVAL_COUNT)
    shortest = blocks.min(axis=1)
    regular_counts = np.count_nonzero(blocks == shortest[:, None], axis=1)
    block_indices = np.flatnonzero((regular_counts >= MIN_REGULAR_INTERVAL_COUNT) & (shortest > 0))
    block_durations = shortest[block_indices]
    durations, counts = np.unique(block_durations, return_counts=True)
    row_shares = counts / block_count
    time_shares = counts * (BLOCK_INTERVAL_COUNT * (durations / max(np.ptp(times), 1)))
    durations = durations[np.maximum(row_shares, time_shares) >= MIN_SOURCE_SHARE]
    if len(durations) < 2 or durations[-1] < MIN_DURATION_RATIO * durations[0]:
        return
    change_count = np.count_nonzero(np.diff(block_durations[np.isin(block_durations, durations)]))
    if change_count > MAX_DURATION_CHANGE_COUNT:
        return
    descriptions = []
    for duration_ns in (durations[0], durations[-1]):
        block_index = block_indices[(block_durations == duration_ns).argmax()]
        location = rows.format_location(block_index * BLOCK_INTERVAL_COUNT)
        descriptions.append(f"{format_bar_duration(int(duration_ns))} bars near {location}")
    raise InputError(f"Found {' and '.join(descriptions)}; expected one bar size. {_SPLIT_ADVICE}")


def check_embedded_daily_bars(bars: Bars, rows: SourceRows, row_indices: IntArray | slice) -> None:
    """Raise if the first bar of many days summarises the intraday bars that follow it."""
    day_count = (int(bars.times[-1]) - int(bars.times[0])) // DAY_NS
    if len(bars) < 3 * day_count:
        return
    first_day = convert_to_local_times(bars.times[:1], bars.timezone)[0] // DAY_NS
    midnights = convert_to_utc((first_day + np.arange(day_count + 2)) * DAY_NS, bars.timezone)
    boundaries = np.unique(np.append(np.searchsorted(bars.times, midnights), len(bars)))
    has_intraday_bars = np.diff(boundaries) > 4
    starts = boundaries[:-1][has_intraday_bars]
    stops = boundaries[1:][has_intraday_bars]
    first_ranges = bars.high[starts] - bars.low[starts]
    is_candidate = np.abs(bars.close[starts] - bars.close[stops - 1]) < 0.1 * first_ranges
    summary_indices = [
        start
        for start, stop in zip(starts[is_candidate], stops[is_candidate], strict=True)
        if _is_summary_bar(bars, start, stop)
    ]
    if len(summary_indices) >= max(3, 0.1 * len(starts)):
        row_index = np.arange(len(rows.times))[row_indices][summary_indices[0]]
        raise InputError(
            f"{rows.format_location(row_index)} and {len(summary_indices) - 1:,} more rows are "
            f"daily bars among {format_bar_duration(bars.bar_duration_ns)} bars; expected one bar "
            f"size. {_SPLIT_ADVICE}"
        )


def _is_summary_bar(bars: Bars, index: int, stop_index: int) -> bool:
    """Return whether the bar at `index` has the joint range of the bars up to `stop_index`."""
    highs = bars.high[index + 1 : stop_index]
    lows = bars.low[index + 1 : stop_index]
    price_range = bars.high[index] - bars.low[index]
    range_error = abs(bars.high[index] - highs.max()) + abs(bars.low[index] - lows.min())
    return bool(range_error < 0.1 * price_range and price_range > 1.5 * (highs - lows).max())
