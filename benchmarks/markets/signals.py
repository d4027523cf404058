"""The definition of a market, and the factors from which its drift is composed.

A factor's value for a bar depends on earlier bars only, and has about unit variance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.markets.layouts import Layout
from engine.array_types import FloatArray
from sample_data.generator import compute_lagged_ema

MAX_FACTOR = 1.8  # in standard deviations


@dataclass(frozen=True)
class SignalInputs:
    """One value per bar. The first three are known after the bar, and the others before it."""

    shocks: FloatArray  # the return less the drift, in units of the bar's volatility
    absolute_moves: FloatArray  # relative to the usual volatility at that time of day
    log_volume: FloatArray  # relative to the usual volume at that time of day
    session_phase: FloatArray  # 0 at the open, 1 at the close
    history_fraction: FloatArray  # 0 at the first bar, 1 at the first bar of the future


@dataclass(frozen=True)
class Market:
    """A bar's drift, in units of its volatility, is `strength` times `compute_signal`."""

    layout: Layout
    strength: float
    compute_signal: Callable[[SignalInputs], FloatArray]


def standardise_factor(values: FloatArray) -> FloatArray:
    """Return clipped z-scores, each from the mean and deviation of the values up to its own."""
    series = pd.Series(values)
    z_scores = (series - series.expanding().mean()) / series.expanding().std()
    return np.asarray(z_scores.fillna(0).clip(-MAX_FACTOR, MAX_FACTOR))


def compute_trend(inputs: SignalInputs, half_life: float) -> FloatArray:
    return compute_lagged_ema(inputs.shocks, half_life).clip(-MAX_FACTOR, MAX_FACTOR)


def compute_volatility_level(inputs: SignalInputs, half_life: float) -> FloatArray:
    mean_move = pd.Series(inputs.absolute_moves).ewm(halflife=half_life).mean()
    return standardise_factor(np.log(mean_move.shift().to_numpy()))


def compute_volume_level(inputs: SignalInputs, half_life: float) -> FloatArray:
    return standardise_factor(compute_lagged_ema(inputs.log_volume, half_life))
