"""Measure the price step at a bar, which shows whether an action is still in the prices."""

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.data.bars import DAY_NS, Bars

LARGE_STEP = 0.4  # as a log ratio; a move within one bar is small beside it
GAP_DAY_COUNT = 60  # the days before an action that give the typical overnight gap
MIN_GAP_DEVIATION = 1e-4
MEDIAN_TO_DEVIATION = 1.5  # the standard deviation per median absolute value


def compute_price_drop(bars: Bars, index: int, expected_drop: float) -> float:
    """Return the log drop in price at `index`, measured for comparison with `expected_drop`."""
    # The open is the more precise price, but a split within a weekly bar leaves it unchanged.
    price = bars.close[index] if abs(expected_drop) > LARGE_STEP else bars.open[index]
    return float(np.log(bars.close[index - 1] / price))


def has_price_drop(bars: Bars, index: int, expected_drop: float) -> bool:
    """Return whether the log drop in price at `index` is nearer to `expected_drop` than to 0."""
    drop = compute_price_drop(bars, index, expected_drop)
    return abs(drop - expected_drop) < abs(drop)


def estimate_gap_deviations(bars: Bars, indices: IntArray) -> FloatArray:
    """Return the standard deviation of the overnight log gap in the days before each index."""
    day_starts = np.flatnonzero(np.diff(bars.trading_days)) + 1
    gaps = np.abs(np.log(bars.open[day_starts] / bars.close[day_starts - 1]))
    deviations = np.full(len(indices), MIN_GAP_DEVIATION)
    for row, day_number in enumerate(np.searchsorted(day_starts, indices)):
        first_day_number = max(0, day_number - GAP_DAY_COUNT)
        window = gaps[first_day_number : first_day_number + GAP_DAY_COUNT]
        nonzero_gaps = window[window > 0]  # a coarse tick makes most gaps 0
        if len(nonzero_gaps) > len(window) / 4:
            deviations[row] += MEDIAN_TO_DEVIATION * np.median(nonzero_gaps)
    return deviations


def compute_tick_grid_fraction(bars: Bars, start_index: int, stop_index: int) -> float:
    """Return the fraction of the prices in a range of bars that are multiples of a usual tick."""
    rows = slice(max(0, start_index), stop_index)
    prices = np.concatenate([bars.open[rows], bars.high[rows], bars.low[rows], bars.close[rows]])
    tick_sizes = np.select([prices < 10, prices < 10_000], [0.0005, 0.01], 0.05)
    errors = np.abs(prices - np.round(prices / tick_sizes) * tick_sizes)
    tolerances = np.minimum(1e-6 + 1.2e-7 * prices, tick_sizes / 20)  # vendors store float32
    return float(np.mean(errors <= tolerances))


def find_stated_actions(
    bars: Bars, values: FloatArray, expected_drops: FloatArray
) -> dict[int, float]:
    """Return the positive `values` by bar index. An intraday action counts once, on its day."""
    is_stated = np.isfinite(values) & (values > 0)
    if bars.bar_duration_ns >= DAY_NS:
        return {int(index): float(values[index]) for index in np.flatnonzero(is_stated) if index}

    days = bars.trading_days
    is_stated[1:] &= (values[1:] != values[:-1]) | (days[1:] != days[:-1])
    actions = {}
    previous_index = None
    for index in np.flatnonzero(is_stated).tolist():
        if previous_index is not None and values[index] == values[previous_index]:
            # The vendor's day may span two of `days`. One of 23 hours also starts a new one.
            elapsed_ns = bars.times[index] - bars.times[previous_index]
            is_same_day = days[index] == days[previous_index]
            if is_same_day or elapsed_ns < DAY_NS * 23 // 24:
                continue
        previous_index = index
        action_index = _find_action_index(bars, index, float(expected_drops[index]))
        if action_index:
            actions[action_index] = float(values[index])
    return actions


def _find_action_index(bars: Bars, index: int, expected_drop: float) -> int:
    """Return the first bar of the session of `index`, unless only `index` shows the drop."""
    day_start = int(np.searchsorted(bars.trading_days, bars.trading_days[index]))
    if day_start:
        intervals = np.diff(bars.times[day_start - 1 : index + 1])
        day_start += int(intervals.argmax())
    if index == day_start or (day_start and has_price_drop(bars, day_start, expected_drop)):
        return day_start
    return index if has_price_drop(bars, index, expected_drop) else day_start
