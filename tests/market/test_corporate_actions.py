from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.bars import OHLCV_COLUMNS, CorporateAction
from engine.evaluation.backtest import run_actions
from engine.evaluation.baselines import run_baselines
from engine.evaluation.metrics import compute_metrics
from engine.market.actions import FLAT, LONG, SHORT, OrderType, Urgency, encode_action
from tests.helpers import (
    build_fills_frame,
    compute_daily_market_returns,
    convert_frame_to_bars,
    create_environment_without_features,
)

FREE_STOCK = {"instrument": "stock", "commission": 0, "spread_ticks": 0}


def create_daily_bars(prices, actions_by_index):
    frame = pd.DataFrame(dict.fromkeys(OHLCV_COLUMNS, np.array(prices, float)))
    frame["timestamp"] = pd.date_range("2024-01-01", periods=len(prices), tz="UTC")
    bars = convert_frame_to_bars(frame)
    actions = [
        CorporateAction(int(bars.times[index]), **values)
        for index, values in sorted(actions_by_index.items())
    ]
    return replace(bars, corporate_actions=tuple(actions))


def run_exposures(bars, exposure_indices, capital=1000, **order_style):
    environment = create_environment_without_features(bars, 1, capital=capital, **FREE_STOCK)
    actions = np.array([encode_action(index, **order_style) for index in exposure_indices])
    return run_actions(environment, actions)


@pytest.mark.parametrize(("exposure_index", "expected"), [(LONG, 20), (SHORT, -20), (FLAT, 0)])
def test_dividend_is_earned_by_longs_and_paid_by_shorts(exposure_index, expected):
    bars = create_daily_bars([100, 100, 98, 98], {2: {"dividend": 2.0}})
    metrics = compute_metrics(run_exposures(bars, [exposure_index] * 3))
    assert metrics.dividends == expected
    assert metrics.net_pnl == 0


def test_purchase_at_the_ex_date_open_earns_no_dividend():
    bars = create_daily_bars([100, 100, 98, 98], {2: {"dividend": 2.0}})
    assert compute_metrics(run_exposures(bars, [FLAT, LONG, LONG])).dividends == 0


def test_split_multiplies_the_shares_that_are_sold_later():
    bars = create_daily_bars([100, 100, 50, 50], {2: {"split_ratio": 2.0}})
    fills = build_fills_frame(run_exposures(bars, [LONG, LONG, FLAT]))
    assert fills["quantity"].tolist() == [10, -20]


def test_split_restates_a_pending_order():
    bars = create_daily_bars([100, 100, 50, 50], {2: {"split_ratio": 2.0}})
    assert build_fills_frame(run_exposures(bars, [FLAT, LONG, LONG]))["position"].tolist() == [20]
    limit_style = {"order_type": OrderType.LIMIT, "urgency": Urgency.AGGRESSIVE}
    assert not len(run_exposures(bars, [FLAT, LONG, LONG], **limit_style).fills)


@given(st.sampled_from([2, 1.5, 1.25, 10, 1 / 3, 0.04]), st.sampled_from([LONG, SHORT]))
def test_split_is_never_profit(ratio, exposure_index):
    bars = create_daily_bars([90, 90, 90 / ratio, 90 / ratio], {2: {"split_ratio": ratio}})
    assert run_exposures(bars, [exposure_index] * 3).equity == pytest.approx(1000)


def test_buy_and_hold_compounds_dividends_like_an_adjusted_close():
    dividends = {index: {"dividend": 5.0} for index in range(2, 12)}
    backtest = run_exposures(create_daily_bars([100] * 13, dividends), [FLAT] * 12, capital=1e7)
    buy_and_hold = run_baselines(backtest)["buy_and_hold"]
    assert buy_and_hold.equity[-1] == pytest.approx(1e7 * 1.05**10, rel=1e-4)
    assert np.prod(1 + compute_daily_market_returns(backtest)) == pytest.approx(1.05**10)
