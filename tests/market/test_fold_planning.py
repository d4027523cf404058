import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.bars import PRICE_COLUMNS
from engine.evaluation.backtest import run_actions
from engine.market.actions import ACTION_COUNT
from engine.market.cost_estimates import estimate_settings
from engine.market.fold_planning import compute_decision_volatility
from engine.market.microstructure import estimate_spread, estimate_tick_size
from engine.settings import Settings
from tests.helpers import (
    convert_frame_to_bars,
    create_environment_without_features,
)


def simulate_trades(spread_cents, seed=0, bar_count=8000, period="min", bar_volatility=5e-4):
    """Return bars of six trades each, at the bid or the ask around a random walk near 30."""
    rng = np.random.default_rng(seed)
    mid_cents = 3000 * np.exp(rng.normal(0, bar_volatility / 6**0.5, bar_count * 6).cumsum())
    offsets = spread_cents * rng.integers(2, size=len(mid_cents))
    trades = ((np.round(mid_cents) + offsets) / 100).reshape(bar_count, 6)
    return pd.DataFrame(
        {
            "timestamp": pd.date_range("1990-01-01", periods=bar_count, freq=period, tz="UTC"),
            "open": trades[:, 0],
            "high": trades.max(axis=1),
            "low": trades.min(axis=1),
            "close": trades[:, -1],
            "volume": 100,
        }
    )


@pytest.mark.parametrize("tick_size", [0.01, 0.25, 5e-5, 1e-13, 10.0])
def test_estimate_tick_size_finds_the_grid(tick_size):
    prices = np.random.default_rng(0).integers(200, 9000, 500) * tick_size
    assert estimate_tick_size(prices) == tick_size


def test_estimate_tick_size_finds_no_grid_in_continuous_prices():
    assert estimate_tick_size(np.random.default_rng(0).uniform(90, 110, 500)) is None


@pytest.mark.parametrize("copies_open", [False, True])
def test_wide_spread_is_estimated_and_charged(copies_open):
    frame = simulate_trades(spread_cents=8)
    if copies_open:
        frame["open"] = frame["close"].shift(fill_value=30.0)
        frame["high"] = frame[["open", "high"]].max(axis=1)
        frame["low"] = frame[["open", "low"]].min(axis=1)
    estimates = estimate_settings(convert_frame_to_bars(frame), Settings(instrument="stock"))
    assert estimates["spread_ticks"] == pytest.approx(8, rel=0.1)


def test_spread_that_the_user_set_is_kept():
    bars = convert_frame_to_bars(simulate_trades(spread_cents=8))
    settings = Settings(instrument="stock", spread_ticks=2)
    assert estimate_settings(bars, settings)["spread_ticks"] == 2


def test_spread_near_the_preset_changes_nothing():
    bars = convert_frame_to_bars(simulate_trades(spread_cents=1))
    assert estimate_settings(bars, Settings(instrument="stock"))["spread_ticks"] == 1


@given(seed=st.integers(0, 9999), bar_count=st.sampled_from([250, 2000]))
def test_noise_in_daily_bars_gives_no_spread(seed, bar_count):
    frame = simulate_trades(1, seed, bar_count, period="D", bar_volatility=0.015)
    assert estimate_spread(convert_frame_to_bars(frame)) is None


@pytest.mark.parametrize("scale", [1e-9, 1e-14, 1e3])
def test_equity_does_not_depend_on_the_price_scale(scale):
    def compute_equity(frame):
        bars = convert_frame_to_bars(frame)
        estimates = estimate_settings(bars, Settings(instrument="crypto"))
        environment = create_environment_without_features(bars, 5, instrument="crypto", **estimates)
        actions = np.random.default_rng(0).integers(ACTION_COUNT, size=len(environment.window))
        return run_actions(environment, actions).equity

    frame = simulate_trades(spread_cents=1, bar_count=1000)
    scaled_frame = frame.assign(**{name: frame[name] * scale for name in PRICE_COLUMNS})
    assert compute_equity(scaled_frame) == pytest.approx(compute_equity(frame), rel=1e-6)


def test_unit_of_reward_ignores_a_jump():
    closes = np.exp(np.random.default_rng(0).normal(0, 0.001, 5000).cumsum())
    closes[2000:] *= 10
    volatility = compute_decision_volatility(np.diff(np.log(closes)))
    assert volatility == pytest.approx(0.001, rel=0.03)
