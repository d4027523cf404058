"""One listing's bars, with their decision schedule and features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.data.bars import Bars
from engine.features.decision_schedule import find_decision_bars
from engine.features.feature_table import MARKET_FEATURES
from engine.features.market_features import compute_market_features


@dataclass(frozen=True)
class Dataset:
    bars: Bars
    interval: int  # bars per decision
    decisions: IntArray  # the bar index of each decision
    features: NDArray[Any]  # (decisions, features), not normalised
    built_in_names: tuple[str, ...] = MARKET_FEATURES
    own_names: tuple[str, ...] = ()  # of the columns after the built-in ones

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (*self.built_in_names, *self.own_names)

    def get_feature(self, name: str) -> FloatArray:
        return self.features[:, self.feature_names.index(name)]

    def compute_log_volatility(self, rows: slice) -> FloatArray:
        """Return the log of the recent volatility per bar, at each decision in `rows`."""
        long_term_level = self.get_feature("volatility_level_1400")[rows]
        return long_term_level + self.get_feature("volatility_ratio_159")[rows] / 2

    def truncate(self, bar_count: int) -> "Dataset":
        rows = slice(int(np.searchsorted(self.decisions, bar_count)))
        return replace(
            self,
            bars=self.bars[:bar_count],
            decisions=self.decisions[rows],
            features=self.features[rows],
        )


def build_dataset(
    bars: Bars,
    interval: int,
    horizons: list[int],
    built_in_names: tuple[str, ...] = MARKET_FEATURES,
    dtype: type[np.floating[Any]] = np.float64,
    own_features: Mapping[str, FloatArray] | None = None,
    min_warm_up_bar_count: int = 0,
) -> Dataset:
    """`own_features` maps a feature's name to its value on every bar."""
    own_features = own_features or {}
    decisions = find_decision_bars(bars, interval, max(horizons[-1], min_warm_up_bar_count))
    features = compute_market_features(
        bars, decisions, horizons, built_in_names, own_features.values()
    )
    features = features.astype(dtype, copy=False)
    return Dataset(bars, interval, decisions, features, built_in_names, tuple(own_features))
