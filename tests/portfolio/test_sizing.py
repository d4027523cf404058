"""Gross exposure, equal risk, long_only, market_neutral, the drawdown stop and trade_limit."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.evaluation.backtest import run_policy
from engine.evaluation.baselines import run_baselines
from engine.evaluation.fill_limit import build_fill_limit
from engine.market.actions import FLAT, LONG, SHORT, encode_action
from engine.settings import Settings
from engine.training.rollouts import RolloutCollector
from engine.training.training_window import build_training_arrays
from tests.helpers import create_test_plan
from tests.portfolio.helpers import (
    CAPITAL,
    DAYS,
    NO_COSTS,
    WARM_UP_BAR_COUNT,
    build_close_table,
    build_symbol_fills,
    compute_position_values,
    create_alternating_closes,
    create_frame,
    create_portfolio_environment,
    create_portfolio_policy,
    hold_exposure,
    run_random_actions,
    simulate_frame,
    simulate_irregular_frames,
    sum_by_bar,
)

FRAMES = simulate_irregular_frames()
REGULAR_FRAMES = {symbol: simulate_frame(symbol) for symbol in "ABCDEFGH"}
MARKET_ACTIONS = [encode_action(index) for index in range(SHORT, LONG + 1)]
# Only full exposures come near the limit.
FULL_ACTIONS = [*range(9), *range(36, 45)]


@cache
def create_irregular_environment(**overrides):
    return create_portfolio_environment(FRAMES, drawdown_limit=0.99, **overrides)


def compute_gross_exposures_at_orders(backtest, frames):
    """Return the gross exposure after each bar's fills, at the closes that they were ordered at.

    Only the bars in which a position grows are included.
    """
    closes = build_close_table(frames)
    sizes = sum_by_bar(build_symbol_fills(backtest), "quantity", closes).cumsum().abs()
    gross_exposures = (sizes.shift(-1) * closes).sum(axis=1) / backtest.equity
    return gross_exposures[(sizes.shift(-1) > sizes).any(axis=1)]


@pytest.mark.parametrize("leverage", [1, 2])
@pytest.mark.parametrize("market_neutral", [False, True])
@settings(max_examples=5)
@given(seed=st.integers(0, 9999))
def test_gross_exposure_at_an_order_never_passes_leverage(leverage, market_neutral, seed):
    environment = create_irregular_environment(leverage=leverage, market_neutral=market_neutral)
    backtest = run_random_actions(environment, seed, FULL_ACTIONS)
    gross_exposures = compute_gross_exposures_at_orders(backtest, FRAMES)
    assert 0.9 * leverage < gross_exposures.max() <= leverage * (1 + 1e-6)


@pytest.mark.parametrize(
    ("volatilities", "expected_weights"),
    [
        pytest.param([0.01, 0.02], [2 / 3, 1 / 3], id="twice_as_volatile"),
        # The floor is a fifth of the mean volatility: 0.002 here, in place of 0.00001.
        pytest.param([0.00001, 0.015, 0.015], [15 / 19, 2 / 19, 2 / 19], id="cash_like"),
    ],
)
def test_equity_is_shared_for_equal_risk(volatilities, expected_weights):
    frames = {
        symbol: create_frame(create_alternating_closes(volatility))
        for symbol, volatility in zip("ABC", volatilities, strict=False)
    }
    fills = build_symbol_fills(hold_exposure(frames, LONG, **NO_COSTS))
    weights = fills["quantity"] * fills["price"] / CAPITAL
    assert weights.tolist() == pytest.approx(expected_weights, rel=0.003)


def test_long_only_never_holds_a_short_position():
    backtest = run_random_actions(create_irregular_environment(long_only=True), seed=0)
    backtests = [backtest, *run_baselines(backtest).values()]
    assert backtest.fills["lots"].max() > 0
    assert min(each.fills["lots"].min(initial=0) for each in backtests) == 0


def test_market_neutral_holds_net_exposure_near_zero():
    """These actions lean long, and would otherwise reach a net exposure above 0.5."""
    environment = create_portfolio_environment(REGULAR_FRAMES, market_neutral=True)
    backtest = run_random_actions(environment, 0, [*MARKET_ACTIONS, encode_action(LONG)])
    exposures = compute_position_values(backtest, REGULAR_FRAMES).div(backtest.equity, axis=0)
    assert exposures.abs().sum(axis=1).mean() > 0.4
    assert exposures.sum(axis=1).abs().mean() < 0.05
    assert exposures.sum(axis=1).abs().max() < 0.2


def test_market_neutral_holds_nothing_if_every_symbol_is_long():
    assert not len(hold_exposure(REGULAR_FRAMES, LONG, market_neutral=True).fills)


def compute_long_reward(moving_symbols, market_neutral):
    """Return A's reward for a move of +3 volatilities in `moving_symbols`, of A, B, C and D."""
    frames = {}
    for symbol in "ABCD":
        closes = create_alternating_closes(0.01)
        closes[61] = 103 if symbol in moving_symbols else 100
        frames[symbol] = create_frame(closes)
    environment = create_portfolio_environment(frames, market_neutral=market_neutral, **NO_COSTS)
    arrays = build_training_arrays(environment, create_test_plan(environment.panel))
    rollout_settings = Settings(n_step=1, parallel_rollouts=1)
    collector = RolloutCollector(arrays, rollout_settings, 0.5, np.random.default_rng(0))
    collector.state.rows[:] = 60 - WARM_UP_BAR_COUNT
    return collector.step(np.array([encode_action(LONG)]))["reward"][0]


