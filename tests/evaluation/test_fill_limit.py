"""A policy stays under trade_limit in any 3 months."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.evaluation.backtest import BacktestRunner, run_policy
from engine.evaluation.backtest_loop import POLICY_ACTION
from engine.evaluation.fill_limit import build_fill_limit
from engine.features.walk_forward_split import Window
from tests.helpers import (
    build_fills_frame,
    create_environment_with_features,
    create_high_turnover_policy,
    create_test_environment,
)

POLICY = create_high_turnover_policy(eval_softmax_temp=1)


@pytest.fixture(scope="module")
def environment(bars_frame):
    """Return 7 months of bars."""
    frame = bars_frame[:30_000].copy()
    frame["timestamp"] = pd.date_range("2021-01-04", periods=len(frame), freq="10min", tz="UTC")
    return create_environment_with_features(frame, Window(0, 1900))


def run_limited_policy(environment, trade_limit):
    return run_policy(environment, POLICY, fill_limit=build_fill_limit(environment, trade_limit))


@settings(max_examples=10)
@given(trade_limit=st.integers(20, 300))
def test_fills_of_any_three_months_stay_just_under_limit(environment, trade_limit):
    backtest = run_limited_policy(environment, trade_limit)
    fill_times = build_fills_frame(backtest)["time"]
    max_count = pd.Series(1, fill_times).rolling("91D").sum().max()
    assert 0.8 * trade_limit <= max_count < trade_limit
    assert len(fill_times) > 2 * max_count - 10  # trading resumes as fills expire


def test_policy_at_limit_holds_no_position(environment):
    environment = create_test_environment(environment.panel, Window(0, 500), capital=5e6)
    backtest = run_limited_policy(environment, trade_limit=50)
    assert backtest.fills["lots"][-1] == 0
    assert backtest.limited_count > 300


def test_limit_counts_fills_before_pause(environment):
    runner = BacktestRunner(environment, POLICY_ACTION, POLICY, build_fill_limit(environment, 100))
    runner.run_until(700 * 15)
    expected = run_limited_policy(environment, 100)
    assert runner.finish().actions.tolist() == expected.actions.tolist()
