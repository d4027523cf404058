"""The look-back horizons, and the matrix of market features."""

from collections.abc import Iterable, Sequence

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.data.bars import Bars
from engine.features.feature_table import FEATURE_TABLE, MARKET_FEATURES
from engine.features.rolling_windows import RollingWindows

MAX_HORIZON = 1400
HORIZON_COUNT = 11
MIN_HORIZONS_PER_TRAINING_WINDOW = 20


def compute_lookback_horizons(max_horizon: int = MAX_HORIZON) -> list[int]:
    """Return horizons in bars, log-spaced from 1 to `max_horizon`."""
    horizons = []
    for index in range(HORIZON_COUNT):
        horizon = round(max_horizon ** (index / (HORIZON_COUNT - 1)))
        horizons.append(max(index + 1, horizon))
    return horizons


def select_lookback_horizons(training_bar_count: int) -> list[int]:
    """Return the horizons, shortened if `training_bar_count` is too small for the longest."""
    max_horizon = min(MAX_HORIZON, training_bar_count // MIN_HORIZONS_PER_TRAINING_WINDOW)
    return compute_lookback_horizons(max_horizon)


def compute_market_features(
    bars: Bars,
    bar_indices: IntArray,
    horizons: Sequence[int],
    built_in_names: Sequence[str] = MARKET_FEATURES,
    own_features: Iterable[FloatArray] = (),
) -> FloatArray:
    """Return one row for each of `bar_indices`, which must all be at least `horizons[-1]`.

    The columns are `built_in_names`, followed by `own_features`, which have a value for each bar.
    """
    windows = RollingWindows(bars, bar_indices, horizons[-1])
    columns = [FEATURE_TABLE[name].compute_values(windows, horizons) for name in built_in_names]
    own_columns = [values[bar_indices] for values in own_features]
    return np.stack([*columns, *own_columns], axis=1)
