"""Split a symbol's bars into listings: the periods in which its ticker names one asset.

Both rules use only the bars up to the step at which they end a listing, so that no other symbol
learns of the end in advance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.array_types import IntArray
from engine.data.bars import Bars
from engine.features.timeline import Timeline

MAX_HALT_DAYS = 12  # trading days of the portfolio; longer than any exchange's holiday
# After a pause, a price this many times the last is another asset's. A real crash can be -90%.
REUSE_PRICE_RATIOS = (0.01, 10.0)
NO_END = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Listing:
    symbol: str
    bars: Bars
    bar_steps: IntArray  # the step at which each bar closes
    end_step: int = NO_END  # at which its end is known
    is_reuse: bool = False  # whether an earlier listing had its symbol


def split_into_listings(
    symbol: str, bars: Bars, bar_steps: IntArray, timeline: Timeline
) -> list[Listing]:
    """A listing ends after MAX_HALT_DAYS without a trade, or on reopening at an unrelated price."""
    traded_bars = np.flatnonzero(bars.has_trades)
    traded_steps = bar_steps[traded_bars]
    next_steps = np.append(traded_steps[1:], len(timeline) - 1)
    end_steps = _find_timeout_steps(traded_steps, timeline)
    is_reopened = _mark_unrelated_reopenings(bars, traded_bars, traded_steps)
    end_steps[is_reopened] = np.minimum(end_steps, next_steps)[is_reopened]

    listings: list[Listing] = []
    start_bar = 0
    for index in np.flatnonzero(end_steps <= next_steps):
        end_step = int(end_steps[index])
        rows = slice(start_bar, int(np.searchsorted(bar_steps, end_step)))
        listings.append(Listing(symbol, bars[rows], bar_steps[rows], end_step, start_bar > 0))
        if index + 1 == len(traded_bars):
            return listings
        start_bar = int(traded_bars[index + 1])
    if not listings:
        return [Listing(symbol, bars, bar_steps)]
    return [*listings, Listing(symbol, bars[start_bar:], bar_steps[start_bar:], is_reuse=True)]


def _find_timeout_steps(steps: IntArray, timeline: Timeline) -> IntArray:
    """Return the first step after MAX_HALT_DAYS whole trading days have followed each step."""
    day_numbers = np.cumsum(np.diff(timeline.trading_days, prepend=timeline.trading_days[0]) > 0)
    return np.searchsorted(day_numbers, day_numbers[steps] + MAX_HALT_DAYS, side="right")


def _mark_unrelated_reopenings(
    bars: Bars, traded_bars: IntArray, steps: IntArray
) -> NDArray[np.bool_]:
    """Mark each traded bar that precedes a pause, in which others traded, and a huge gap."""
    closes = (bars.close * bars.adjustment_factors)[traded_bars]
    ratios = closes[1:] / closes[:-1]
    is_huge_gap = (ratios < REUSE_PRICE_RATIOS[0]) | (ratios > REUSE_PRICE_RATIOS[1])
    is_pause = np.diff(bars.times[traded_bars]) > 1.5 * bars.bar_duration_ns
    return np.append(is_huge_gap & is_pause & (np.diff(steps) > 1), False)
