import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.agent.policy import create_workspace, select_action
from engine.agent.softmax_sampling import generate_keyed_uniforms
from engine.data.bars import OHLCV_COLUMNS, PRICE_COLUMNS
from engine.evaluation.backtest import run_actions, run_policy
from engine.evaluation.baselines import run_baselines
from engine.market.account import ACCOUNT_FEATURES, create_accounts, write_account_features
from engine.market.actions import LONG, encode_action
from engine.market.simulator import simulate_decision
from engine.market.simulator_types import NO_FILLS
from engine.runs.parity import find_first_mismatch_time
from tests.helpers import (
    build_fills_frame,
    compute_daily_market_returns,
    convert_frame_to_bars,
    create_environment_with_features,
    create_environment_without_features,
    create_high_turnover_policy,
)

POLICY = create_high_turnover_policy()


def step_account(environment, accounts, row, action):
    simulate_decision(environment.market, accounts[0], row, action, NO_FILLS)


def compute_account_features(environment, accounts):
    features = np.empty(len(ACCOUNT_FEATURES), np.float32)
    write_account_features(accounts[0], environment.market.volatilities[0], features)
    return features


def select_actions_sequentially(environment):
    """Return the actions of POLICY in the simulator that rollouts use, as a reference."""
    accounts = create_accounts(environment.rules.capital)
    (dataset,) = environment.panel.datasets
    actions = []
    for row, bar_index in enumerate(dataset.decisions):
        if row:
            step_account(environment, accounts, row - 1, actions[-1])
        account_features = compute_account_features(environment, accounts)
        state = np.concatenate([environment.features[row], account_features])
        uniforms = generate_keyed_uniforms(POLICY.seed, dataset.bars.times[[bar_index]], 2)
        actions.append(select_action(POLICY, state, uniforms[0], create_workspace(POLICY)))
    return actions


def run_policy_on_frame(frame):
    environment = create_environment_with_features(frame)
    return run_policy(environment, POLICY)


def select_fills_before(backtest, timestamp):
    fills = build_fills_frame(backtest)
    return fills[fills["time"] < timestamp]


def test_run_policy_matches_sequential_loop(bars_frame):
    environment = create_environment_with_features(bars_frame[:9000])
    backtest = run_policy(environment, POLICY)
    assert 50 < len(build_fills_frame(backtest)) < 500
    assert backtest.actions.tolist() == select_actions_sequentially(environment)


@settings(max_examples=15)
@given(cutoff_index=st.integers(1000, 2900), truncate=st.booleans())
def test_run_policy_does_not_depend_on_later_bars(bars_frame, cutoff_index, truncate):
    bar_count = cutoff_index if truncate else 3000
    modified_frame = bars_frame[:bar_count].copy()
    modified_frame.loc[cutoff_index:, list(PRICE_COLUMNS)] *= 1.02
    expected = run_policy_on_frame(bars_frame[:3000])
    actual = run_policy_on_frame(modified_frame)

    decision_count = np.searchsorted(expected.environment.panel.round_steps, cutoff_index)
    assert actual.actions[:decision_count].tolist() == expected.actions[:decision_count].tolist()

    cutoff_timestamp = bars_frame["timestamp"][cutoff_index]
    expected_fills = select_fills_before(expected, cutoff_timestamp)
    actual_fills = select_fills_before(actual, cutoff_timestamp)
    assert len(expected_fills) > 3
    pd.testing.assert_frame_equal(actual_fills, expected_fills, check_exact=True)


def test_account_features_stay_bounded_during_buy_and_hold(bars_frame):
    environment = create_environment_with_features(bars_frame)
    agent_backtest = run_policy(environment, create_high_turnover_policy())
    buy_and_hold = run_baselines(agent_backtest)["buy_and_hold"]
    assert len(build_fills_frame(buy_and_hold)) == 1

    accounts = create_accounts(environment.rules.capital)
    trajectory = []
    for row, action in enumerate(buy_and_hold.actions[:-1]):
        step_account(environment, accounts, row, action)
        trajectory.append(compute_account_features(environment, accounts))
    observations = np.array(trajectory)
    assert np.abs(observations).max() <= 1
    assert np.abs(observations[-1000:, 1:3]).mean() < 0.7  # equity and drawdown do not saturate


def test_find_first_mismatch_time_returns_earliest_unmatched_fill(bars_frame):
    fills = build_fills_frame(run_policy_on_frame(bars_frame[:3000]))
    assert find_first_mismatch_time(fills, fills.copy()) is None
    assert find_first_mismatch_time(fills, fills.drop([4, 9])) == fills["time"][4]


def test_market_returns_and_buy_and_hold_continue_after_agent_halts():
    closes = np.r_[100, 100, 100, 40, 40, 80.0]
    frame = pd.DataFrame(dict.fromkeys(OHLCV_COLUMNS, closes))
    frame["timestamp"] = pd.date_range("2024-01-01", periods=6, tz="UTC")
    environment = create_environment_without_features(
        convert_frame_to_bars(frame), 1, commission=0, spread_ticks=0
    )
    agent_backtest = run_actions(environment, np.full(5, encode_action(LONG)))
    buy_and_hold = run_baselines(agent_backtest)["buy_and_hold"]
    assert compute_daily_market_returns(agent_backtest) == pytest.approx([0, 0, -0.6, 0, 1])
    assert agent_backtest.equity[-1] == pytest.approx(0.4e6)
    assert buy_and_hold.equity[-1] == pytest.approx(0.8e6)
