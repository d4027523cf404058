"""A portfolio's equity is the sum of its fills, and its metrics the sum of its symbols'."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.evaluation.metrics import (
    compute_metrics,
    compute_round_trip_pnl,
    compute_symbol_metrics,
)
from tests.portfolio.helpers import (
    CAPITAL,
    build_close_table,
    build_symbol_fills,
    create_portfolio_environment,
    run_random_actions,
    simulate_irregular_frames,
    sum_by_bar,
)

FRAMES = simulate_irregular_frames()
CLOSES = build_close_table(FRAMES)
SYMBOL_SETTINGS = {
    "END": {"lot_size": 100, "commission": 0.03},
    "HALT": {"point_value": 50, "commission": 2.25, "spread_ticks": 4},
    "LATE": {"lot_size": 0.001, "commission": 0, "commission_bps": 10},
}
POINT_VALUES = pd.Series({"END": 1, "FULL": 1, "HALT": 50, "LATE": 1})


@pytest.fixture(scope="module")
def environment():
    return create_portfolio_environment(FRAMES, symbol_settings=SYMBOL_SETTINGS)


@pytest.fixture(scope="module")
def backtest(environment):
    return run_random_actions(environment, seed=0)


def compute_values_and_profits(backtest):
    """Return each symbol's position value and cumulative profit at each close, from its fills."""
    fills = build_symbol_fills(backtest)
    notionals = fills["quantity"] * fills["price"] * fills["symbol"].map(POINT_VALUES)
    fills["payment"] = notionals + fills["fee"]
    values = sum_by_bar(fills, "quantity", CLOSES).cumsum() * CLOSES * POINT_VALUES
    return values, values - sum_by_bar(fills, "payment", CLOSES).cumsum()


@settings(max_examples=10)
@given(seed=st.integers(0, 9999))
def test_fills_add_up_to_equity_and_exposure_at_every_step(environment, seed):
    backtest = run_random_actions(environment, seed)
    values, profits = compute_values_and_profits(backtest)
    assert len(backtest.fills) > 100
    assert backtest.equity == pytest.approx(CAPITAL + profits.to_numpy().sum(axis=1), abs=1e-4)
    assert backtest.gross_values == pytest.approx(values.abs().to_numpy().sum(axis=1), abs=1e-4)
    assert backtest.net_values == pytest.approx(values.to_numpy().sum(axis=1), abs=1e-4)


def test_symbol_net_pnl_equals_that_of_its_fills(backtest):
    _, profits = compute_values_and_profits(backtest)
    metrics_by_symbol = compute_symbol_metrics(backtest)
    net_pnl = {symbol: metrics.net_pnl for symbol, metrics in metrics_by_symbol.items()}
    assert net_pnl == pytest.approx(profits.iloc[-1].to_dict())


@pytest.mark.parametrize("name", ["net_pnl", "gross_pnl", "costs", "trades", "financing"])
def test_symbol_metrics_add_up_to_portfolio(environment, name):
    borrow_fractions = environment.market.borrow_fractions + 1e-4
    market = environment.market._replace(borrow_fractions=borrow_fractions)
    backtest = run_random_actions(replace(environment, market=market), seed=0)
    total = sum(getattr(metrics, name) for metrics in compute_symbol_metrics(backtest).values())
    assert total != 0
    assert total == pytest.approx(getattr(compute_metrics(backtest), name))


def test_round_trips_add_up_to_net_pnl(backtest):
    assert compute_round_trip_pnl(backtest).sum() == pytest.approx(backtest.equity[-1] - CAPITAL)


@pytest.mark.parametrize(
    ("symbol", "unit_fee", "value_fee"),
    [("END", 0.03, 0), ("FULL", 0.005, 0), ("HALT", 2.25, 0), ("LATE", 0, 0.001)],
)
def test_symbol_pays_its_own_commission(backtest, symbol, unit_fee, value_fee):
    fills = build_symbol_fills(backtest).query("symbol == @symbol")
    expected_fees = fills["quantity"].abs() * (unit_fee + value_fee * fills["price"])
    assert fills["fee"].to_numpy() == pytest.approx(expected_fees.to_numpy())


def test_symbol_trades_its_own_lots(backtest):
    quantities = build_symbol_fills(backtest).set_index("symbol")["quantity"]
    assert not (quantities["END"] % 100).any()
    assert (quantities["FULL"] % 100).any()
    assert (quantities["LATE"] % 1).any()
