"""The --position option, and the table of a portfolio's orders."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.schemas.signal import PortfolioSignal, SymbolOrder
from foxhunt_tui.cli.position_parsing import parse_position
from foxhunt_tui.formatting.signal_table import render_signal
from tests.cli.portfolio_results import render_lines

BAR_TIME = datetime(2024, 1, 2, tzinfo=UTC)


def create_order(symbol, position, quantity, limit_price=None):
    return SymbolOrder(
        symbol=symbol,
        time=BAR_TIME,
        decided_at=BAR_TIME,
        action=0,
        exposure=1,
        order_type="limit" if limit_price else "market",
        urgency="normal",
        position=position,
        target_position=position + quantity,
        quantity=quantity,
        limit_price=limit_price,
        close=0.08123,
        exposures=[],
        weight=-0.125,
    )


@pytest.mark.parametrize(
    ("arguments", "expected_position"),
    [
        ([], None),
        (["-2"], -2),
        (["A=1, B = -0.5", "ES=F=3"], {"A": 1, "B": -0.5, "ES=F": 3}),
    ],
)
def test_parse_position_returns_a_number_or_units_by_symbol(arguments, expected_position):
    assert parse_position(arguments) == expected_position


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["AAPL"], "found 'AAPL'"),
        (["A=1,000"], "found 'A=1,000'"),
        (["2", "A=1"], "found '2,A=1'"),
        (["=1"], "found '=1'"),
        (["A="], "found 'A='"),
        (["A=nan"], "expected a finite number"),
        (["A=1", "A=2"], "A is given more than once"),
    ],
)
def test_parse_position_rejects_invalid_arguments(arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_position(arguments)


@given(st.dictionaries(st.text("AB=[/]^.-", min_size=1), st.floats(-1e9, 1e9), min_size=1))
def test_parse_position_inverts_formatting(units_by_symbol):
    argument = ",".join(f"{symbol}={units}" for symbol, units in units_by_symbol.items())
    assert parse_position([argument]) == units_by_symbol


def create_signal(orders):
    return PortfolioSignal(
        time=BAR_TIME,
        halted=False,
        equity=50_000,
        warnings=["Stale."],
        gross_exposure=0.75,
        net_exposure=-0.25,
        orders=orders,
    )


def test_render_signal_omits_the_close_and_never_wraps_a_quantity():
    order = create_order("SHIBUSDT", -100_000_000.5, 437_440_928.2, limit_price=1.048e-05)
    lines = render_lines(render_signal(create_signal([order])), width=82)
    assert (
        lines[4] == "SHIBUSDT buy 437,440,928.2 -100,000,000.5 337,440,927.7 -12.5% limit 1.048e-05"
    )


def test_render_signal_lists_orders_before_holds_within_80_columns():
    orders = [
        create_order("AAA", 5, 0),
        create_order("DOGEUSDT", -1_000_000, -1_234_567, limit_price=0.08124),
        create_order("[/red]", 0, 3),
    ]
    lines = render_lines(render_signal(create_signal(orders)))
    assert lines[0] == "Bar of 2024-01-02 00:00 UTC, equity 50,000.00."
    assert lines[1] == "2 orders for 3 symbols. Target exposure: gross 75.0%, net -25.0%."
    assert lines[4:7] == [
        "DOGEUSDT sell 1,234,567 -1,000,000 -2,234,567 -12.5% limit 0.08124 0.0812300",
        "[/red] buy 3 0 3 -12.5% market 0.0812300",
        "AAA hold 5 5 -12.5% 0.0812300",
    ]
    assert lines[-1] == "Warning: Stale."
