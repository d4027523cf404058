"""Worked examples of fills.

For ES at a price of 100, a capital of 50,000 buys 10 lots, and the price offset between adjacent
urgencies is 1 point.
"""

import numpy as np
import pytest

from engine.errors import InputError
from engine.evaluation.backtest import run_actions
from engine.features.walk_forward_split import Fold
from engine.instruments import PRESETS, resolve_instrument
from engine.market.account import get_state_feature_names
from engine.market.actions import ACTION_COUNT, FLAT, LONG, OrderType, Urgency, encode_action
from engine.market.fold_planning import build_fold_plan
from engine.settings import Settings
from tests.helpers import (
    build_fills_frame,
    create_environment_without_features,
    create_minute_bars,
)

CONSTANT_BAR = (100, 100, 100, 100, 5)
ZERO_VOLUME_BAR = (100, 100, 100, 100, 0)
HALF_LONG = FLAT + 1
MARKET, LIMIT, IOC = OrderType
PATIENT, NORMAL, AGGRESSIVE = Urgency


def run_backtest(rows, actions, interval=6, **overrides):
    environment = create_environment_without_features(
        create_minute_bars(rows), interval, capital=50_000, volatility=0.04, **overrides
    )
    return run_actions(environment, np.array(actions))


def list_fills(backtest):
    """Return the (bar index, quantity, price) of each fill."""
    fills = build_fills_frame(backtest)
    return [(fill.time.minute, fill.quantity, fill.price) for fill in fills.itertuples()]


def create_bar_with_low(low):
    return (100, 100, low, 100, 5)


def create_bar_at(price, volume=5):
    return (price, price, price, price, volume)


def reflect_bar(row):
    """Return `row` with its prices reflected around 100."""
    open_price, high, low, close, volume = row
    return (200 - open_price, 200 - low, 200 - high, 200 - close, volume)


# For a buy order: order type, urgency, bars that replace CONSTANT_BAR, and (fill bar, price).
FILL_CASES = [
    (MARKET, AGGRESSIVE, {1: create_bar_at(103)}, (1, 103.125)),
    (MARKET, NORMAL, {}, (3, 100.125)),
    (MARKET, PATIENT, {}, (5, 100.125)),
    (MARKET, PATIENT, {4: create_bar_with_low(99.75)}, (4, 100)),
    (MARKET, AGGRESSIVE, {1: ZERO_VOLUME_BAR, 2: ZERO_VOLUME_BAR}, (3, 100.125)),
    (LIMIT, AGGRESSIVE, {}, None),  # a low equal to the limit price does not fill
    (LIMIT, AGGRESSIVE, {6: create_bar_with_low(99.75)}, (6, 100)),
    (LIMIT, NORMAL, {2: create_bar_with_low(99)}, None),
    (LIMIT, NORMAL, {2: create_bar_with_low(98.75), 3: create_bar_with_low(90)}, (2, 99)),
    (LIMIT, PATIENT, {2: create_bar_with_low(98.75), 3: create_bar_with_low(90)}, (3, 98)),
    (LIMIT, NORMAL, {2: create_bar_at(95)}, (2, 95.125)),
    (LIMIT, AGGRESSIVE, {2: create_bar_at(95, volume=0)}, None),
    (LIMIT, AGGRESSIVE, {0: create_bar_with_low(90)}, None),  # bar 0 precedes the order
    (IOC, PATIENT, {}, (1, 100.125)),
    (IOC, PATIENT, {1: create_bar_at(100.25)}, None),
    (IOC, NORMAL, {1: create_bar_at(101)}, (1, 101.125)),
    (IOC, NORMAL, {1: create_bar_at(101.25)}, None),
    (IOC, AGGRESSIVE, {1: create_bar_at(102)}, (1, 102.125)),
]


