"""Round trips and the groupings of profit, against known values and backtesting.py."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from backtesting import Backtest, Strategy
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.bars import CorporateAction, Roll
from engine.explain.frames import build_position_frame
from engine.explain.profit_groups import group_profit
from engine.explain.round_trips import list_round_trips, summarise_round_trips
from engine.market.actions import ACTION_COUNT, FLAT, LONG, OrderType, encode_action
from tests.explain.helpers import encode_exposures, replay_actions
from tests.helpers import (
    build_fills_frame,
    convert_frame_to_bars,
    create_environment_without_features,
    create_minute_bars,
)
from tests.portfolio.helpers import (
    build_symbol_fills,
    create_portfolio_environment,
    simulate_frame,
    simulate_irregular_frames,
)

# Each order fills at the open of a bar with an odd index, and a full position is 10 shares.
PRICE_ROWS = [
    (100, 100, 100, 100, 1),
    (100, 103, 98, 101, 1),
    (101, 107, 101, 104, 1),
    (105, 120, 104, 105, 1),
    (105, 106, 99, 104, 1),
    (103, 103, 102, 102, 1),
    (102, 102, 102, 102, 1),
]


def replay_prices(actions, rows=PRICE_ROWS, commission=0.1, **model_settings):
    environment = create_environment_without_features(
        create_minute_bars(rows),
        2,
        instrument="stock",
        capital=1050,
        commission=commission,
        spread_ticks=0,
        drawdown_limit=0.9,
    )
    return replay_actions(environment, actions, **model_settings)


def get_profits(buckets):
    return {bucket.label: bucket.net_profit for bucket in buckets}


def test_round_trips_split_a_reversal():
    first, second = list_round_trips(replay_prices(encode_exposures([1, -1, 0])))
    assert (first.side, second.side) == ("long", "short")
    assert first.profit == pytest.approx(10 * (105 - 100) - 2)
    assert second.profit == pytest.approx(10 * (105 - 103) - 2)
    assert first.exit_time == second.entry_time == pd.Timestamp("2024-01-01 00:03Z")
    assert first.holding_bars == 2
    assert first.holding_hours == pytest.approx(2 / 60)


def test_excursions_use_highs_and_lows_before_the_exit():
    first, second = list_round_trips(replay_prices(encode_exposures([1, -1, 0])))
    assert first.best_excursion == pytest.approx(10 * (107 - 100) - 1)
    assert first.worst_excursion == pytest.approx(10 * (98 - 100) - 1)
    assert second.best_excursion == pytest.approx(10 * (105 - 99) - 1)
    assert second.worst_excursion == pytest.approx(10 * (105 - 120) - 1)


def test_excursion_ignores_the_range_of_a_resting_orders_bar():
    rows = [(100, 100, 100, 100, 1), (104, 110, 99, 101, 1), (101, 102, 101, 101, 1)]
    (trip,) = list_round_trips(replay_prices(encode_action(LONG, OrderType.LIMIT), rows, 0))
    assert trip.best_excursion == pytest.approx(10 * (102 - 100))


def test_last_position_is_open_and_marked_at_the_last_close():
    (trip,) = list_round_trips(replay_prices(encode_exposures([1, 1, 0.5])))
    assert trip.is_open
    assert trip.profit == pytest.approx(5 * (103 - 100) + 5 * (102 - 100) - 1.5)
    assert trip.exit_time == pd.Timestamp("2024-01-01 00:06Z")


def test_summary_of_flat_agent_has_no_ratios():
    summary = summarise_round_trips(list_round_trips(replay_prices(encode_action(FLAT))))
    assert summary.count == 0
    assert summary.profit_factor is None
    assert summary.win_rate is None


def test_sides_share_the_costs_of_a_reversal():
    sides = group_profit([replay_prices(encode_exposures([1, -1, -1]))])["side"]
    assert get_profits(sides) == pytest.approx({"long": 48, "short": 29})
    assert [bucket.costs for bucket in sides] == pytest.approx([2, 1])
    assert [bucket.bars_in_market for bucket in sides] == [2, 4]


def test_hours_and_weekdays_are_in_the_runs_time_zone():
    replay = replay_prices(encode_exposures([1, -1, 0]), timezone="America/Chicago")
    groups = group_profit([replay])
    assert get_profits(groups["hour"]) == pytest.approx({"18:00": 66})
    assert get_profits(groups["weekday"]) == pytest.approx({"Sunday": 66})


def test_volatility_level_is_that_of_the_previous_decision():
    replay = replay_prices(encode_exposures([1, 1, 1]), commission=0)
    dataset = replay.environment.segments[0].dataset
    dataset.get_feature("volatility_level_1400")[:] = [2, 3, 1]
    expected_profits = {"medium": 10 * (104 - 100), "high": 0, "low": 10 * (102 - 104)}
    assert get_profits(group_profit([replay])["volatility"]) == pytest.approx(expected_profits)


def create_environment_with_events():
    """Return an instrument with a roll, a dividend, two splits and financing."""
    frame = simulate_frame("EVENTS")
    frame.loc[60:, ["open", "high", "low", "close"]] /= 3
    frame.loc[90:, ["open", "high", "low", "close"]] *= 50  # leaves a half position no share
    bars = convert_frame_to_bars(frame)
    corporate_actions = (
        CorporateAction(bars.times[40], dividend=1.5),
        CorporateAction(bars.times[60], split_ratio=3),
        CorporateAction(bars.times[90], split_ratio=0.02),
    )
    rolls = (Roll(bars.times[21], "H", "M", bars.close[20] + 1),)
    bars = replace(bars, rolls=rolls, corporate_actions=corporate_actions)
    return create_environment_without_features(
        bars, 2, instrument="stock", capital=2500, borrow_rate=0.2, funding_rate=0.1
    )


@pytest.fixture(scope="module", params=["events", "portfolio"])
def environment(request):
    if request.param == "events":
        return create_environment_with_events()
    return create_portfolio_environment(simulate_irregular_frames(), borrow_rate=0.2)


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_round_trips_and_groupings_add_up_to_net_profit(environment, seed):
    actions = np.random.default_rng(seed).integers(ACTION_COUNT, size=len(environment.acting_rows))
    replay = replay_actions(environment, actions)
    net_profit = pytest.approx(replay.backtest.equity[-1] - environment.rules.capital)
    fills = build_fills_frame(replay.backtest)
    costs = pytest.approx(fills["fee"].sum() + fills["slippage"].sum())
    summary = summarise_round_trips(list_round_trips(replay))
    assert summary.net_profit == net_profit
    assert summary.open_count == np.count_nonzero(replay.backtest.accounts["lots"])
    for buckets in group_profit([replay]).values():
        assert sum(bucket.net_profit for bucket in buckets) == net_profit
        assert sum(bucket.costs for bucket in buckets) == costs


def test_portfolios_positions_are_the_sums_of_its_fills():
    environment = create_portfolio_environment(simulate_irregular_frames())
    replay = replay_actions(environment, encode_action(LONG))
    fills = build_symbol_fills(replay.backtest)
    expected = fills.groupby(["time", "symbol"])["position"].last()
    positions = build_position_frame([replay])["position"]
    assert list(positions[expected.index]) == list(expected)
    assert positions.xs("END", level="symbol").iloc[-1] == 0


def test_round_trips_match_backtesting_py(bars_frame):
    """backtesting.py counts each scaling as a trade, so every position here is a full one."""
    frame = bars_frame[:1501]
    exposures = [0, *np.random.default_rng(0).integers(-1, 2, 98), 0]
    cost_settings = {"spread_ticks": 0, "commission": 0, "commission_bps": 2}
    environment = create_environment_without_features(
        convert_frame_to_bars(frame), 15, instrument="stock", **cost_settings
    )
    summary = summarise_round_trips(
        list_round_trips(replay_actions(environment, encode_exposures(exposures)))
    )

    class TargetExposureStrategy(Strategy):
        def init(self):
            pass

        def next(self):
            index, bar_offset = divmod(len(self.data) - 1, 15)
            if bar_offset or index == len(exposures) or exposures[index] == exposures[index - 1]:
                return
            self.position.close()
            if exposures[index]:
                submit_order = self.buy if exposures[index] > 0 else self.sell
                submit_order(size=int(self.equity / self.data.Close[-1]))

    prices = frame.set_index("timestamp").rename(columns=str.title)
    stats = Backtest(prices, TargetExposureStrategy, cash=1e6, commission=2e-4, margin=0.25).run()
    expected = stats["_trades"]
    profits = expected["PnL"]
    actual = pd.DataFrame(map(dict, summary.trips))
    assert summary.count == stats["# Trades"] > 30
    assert list(actual["profit"]) == pytest.approx(list(profits))
    assert list(actual["entry_time"]) == list(expected["EntryTime"])
    assert list(actual["exit_time"]) == list(expected["ExitTime"])
    assert list(actual["holding_bars"]) == list(expected["ExitBar"] - expected["EntryBar"])
    assert summary.win_rate == pytest.approx(stats["Win Rate [%]"] / 100)
    assert summary.average_loss == pytest.approx(profits[profits < 0].mean())
    # Its profit factor is of returns, which weights the trades equally.
    assert summary.profit_factor == pytest.approx(stats["Profit Factor"], rel=0.01)
