"""Interaction markets for final measurement only. Do not read this file while tuning the learner.

The markets are numbered, so that neither `--help` nor a table of results describes them.
"""

import numpy as np
import pandas as pd

from benchmarks.markets.layouts import SEASONAL_DECADE, SEASONAL_MINUTES
from benchmarks.markets.signals import (
    Market,
    SignalInputs,
    compute_trend,
    compute_volatility_level,
    compute_volume_level,
    standardise_factor,
)
from engine.array_types import FloatArray
from sample_data.generator import compute_lagged_ema


def _gate_by_slow_move_size(inputs: SignalInputs) -> FloatArray:
    """Return a fast trend after a large slow move of either sign, and reversion after a small."""
    slow_move = compute_trend(inputs, 600)
    fast_move = compute_trend(inputs, 50) - 0.5 * slow_move
    return np.tanh(3 * (np.abs(slow_move) - 0.73)) * fast_move


def _weight_moves_by_volume(inputs: SignalInputs) -> FloatArray:
    """Return continuation of the moves made on high volume, and reversion of those made on low."""
    weighted_shocks = inputs.shocks * np.sign(compute_volume_level(inputs, 10))
    return compute_lagged_ema(weighted_shocks, 100)


def _switch_volatility_regimes(inputs: SignalInputs) -> FloatArray:
    """Return a trend from each expansion of volatility, and reversion from each contraction."""
    fast_level = compute_volatility_level(inputs, 40)
    expansion = standardise_factor(fast_level - compute_volatility_level(inputs, 700))
    switches = pd.Series(np.sign(expansion)).where(np.abs(expansion) > 0.7)
    regime = np.asarray(switches.ffill().fillna(0), dtype=np.float64)
    return regime * compute_trend(inputs, 90)


def _rotate_horizons_by_time(inputs: SignalInputs) -> FloatArray:
    """Return a fast and a slow trend, whose weights are the sine and cosine of the session."""
    angle = 2 * np.pi * inputs.session_phase
    return np.sin(angle) * compute_trend(inputs, 40) + np.cos(angle) * compute_trend(inputs, 300)


def _gate_by_liquidity(inputs: SignalInputs) -> FloatArray:
    """Return a trend while volume is high for the volatility, and reversion while it is low."""
    liquidity = compute_volume_level(inputs, 15) - compute_volatility_level(inputs, 15)
    return np.sign(liquidity) * compute_trend(inputs, 24)


HELD_OUT = {
    "held_out_1": Market(SEASONAL_MINUTES, 0.032, _gate_by_slow_move_size),
    "held_out_2": Market(SEASONAL_MINUTES, 0.0195, _weight_moves_by_volume),
    "held_out_3": Market(SEASONAL_MINUTES, 0.021, _switch_volatility_regimes),
    "held_out_4": Market(SEASONAL_MINUTES, 0.021, _rotate_horizons_by_time),
    "held_out_5": Market(SEASONAL_DECADE, 0.034, _gate_by_liquidity),
}
