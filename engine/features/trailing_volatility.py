"""The volatility by which a portfolio sizes a listing's positions and scales its rewards."""

from collections.abc import Sequence

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import FloatArray
from engine.features.dataset import Dataset

# A short, a medium and a long horizon, as in Corsi's (2009) model of volatility.
HORIZON_INDICES = (3, 6, 8)
MIN_VOLATILITY = 1e-7


def compute_trailing_volatility(dataset: Dataset, horizons: Sequence[int]) -> FloatArray:
    """Return the deviation of the log return per decision that is expected at each decision.

    True ranges follow volatility with less noise than returns do. Returns set the scale, over the
    longest horizon.
    """
    bars = dataset.bars.adjusted
    previous_closes = np.append(bars.close[0], bars.close[:-1])
    highs = np.maximum(bars.high, previous_closes)
    lows = np.minimum(bars.low, previous_closes)
    range_sums = np.log(highs / lows).cumsum()

    def compute_mean_range(horizon: int) -> FloatArray:
        sums: FloatArray = range_sums[dataset.decisions] - range_sums[dataset.decisions - horizon]
        return sums / horizon

    recent_range = np.mean([compute_mean_range(horizons[i]) for i in HORIZON_INDICES], axis=0)
    range_ratio = divide_or_zero(recent_range, compute_mean_range(horizons[-1]))
    long_term_volatility = np.exp(dataset.get_feature("volatility_level_1400"), dtype=np.float64)
    volatility = range_ratio * long_term_volatility * np.sqrt(dataset.interval)
    return np.asarray(volatility.clip(min=MIN_VOLATILITY))
