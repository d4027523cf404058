import numpy as np
import pandas as pd
import pytest
from backtesting import Backtest, Strategy
from hypothesis import given
from hypothesis import strategies as st

from engine.evaluation.backtest import run_actions
from engine.evaluation.metrics import compute_metrics, compute_round_trip_pnl
from engine.market.actions import ACTION_COUNT, ORDER_STYLE_COUNT, encode_action
from sample_data.generator import simulate_market
from tests.helpers import (
    build_fills_frame,
    convert_frame_to_bars,
    create_environment_without_features,
    create_minute_bars,
)

ACTION_SEQUENCES = st.lists(st.integers(0, ACTION_COUNT - 1), min_size=40, max_size=40).map(
    np.array
)
INSTRUMENTS = st.sampled_from(["ES", "stock", "crypto", "unknown"])


@given(ACTION_SEQUENCES, INSTRUMENTS)
def test_net_loss_equals_costs_at_constant_price(actions, instrument):
    bars = create_minute_bars([(100, 100, 100, 100, 1)] * 121)
    environment = create_environment_without_features(bars, 3, instrument=instrument)
    backtest = run_actions(environment, actions)
    fills = build_fills_frame(backtest)
    config = environment.market.configs[0]

    quantities = fills["quantity"].abs()
    half_spread_cost = config["point_value"] * config["tick_size"] * config["spread_ticks"] / 2
    expected_costs = (quantities * (config["commission"] + half_spread_cost)).sum()
    expected_costs += (quantities * fills["price"]).sum() * config["commission_bps"] / 1e4
    metrics = compute_metrics(backtest)
    assert metrics.net_pnl == pytest.approx(-expected_costs, abs=1e-6)
    assert metrics.costs == pytest.approx(expected_costs, abs=1e-6)
    assert metrics.gross_pnl == pytest.approx(0, abs=1e-6)


@given(actions=ACTION_SEQUENCES, instrument=INSTRUMENTS)
def test_fills_reconcile_with_equity_curve(bars_frame, actions, instrument):
    bars = convert_frame_to_bars(bars_frame[:601])
    environment = create_environment_without_features(
        bars, 15, instrument=instrument, slippage_bps=1
    )
    backtest = run_actions(environment, actions)
    fills = build_fills_frame(backtest)
    point_value = environment.market.configs[0]["point_value"]
    closes = environment.market.close

    fills_by_bar = fills.set_index("time").reindex(bars.timestamps, fill_value=0)
    notionals = fills_by_bar["quantity"] * fills_by_bar["price"] * point_value
    cash = 1e6 - (notionals + fills_by_bar["fee"]).cumsum()
    expected_equity = cash + fills_by_bar["quantity"].cumsum() * closes * point_value
    assert backtest.equity == pytest.approx(expected_equity.to_numpy(), abs=1e-4)
    assert fills["position"].to_numpy() == pytest.approx(fills["quantity"].cumsum().to_numpy())
    if len(fills):
        round_trip_pnl = compute_round_trip_pnl(backtest)
        assert round_trip_pnl.sum() == pytest.approx(expected_equity.iloc[-1] - 1e6, abs=1e-4)


def test_market_order_equity_matches_backtesting_py(bars_frame):
    frame = bars_frame[:3001]
    exposure_indices = np.r_[2, np.random.default_rng(0).integers(5, size=199)]
    cost_settings = {"spread_ticks": 0, "commission": 0, "commission_bps": 2}
    environment = create_environment_without_features(
        convert_frame_to_bars(frame), 15, instrument="stock", **cost_settings
    )
    actions = np.array([encode_action(exposure_index) for exposure_index in exposure_indices])
    backtest = run_actions(environment, actions)

    class TargetExposureStrategy(Strategy):
        def init(self):
            pass

        def next(self):
            decision_index, bar_offset = divmod(len(self.data) - 1, 15)
            if bar_offset != 0 or decision_index >= 200:
                return
            exposure_index = exposure_indices[decision_index]
            if exposure_index == exposure_indices[decision_index - 1]:
                return
            exposure = (exposure_index - 2) / 2
            target_position = int(exposure * self.equity / self.data.Close[-1])
            order_size = target_position - self.position.size
            if order_size > 0:
                self.buy(size=order_size)
            else:
                self.sell(size=abs(order_size))

    reference = Backtest(
        frame.set_index("timestamp").rename(columns=str.title),
        TargetExposureStrategy,
        cash=1e6,
        commission=2e-4,
        margin=0.25,
        finalize_trades=True,
    )
    expected_equity = reference.run()["_equity_curve"]["Equity"].to_numpy()
    assert len(build_fills_frame(backtest)) > 100
    assert backtest.equity[:-1] == pytest.approx(expected_equity[:-1], rel=1e-9)


@pytest.mark.parametrize("order_style", range(ORDER_STYLE_COUNT))
def test_order_style_has_negative_mean_pnl_on_random_walk(order_style):
    """Mark each fill at the close of its bar, so that later price moves add no variance."""
    frame = simulate_market("none", seed=5, months=6).bars
    environment = create_environment_without_features(
        convert_frame_to_bars(frame), 6, capital=1e8, commission=0, drawdown_limit=0.999
    )
    decision_count = len(environment.window)
    exposure_indices = np.random.default_rng(order_style).integers(1, 4, decision_count)
    actions = exposure_indices * ORDER_STYLE_COUNT + order_style
    backtest = run_actions(environment, actions)
    fills = build_fills_frame(backtest)

    closes_by_timestamp = pd.Series(frame["close"].to_numpy(), frame["timestamp"])
    fill_bar_closes = closes_by_timestamp[fills["time"]].to_numpy()
    unit_pnl = np.sign(fills["quantity"]) * (fill_bar_closes - fills["price"])
    assert len(unit_pnl) > 3000
    assert unit_pnl.mean() < -2 * unit_pnl.sem()
