"""Drop the bars that a forward fill has copied from the bar before.

An order would fill at such a bar's open, which is a price from before the decision.
"""

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray
from engine.data.bars import PRICE_COLUMNS, Bars
from engine.text import format_count

# Where prices have few ticks, bars repeat by chance, and about as often two bars apart.
MIN_REPEAT_RATIO = 5
MIN_REMAINING_COUNT = 10  # fewer distinct bars are a constant series


def _mark_repeats(bars: Bars, lag: int) -> NDArray[np.bool_]:
    """Mark each bar with the prices of the one `lag` before, and with its volume or none."""
    is_repeat = np.zeros(len(bars), bool)
    indices = np.flatnonzero(bars.close[lag:] == bars.close[:-lag]) + lag
    for name in PRICE_COLUMNS:
        prices = getattr(bars, name)
        indices = indices[prices[indices] == prices[indices - lag]]
    volumes = bars.volume[indices]
    is_repeat[indices[(volumes == bars.volume[indices - lag]) | (volumes == 0)]] = True
    return is_repeat


def drop_repeated_bars(
    bars: Bars, action_columns: dict[str, FloatArray], repairs: list[str]
) -> tuple[Bars, dict[str, FloatArray]]:
    """Return `bars` and `action_columns` without the repeats, unless chance explains them."""
    is_repeat = _mark_repeats(bars, 1)
    if not is_repeat.any():
        return bars, action_columns
    has_range = bars.high > bars.low
    is_repeat &= has_range
    chance_count = int(np.count_nonzero(_mark_repeats(bars, 2) & has_range & ~is_repeat))
    repeat_count = int(is_repeat.sum())
    if repeat_count < MIN_REPEAT_RATIO * (chance_count + 1):
        return bars, action_columns
    if len(bars) - repeat_count < MIN_REMAINING_COUNT:
        return bars, action_columns
    repairs.append(
        f"Dropped {format_count(repeat_count, 'forward-filled bar')} with the prices of the bar "
        f"before (first at {bars.timestamps[int(is_repeat.argmax())]:%Y-%m-%d %H:%M})."
    )
    rows = np.flatnonzero(~is_repeat)
    return bars[rows], {role: values[rows] for role, values in action_columns.items()}
