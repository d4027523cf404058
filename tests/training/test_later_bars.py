"""Whole runs: later bars stay under trade_limit, and a past drift is not learned."""

import pytest

from engine import inference
from engine.evaluation.fills import collect_test_fills
from sample_data.generator import simulate_market
from tests.helpers import train_small_run

TRADE_LIMIT = 20


@pytest.fixture(scope="module")
def overtrading_run(bars_csv_path, tmp_path_factory):
    """A high temperature makes the policy trade on most decisions."""
    return train_small_run(
        bars_csv_path, tmp_path_factory.mktemp("run"), trade_limit=TRADE_LIMIT, eval_softmax_temp=9
    )


def test_trade_limit_binds_in_test_but_not_in_validation(overtrading_run):
    (fold,) = overtrading_run.result.folds
    assert fold.backtest.trades > 5 * TRADE_LIMIT
    assert 0 < fold.test.trades < TRADE_LIMIT
    assert any("kept flat" in warning for warning in overtrading_run.result.warnings)


def test_eval_on_new_bars_stays_under_trade_limit(overtrading_run, bars_frame):
    result = inference.evaluate(overtrading_run.directory, lambda event: None, bars_frame)
    assert 0 < len(collect_test_fills(result)) < TRADE_LIMIT


def test_signal_is_flat_at_trade_limit(overtrading_run, bars_frame):
    signal = inference.compute_signal(overtrading_run.directory, bars_frame, position=3)
    assert signal.target_position == 0
    assert any("trade_limit=20" in warning for warning in signal.warnings)


def test_agent_does_not_hold_market_that_only_rose(tmp_path):
    data_path = tmp_path / "rising.parquet"
    simulate_market("rising", seed=1, months=4, strength=0.05).bars.to_parquet(data_path)
    run = train_small_run(data_path, tmp_path / "run", epochs=1, updates_per_epoch=300)
    (fold,) = run.result.folds
    holding = fold.baselines["buy_and_hold"]
    assert holding.sharpe > 10
    assert fold.test.total_return < 0.25 * holding.total_return
