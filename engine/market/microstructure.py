"""Estimate an instrument's tick size and effective bid-ask spread from its bars."""

import math

import bidask
import numpy as np

from engine.array_types import FloatArray
from engine.data.bars import DAY_NS, PRICE_COLUMNS, Bars

MAX_BAR_COUNT = 400_000  # the most recent ones are used
BLOCK_COUNT = 20
MIN_BLOCK_LENGTH = 10
MIN_T_STATISTIC = 4.0
# On liquid daily stocks EDGE reports up to 0.25 volatilities of a bar that are not spread.
MIN_SPREAD_IN_VOLATILITIES = 0.3
MIN_DAILY_SPREAD_IN_VOLATILITIES = 0.5
# Roll's estimator alone cannot tell bounce from mild mean reversion, so it must be twice as large.
ROLL_ONLY_THRESHOLD_FACTOR = 2.0
MIN_COPIED_OPEN_FRACTION = 0.9
TICK_MANTISSAS = (5.0, 2.5, 2.0, 1.0)
MAX_SIGNIFICANT_DIGITS = 7  # single precision
MIN_ON_GRID_FRACTION = 0.99
TICK_SAMPLE_SIZE = 5000


def estimate_tick_size(closes: FloatArray) -> float | None:
    """Return the coarsest decimal grid on which the latest closes lie, or None if there is none."""
    prices = closes[-TICK_SAMPLE_SIZE:]
    top_exponent = math.floor(math.log10(np.median(prices)))
    for exponent in range(top_exponent, top_exponent - MAX_SIGNIFICANT_DIGITS, -1):
        for mantissa in TICK_MANTISSAS:
            tick_size = float(f"{mantissa}e{exponent}")
            tick_counts = prices / tick_size
            is_on_grid = np.abs(tick_counts - np.rint(tick_counts)) < 1e-3
            if (is_on_grid & (tick_counts > 0.5)).mean() >= MIN_ON_GRID_FRACTION:
                return tick_size
    return None


def has_copied_opens(bars: Bars) -> bool:
    """Return whether nearly every bar with a trade opens at the previous close."""
    is_copy = (bars.open[1:] == bars.close[:-1])[bars.has_trades[1:]]
    return bool(is_copy.sum() >= MIN_COPIED_OPEN_FRACTION * max(len(is_copy), 1))


def estimate_spread(bars: Bars) -> float | None:
    """Return the effective spread in price units, or None if it cannot be told from noise.

    EDGE (Ardia, Guidotti and Kroencke, 2024) detects the spread. It overstates it where a bar
    holds few trades, so Roll's (1984) estimator caps the amount. EDGE is 0 by construction where
    each open is a copy of the previous close; there Roll's estimator decides alone.
    """
    rows = np.flatnonzero(bars.has_trades)[-MAX_BAR_COUNT:]
    if len(rows) < BLOCK_COUNT * MIN_BLOCK_LENGTH:
        return None
    adjusted = bars.adjusted[rows]
    blocks = np.array_split(np.arange(len(rows)), BLOCK_COUNT)
    prices = [float(bars.close[rows[block]].mean()) for block in blocks]
    roll_squares = []
    variances = []
    for block, price in zip(blocks, prices, strict=True):
        returns = np.diff(np.log(adjusted.close[block]))
        # Outliers would dominate the second moments of the block.
        limit = 5 * np.quantile(np.abs(returns), 0.99)
        returns = returns.clip(-limit, limit) * price
        roll_squares.append(-4 * np.mean(returns[1:] * returns[:-1]))
        variances.append(np.mean(returns**2))

    is_daily = bars.bar_duration_ns >= DAY_NS
    threshold = MIN_DAILY_SPREAD_IN_VOLATILITIES if is_daily else MIN_SPREAD_IN_VOLATILITIES
    is_copied = has_copied_opens(adjusted)
    if is_copied:
        threshold *= ROLL_ONLY_THRESHOLD_FACTOR
    min_squared_spread = threshold**2 * np.median(variances)
    if np.median(roll_squares) <= min_squared_spread:
        return None

    detecting_squares = roll_squares
    if not is_copied:
        detecting_squares = []
        for block, price in zip(blocks, prices, strict=True):
            columns = [getattr(adjusted, name)[block] for name in PRICE_COLUMNS]
            edge = bidask.edge(*columns, sign=True) * price
            detecting_squares.append(np.nan_to_num(edge * abs(edge)))
    squared_spread = min(np.median(detecting_squares), np.median(roll_squares))
    is_material = squared_spread > min_squared_spread
    if not (is_material and _is_significantly_positive(np.array(detecting_squares))):
        return None
    return math.sqrt(squared_spread)


def _is_significantly_positive(estimates: FloatArray) -> bool:
    """Test the median of `estimates`, with a standard error from their median deviation."""
    median = np.median(estimates)
    standard_deviation = 1.4826 * np.median(np.abs(estimates - median))
    standard_error = 1.2533 * standard_deviation / math.sqrt(len(estimates))
    return bool(median > MIN_T_STATISTIC * standard_error)
