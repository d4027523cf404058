"""The ridge and LightGBM baselines on small synthetic samples."""

import sys

import numpy as np
import pytest

from benchmarks.baseline_data import BaselineData
from benchmarks.baseline_environment import BaselineEnvironment
from benchmarks.forecast_models import FORECAST_MODELS
from benchmarks.forecast_trading import (
    apply_no_trade_band,
    compute_future_exposures,
    estimate_volatility,
)


def build_data(cost):
    """Return windows in which the first of three features predicts the return."""
    rng = np.random.default_rng(0)
    environments = []
    for row_count in (2000, 500, 500):
        features = rng.normal(size=(row_count, 3))
        returns = 0.3 * features[:, 0] + rng.normal(size=row_count)
        environments.append(BaselineEnvironment(features, returns, np.full(row_count, cost)))
    return BaselineData(*environments, future_trading_environment=None)


def test_no_trade_band_moves_exposure_to_nearest_edge():
    exposures = apply_no_trade_band(np.array([0.25, 2, 1.25, -1]), band=0.5)
    assert exposures.tolist() == [0, 1.5, 1.5, -0.5]


def test_estimate_volatility_excludes_current_return():
    assert estimate_volatility(np.array([1.0, -1.0, 50.0])) == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("model_name", FORECAST_MODELS)
def test_future_exposures_follow_predictive_feature(model_name):
    if model_name == "lightgbm" and sys.platform == "darwin":
        pytest.skip("LightGBM and torch load conflicting OpenMP libraries on macOS.")
    data = build_data(cost=0.001)
    exposures = compute_future_exposures(model_name, data)
    assert np.corrcoef(exposures, data.future.features[:, 0])[0, 1] > 0.8


def test_future_exposures_are_zero_when_costs_exceed_edge():
    assert not compute_future_exposures("ridge", build_data(cost=5)).any()
