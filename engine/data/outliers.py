"""Detect jumps: returns large enough to indicate a data error, which no repair explains."""

from dataclasses import replace

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.data.bars import PRICE_COLUMNS, Bars, CorporateAction
from engine.text import format_count

OUTLIER_MEDIAN_MULTIPLE = 30  # of the median non-zero absolute log return
MIN_OUTLIER_LOG_RETURN = 0.02
MIN_LARGE_JUMP_LOG_RETURN = 0.095  # 10% upwards


def compute_outlier_threshold(log_returns: FloatArray) -> float:
    absolute_returns = np.abs(log_returns[log_returns != 0])
    if not len(absolute_returns):
        return 0.0
    return OUTLIER_MEDIAN_MULTIPLE * float(np.median(absolute_returns))


def find_outlier_returns(bars: Bars, min_log_return: float = MIN_OUTLIER_LOG_RETURN) -> list[int]:
    """Return the indices of the bars with an outlier return, largest absolute return first.

    An outlier may be a crash, an unstated split, a bad print or an unmarked roll.
    """
    log_returns = np.diff(np.log(bars.close * bars.adjustment_factors))
    threshold = max(compute_outlier_threshold(log_returns), min_log_return)
    return_indices = np.flatnonzero(np.abs(log_returns) > threshold)
    descending_order = np.argsort(-np.abs(log_returns[return_indices]))
    return [int(return_index) + 1 for return_index in return_indices[descending_order]]


def find_large_jumps(bars: Bars) -> list[int]:
    return find_outlier_returns(bars, MIN_LARGE_JUMP_LOG_RETURN)


def find_jump_days(bars: Bars) -> IntArray:
    """Return the trading days on which a close, or an open at which orders fill, is an outlier."""
    adjusted = bars.adjusted
    close_returns = np.diff(np.log(adjusted.close))
    open_returns = np.log(adjusted.open[1:] / adjusted.close[:-1])
    threshold = max(compute_outlier_threshold(close_returns), MIN_OUTLIER_LOG_RETURN)
    is_outlier = np.maximum(np.abs(close_returns), np.abs(open_returns)) > threshold
    return np.unique(bars.trading_days[1:][is_outlier])


def neutralise_jumps(bars: Bars, jump_indices: list[int]) -> Bars:
    """Return `bars` with each jump restated as a split, at which no position gains or loses."""
    prices = {name: getattr(bars, name).copy() for name in PRICE_COLUMNS}
    action_by_time = {action.time: action for action in bars.corporate_actions}
    for index in jump_indices:
        for column in prices.values():
            column[index] = bars.close[index]
        time = int(bars.times[index])
        previous_close = bars.roll_prices[index] or bars.close[index - 1]
        action_by_time[time] = CorporateAction(time, split_ratio=previous_close / bars.close[index])
    return replace(bars, corporate_actions=tuple(sorted(action_by_time.values())), **prices)


def format_jump_warnings(bars: Bars, adjust_prices: bool = True) -> list[str]:
    """Return a warning that names the largest of `find_large_jumps`, if there is any."""
    jump_indices = find_large_jumps(bars)
    if not jump_indices:
        return []
    index = jump_indices[0]
    closes = bars.close * bars.adjustment_factors
    others = ""
    if len(jump_indices) > 1:
        others = f", with {format_count(len(jump_indices) - 1, 'smaller jump')} elsewhere"
    advice = "use a file with an adjusted close or a split column"
    if not adjust_prices:
        advice = "train again with adjust_prices=true, which is false here"
    return [
        f"The price moves {closes[index] / closes[index - 1] - 1:+.0%} in the bar of "
        f"{bars.timestamps[index]:%Y-%m-%d %H:%M}{others}. Jumps count as profit or loss, but not "
        f"in the verdict. If it is a split, {advice}."
    ]
