"""Repair bad prints: prices far outside the level of the bars both before and after them."""

from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np

from engine.data.bars import OHLCV_COLUMNS, Bars
from engine.text import format_count

MIN_DEVIATION = 0.04  # as a log return
MIN_DEVIATION_IN_TYPICAL_RETURNS = 50
DECIMAL_SLIP_DEVIATION = 2.0  # a factor of 7.4 is a bad print at any typical volatility
MIN_CRASH_VOLUME_MULTIPLE = 4  # of the median volume
MIN_DEVIATION_IN_CRASH_RANGES = 4
REFERENCE_BAR_COUNT = 7  # on each side; the median tolerates three consecutive bad bars
VOLATILITY_BAR_COUNT = 50  # on each side
MAX_LISTED_COUNT = 3


def repair_bad_prints(bars: Bars) -> tuple[Bars, list[str]]:
    """Return `bars` with each bad print replaced, and a description of the repair.

    A lasting change of level is not a bad print, and the last bar has no later bars to show one.
    """
    bad_bar_indices = []
    repaired = bars
    for index in _find_candidates(bars):
        valid_range = _compute_valid_range(repaired, index)
        lowest, highest = valid_range
        if lowest <= bars.low[index] and bars.high[index] <= highest:
            continue
        if repaired is bars:
            columns: dict[str, Any] = {name: getattr(bars, name).copy() for name in OHLCV_COLUMNS}
            repaired = replace(bars, **columns)
        _repair_bar(repaired, index, valid_range)
        bad_bar_indices.append(index)
    if not bad_bar_indices:
        return bars, []

    times = [f"{time:%Y-%m-%d %H:%M}" for time in bars.timestamps[bad_bar_indices]]
    if len(times) > MAX_LISTED_COUNT:
        times[MAX_LISTED_COUNT:] = ["…"]
    message = (
        f"Repaired {format_count(len(bad_bar_indices), 'bar')} with a bad print, far from the "
        f"prices both before and after it: {', '.join(times)}."
    )
    return repaired, [message]


def _find_candidates(bars: Bars) -> list[int]:
    """Return the bars near a move that is large enough to begin or end a bad print."""
    adjusted = bars.adjusted
    previous_closes = np.concatenate([adjusted.close[1:2], adjusted.close[:-1]])
    moves = np.maximum(adjusted.high, previous_closes)
    moves /= np.minimum(adjusted.low, previous_closes, out=previous_closes)
    if moves.max() <= np.exp(MIN_DEVIATION):
        return []
    typical_move = np.median(np.log(moves[:: max(1, len(moves) // 100_000)]))
    large_moves = np.flatnonzero(moves > np.exp(max(MIN_DEVIATION, min(5 * typical_move, 1))))
    run_offsets = np.arange(REFERENCE_BAR_COUNT // 2)
    # No move precedes a bad print that begins with the file.
    candidates = np.union1d(large_moves[:, None] + run_offsets, run_offsets)
    return [int(index) for index in candidates if index < len(bars) - 1]


def _compute_valid_range(bars: Bars, index: int) -> tuple[float, float]:
    """Return the lowest and highest plausible price of the bar at `index`."""
    start = max(0, index - VOLATILITY_BAR_COUNT)
    rows = slice(start, index + VOLATILITY_BAR_COUNT + 1)
    factors = bars.adjustment_factors
    log_closes = np.log(bars.close[rows] * factors[rows] / factors[index])
    moves = np.abs(np.diff(log_closes))
    typical_move = median(moves[moves > 0].tolist()) if (moves > 0).mean() > 0.1 else 0.0
    tolerance = max(MIN_DEVIATION, MIN_DEVIATION_IN_TYPICAL_RETURNS * typical_move)
    tolerance = min(tolerance, DECIMAL_SLIP_DEVIATION)
    crash_range = _measure_crash_range(bars, index, median(bars.volume[rows].tolist()))
    tolerance = max(tolerance, MIN_DEVIATION_IN_CRASH_RANGES * crash_range)

    offset = index - start
    earlier = log_closes[:offset][-REFERENCE_BAR_COUNT:]
    later = log_closes[offset + 1 :][:REFERENCE_BAR_COUNT]
    levels = [median(side.tolist()) for side in (earlier, later) if len(side)]
    return float(np.exp(min(levels) - tolerance)), float(np.exp(max(levels) + tolerance))


def _measure_crash_range(bars: Bars, index: int, typical_volume: float) -> float:
    """Return the widest log range of an adjacent bar, if it and bar `index` have a volume surge.

    Return 0 otherwise. An error in a price leaves the volume and the adjacent bars as they are.
    """
    min_volume = MIN_CRASH_VOLUME_MULTIPLE * typical_volume
    if typical_volume == 0 or bars.volume[index] < min_volume:
        return 0.0
    log_ranges = [
        float(np.log(bars.high[adjacent_index] / bars.low[adjacent_index]))
        for adjacent_index in (index - 1, index + 1)
        if adjacent_index >= 0 and bars.volume[adjacent_index] >= min_volume
    ]
    return max(log_ranges, default=0.0)


def _repair_bar(bars: Bars, index: int, valid_range: tuple[float, float]) -> None:
    """Replace the invalid prices of one bar in place, from its valid ones or the previous close."""
    lowest, highest = valid_range
    reference_price = (lowest * highest) ** 0.5  # the later level, for the first bar
    if index:
        factors = bars.adjustment_factors
        reference_price = bars.close[index - 1] * factors[index - 1] / factors[index]

    def is_valid(price: float) -> bool:
        return lowest <= price <= highest

    prices = [bars.open[index], bars.high[index], bars.low[index], bars.close[index]]
    valid_prices = [price for price in prices if is_valid(price)]
    if not valid_prices:
        bars.volume[index] = 0  # marks a bar without trades, at which no order fills
        valid_prices = [reference_price]
    if not is_valid(bars.open[index]):
        bars.open[index] = reference_price
    if not is_valid(bars.close[index]):
        bars.close[index] = bars.open[index]
    bars.high[index] = max(*valid_prices, bars.open[index])
    bars.low[index] = min(*valid_prices, bars.open[index])
