import statistics

import numpy as np
import pandas as pd
import pytest

from engine.data.bars import PRICE_COLUMNS
from engine.evaluation.backtest import run_actions
from engine.evaluation.curves import build_equity_curve
from engine.evaluation.metrics import compute_metrics, compute_round_trip_pnl
from engine.market.actions import FLAT, LONG, SHORT, encode_action
from engine.schemas.results import compute_sharpe_gap
from tests.helpers import (
    convert_frame_to_bars,
    create_environment_without_features,
    create_minute_bars,
)

ZERO_COST_SETTINGS = {"instrument": "stock", "commission": 0, "spread_ticks": 0}


def run_constant_exposure(exposure_index, closes, frequency="D"):
    timestamps = pd.date_range("2024-01-01", periods=len(closes), freq=frequency, tz="UTC")
    prices = dict.fromkeys(PRICE_COLUMNS, closes)
    frame = pd.DataFrame({"timestamp": timestamps, **prices, "volume": 1})
    environment = create_environment_without_features(
        convert_frame_to_bars(frame), 1, capital=1000, **ZERO_COST_SETTINGS
    )
    actions = np.full(len(closes) - 1, encode_action(exposure_index))
    return run_actions(environment, actions)


def test_metrics_match_closed_form_values():
    backtest = run_constant_exposure(LONG, [100, 100, 110, 99, 118.8])
    returns = [0, 0.1, -0.1, 0.2]
    metrics = compute_metrics(backtest)
    assert metrics.sharpe == pytest.approx(0.05 / statistics.stdev(returns) * 365.25**0.5)
    assert metrics.sortino == pytest.approx(0.05 / (0.01 / 4) ** 0.5 * 365.25**0.5)
    assert metrics.total_return == pytest.approx(0.188)
    assert metrics.max_drawdown == pytest.approx(0.1)
    assert metrics.trades == 1
    assert metrics.win_rate == 1
    assert metrics.time_in_market == 1
    assert build_equity_curve(backtest).drawdown == [0, 0, 0, 0.1, 0]


def test_sharpe_ratio_is_annualised_by_trading_days_in_data():
    closes = 100 + np.random.default_rng(0).normal(size=1000).cumsum() / 10
    calendar_day_sharpe = compute_metrics(run_constant_exposure(LONG, closes, "D")).sharpe
    business_day_sharpe = compute_metrics(run_constant_exposure(LONG, closes, "B")).sharpe
    assert business_day_sharpe / calendar_day_sharpe == pytest.approx((5 / 7) ** 0.5, rel=0.002)


def test_metrics_are_zero_for_flat_policy():
    metrics = compute_metrics(run_constant_exposure(FLAT, [100, 90, 120]))
    assert metrics.sharpe == 0
    assert metrics.net_pnl == 0
    assert metrics.max_drawdown == 0
    assert metrics.trades == 0
    assert metrics.win_rate is None


def test_round_trip_pnl_splits_reversing_fill():
    prices = [100, 100, 125, 125, 100, 100, 110]
    bars = create_minute_bars([(price,) * 5 for price in prices])
    environment = create_environment_without_features(
        bars, 1, capital=1000, instrument="stock", commission=1, spread_ticks=0
    )
    exposure_indices = [LONG, LONG, SHORT, FLAT, LONG, LONG]
    actions = np.array([encode_action(index) for index in exposure_indices])
    backtest = run_actions(environment, actions)
    # Long 10 shares from 100 to 125, short 9 back to 100, then long 14 marked at 110.
    assert compute_round_trip_pnl(backtest) == pytest.approx([250 - 20, 225 - 18, 140 - 14])


def test_sharpe_gap_is_defined_near_zero():
    assert compute_sharpe_gap(5, 4) == 0.2
    assert compute_sharpe_gap(0, 0.1) == 0.1
