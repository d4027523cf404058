"""The functions of earlier bars, by pandas' rolling and exponential windows.

A window skips missing values, and has no value if they are more than half of it.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from engine.features.indicators.operand import (
    Operand,
    divide_operands,
    subtract_operands,
    subtract_values,
)

NEUTRAL_RSI = 50.0


def _adjust_series(x: Operand) -> "pd.Series[float]":
    return pd.Series(x.compute_adjusted_values())


def _roll_window(x: Operand, window: int) -> Any:
    return _adjust_series(x).rolling(window, min_periods=math.ceil(window / 2))


def _restore_units(levels: "pd.Series[float]", x: Operand) -> Operand:
    """Return `levels`, which are adjusted like `x`, in the units of each bar."""
    return replace(x, values=(levels.to_numpy() - x.offset) / x.scale)


def _compute_lag(x: Operand, window: int) -> Operand:
    return _restore_units(_adjust_series(x).shift(window), x)


def _compute_change(x: Operand, window: int) -> Operand:
    return subtract_operands(x, _compute_lag(x, window))


def _compute_return(x: Operand, window: int) -> Operand:
    earlier = _compute_lag(x, window)
    return Operand(subtract_values(x.values, earlier.values) / earlier.values)


def _compute_mean(x: Operand, window: int) -> Operand:
    return _restore_units(_roll_window(x, window).mean(), x)


def _compute_sum(x: Operand, window: int) -> Operand:
    windows = _roll_window(x, window)
    offset = x.offset * windows.count().to_numpy() if np.ndim(x.offset) else 0.0
    return _restore_units(windows.sum(), replace(x, offset=offset))


def _compute_std(x: Operand, window: int) -> Operand:
    windows = _roll_window(x, window)
    # The running variance leaves a rounding error in a window of equal values.
    is_constant = subtract_values(windows.max().to_numpy(), windows.min().to_numpy()) == 0
    deviations = windows.std().to_numpy()
    return Operand(np.where(is_constant, 0 * deviations, deviations) / x.scale, x.scale)


def _compute_z_score(x: Operand, window: int) -> Operand:
    distance = subtract_operands(x, _compute_mean(x, window))
    return Operand(divide_operands(distance, _compute_std(x, window)).values)


def _compute_percent_rank(x: Operand, window: int) -> Operand:
    windows = _roll_window(x, window)
    return Operand(((windows.rank() - 1) / (windows.count() - 1)).to_numpy())


def _compute_correlation(x: Operand, y: Operand, window: int) -> Operand:
    correlations = _roll_window(x, window).corr(_adjust_series(y)).to_numpy()
    is_defined = (_compute_std(x, window).values > 0) & (_compute_std(y, window).values > 0)
    return Operand(
        np.where(is_defined & np.isfinite(correlations), correlations.clip(-1, 1), np.nan)
    )


def _compute_ema(x: Operand, window: int) -> Operand:
    return _restore_units(_adjust_series(x).ewm(span=window, min_periods=window).mean(), x)


def _compute_wilder_average(x: Operand, window: int) -> Operand:
    averages = _adjust_series(x).ewm(alpha=1 / window, min_periods=window).mean()
    return _restore_units(averages, x)


def _compute_rsi(x: Operand, window: int) -> Operand:
    changes = _compute_change(x, 1).values
    gains = _compute_wilder_average(Operand(changes.clip(min=0), x.scale), window).values
    moves = _compute_wilder_average(Operand(np.abs(changes), x.scale), window).values
    return Operand(np.where(moves == 0, NEUTRAL_RSI, 100 * gains / moves))


def _compute_atr(high: Operand, low: Operand, close: Operand, window: int) -> Operand:
    previous_closes = _compute_lag(close, 1).values
    true_ranges = np.maximum(high.values, previous_closes) - np.minimum(low.values, previous_closes)
    return _compute_wilder_average(Operand(true_ranges, close.scale), window)


WINDOW_FUNCTIONS: dict[str, Callable[..., Operand]] = {
    "lag": _compute_lag,
    "change": _compute_change,
    "return": _compute_return,
    "mean": _compute_mean,
    "sma": _compute_mean,
    "median": lambda x, window: _restore_units(_roll_window(x, window).median(), x),
    "sum": _compute_sum,
    "highest": lambda x, window: _restore_units(_roll_window(x, window).max(), x),
    "lowest": lambda x, window: _restore_units(_roll_window(x, window).min(), x),
    "std": _compute_std,
    "zscore": _compute_z_score,
    "percent_rank": _compute_percent_rank,
    "corr": _compute_correlation,
    "ema": _compute_ema,
    "rsi": _compute_rsi,
    "atr": _compute_atr,
}