@pytest.mark.parametrize("side", [1, -1], ids=["buy", "sell"])
@pytest.mark.parametrize(("order_type", "urgency", "bar_overrides", "expected_fill"), FILL_CASES)
def test_order_style_fills_as_documented(side, order_type, urgency, bar_overrides, expected_fill):
    rows = [bar_overrides.get(bar_index, CONSTANT_BAR) for bar_index in range(7)]
    if side < 0:
        rows = [reflect_bar(row) for row in rows]
    expected_fills = []
    if expected_fill is not None:
        fill_bar, buy_price = expected_fill
        expected_fills.append((fill_bar, 10 * side, 100 + side * (buy_price - 100)))
    backtest = run_backtest(rows, [encode_action(FLAT + 2 * side, order_type, urgency)])
    assert list_fills(backtest) == expected_fills


def test_order_fills_when_no_bar_has_volume():
    backtest = run_backtest([ZERO_VOLUME_BAR] * 7, [encode_action(LONG)])
    assert list_fills(backtest) == [(1, 10, 100.125)]


def test_unchanged_exposure_produces_no_fill():
    rows = [create_bar_at(price) for price in (100, 100, 150, 200, 200)]
    backtest = run_backtest(rows, [encode_action(HALF_LONG)] * 4, interval=1)
    assert list_fills(backtest) == [(1, 5, 100.125)]
    assert backtest.equity[-1] == 50_000 + 5 * 50 * 99.875 - 5 * 2.25


def test_drawdown_limit_closes_position_and_halts():
    rows = [create_bar_at(price) for price in (100, 100, 49, 49, 48, 100, 200)]
    rows[3] = create_bar_at(49, volume=0)
    backtest = run_backtest(rows, [encode_action(LONG)] * 6, interval=1)
    assert list_fills(backtest) == [(1, 10, 100.125), (4, -10, 47.875)]
    assert backtest.halted


def test_crypto_fill_has_fractional_quantity_and_proportional_fee():
    rows = [create_bar_at(80_000)] * 2
    backtest = run_backtest(rows, [encode_action(HALF_LONG)], interval=1, instrument="crypto")
    (fill,) = build_fills_frame(backtest).itertuples()
    assert fill.quantity == pytest.approx(0.3125, abs=1e-5)
    assert fill.fee == pytest.approx(25, abs=1e-5)


def compute_initial_capital(settings, closes):
    bars = create_minute_bars([create_bar_at(close) for close in (*closes, *closes)])
    environment = create_environment_without_features(bars, 1)
    fold = Fold(environment.window, environment.window, environment.window)
    return build_fold_plan(1, environment.panel, fold, settings).capital


def test_initial_capital_defaults_to_twenty_lots_at_maximum_price():
    closes = np.array([4000.0, 5000.0])
    assert compute_initial_capital(Settings(instrument="ES"), closes) == 20 * 5000 * 50


def test_initial_capital_below_minimum_is_rejected():
    closes = np.array([4000.0, 5000.0])
    with pytest.raises(InputError, match=r"rounds to no lot.*500,000"):
        compute_initial_capital(Settings(instrument="ES", capital=100_000), closes)


def test_default_state_and_action_sizes_match_documentation():
    assert len(get_state_feature_names(Settings())) == 51
    assert ACTION_COUNT == 45


@pytest.mark.parametrize(
    ("symbol", "tick_size", "point_value"), [("6E", 0.00005, 125_000), ("ZN", 1 / 64, 1000)]
)
def test_preset_matches_contract_specification(symbol, tick_size, point_value):
    assert PRESETS[symbol].tick_size == tick_size
    assert PRESETS[symbol].point_value == point_value


def test_resolve_instrument_applies_overrides_to_preset():
    instrument = resolve_instrument(Settings(instrument="mnq", commission=0))
    assert instrument.point_value == 2
    assert instrument.commission == 0


def test_resolve_instrument_uses_default_costs_for_unknown_symbol():
    assert resolve_instrument(Settings(instrument="XYZ")).commission_bps == 10