@pytest.mark.parametrize(
    ("moving_symbols", "expected_fraction"),
    [("ABCD", 0), ("A", 0.75), ("B", -0.25)],
)
def test_neutral_reward_is_return_less_mean_of_all(moving_symbols, expected_fraction):
    unhedged_reward = compute_long_reward("A", market_neutral=False)
    reward = compute_long_reward(moving_symbols, market_neutral=True)
    assert unhedged_reward == pytest.approx(3, rel=0.1)
    assert reward / unhedged_reward == pytest.approx(expected_fraction, abs=0.01)


def hold_through_crash(factors):
    """Hold four symbols with drawdown_limit=0.25, while each price is multiplied at bar 60."""
    frames = {
        symbol: create_frame(create_alternating_closes() * np.repeat([1, factor], 60))
        for symbol, factor in zip("ABCD", factors, strict=True)
    }
    backtest = hold_exposure(frames, LONG, drawdown_limit=0.25)
    return backtest, compute_position_values(backtest, frames)


def test_drawdown_stop_ignores_one_symbol_that_costs_less_than_the_limit():
    backtest, values = hold_through_crash([0.4, 1, 1, 1])
    assert backtest.equity[60 - WARM_UP_BAR_COUNT] == pytest.approx(0.85 * CAPITAL, rel=0.001)
    assert not backtest.halted
    assert (values[1:] > 0).all(axis=None)


def test_drawdown_stop_closes_every_symbol_for_good():
    backtest, values = hold_through_crash([0.4, 0.4, 1, 1])
    assert backtest.halted
    assert (values.loc[DAYS[60]] > 0).all()
    assert not values[DAYS[61] :].any(axis=None)


def test_trade_limit_applies_to_each_symbol():
    environment = create_irregular_environment()
    fill_limit = build_fill_limit(environment, trade_limit=20)
    backtest = run_policy(environment, create_portfolio_policy(100), fill_limit=fill_limit)
    for symbol, fills in build_symbol_fills(backtest).groupby("symbol"):
        max_count = pd.Series(1, fills["time"]).rolling("91D").sum().max()
        assert 16 <= max_count < 20, symbol


def test_market_neutral_trades_by_market_orders_only():
    environment = create_portfolio_environment(REGULAR_FRAMES, market_neutral=True)
    assert set(run_random_actions(environment, 0).actions) == set(MARKET_ACTIONS)


def test_flat_portfolio_keeps_its_capital_exactly():
    backtest = hold_exposure(FRAMES, FLAT)
    assert set(backtest.equity) == {CAPITAL}
