"""The forecast of a portfolio finds planted effects in their scope, and none in random walks."""

import numpy as np
import pandas as pd
import pytest

from engine.features.normalisation import fit_norm_stats
from tests.portfolio.helpers import create_frame, create_portfolio_environment

BAR_COUNT = 700
TIMESTAMPS = pd.bdate_range("2015-01-01", periods=BAR_COUNT, tz="UTC")


def add_trend(shocks, strength):
    """Add a drift of `strength` times the previous 10 shocks' mean, at unit variance."""
    trend = pd.DataFrame(shocks).rolling(10).sum().shift().fillna(0).to_numpy() / 10**0.5
    return shocks + strength * trend


def simulate_environment(symbol_count, seed=0, relative_strength=0.0, market_strength=0.0):
    """Return the environment of symbols whose returns have a correlation of 0.8."""
    rng = np.random.default_rng(seed)
    market_returns = add_trend(rng.normal(size=(BAR_COUNT, 1)), market_strength)
    own_returns = add_trend(rng.normal(size=(BAR_COUNT, symbol_count)), relative_strength)
    closes = 100 * np.exp(0.005 * (2 * market_returns + own_returns).cumsum(axis=0))
    frames = {
        f"S{index}": create_frame(prices, TIMESTAMPS) for index, prices in enumerate(closes.T)
    }
    return create_portfolio_environment(frames, warm_up_bar_count=60)


def fit_scopes(environment, market_neutral=False):
    norm_stats = fit_norm_stats(environment.panel, environment.window, market_neutral)
    return {effect.scope for effect in norm_stats.effects}


def test_relative_effect_has_relative_scope():
    assert fit_scopes(simulate_environment(8, relative_strength=0.12)) == {"relative"}


@pytest.mark.parametrize(("market_neutral", "expected"), [(False, {"market"}), (True, set())])
def test_common_effect_has_market_scope_unless_neutral(market_neutral, expected):
    assert fit_scopes(simulate_environment(8, market_strength=0.3), market_neutral) == expected


@pytest.mark.parametrize("seed", range(3))
def test_correlated_random_walks_give_no_effect(seed):
    assert not fit_scopes(simulate_environment(30, seed))
