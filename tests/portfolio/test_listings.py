"""Symbols that list late, halt, end, or return as another asset, and the equal-weight market."""

import numpy as np
import pandas as pd
import pytest

from engine.evaluation.baselines import run_baselines
from engine.market.actions import FLAT, LONG, SHORT
from tests.helpers import compute_daily_market_returns
from tests.portfolio.helpers import (
    CAPITAL,
    DAYS,
    NO_COSTS,
    WARM_UP_BAR_COUNT,
    build_decisions,
    build_symbol_fills,
    compute_position_values,
    create_alternating_closes,
    create_frame,
    hold_exposure,
    simulate_frame,
)

STEADY_FRAME = create_frame(create_alternating_closes())


def create_frame_with_gap(missing_bar_count, price_factor):
    """Return bars at 100 that stop after bar 50, and resume at 100 * `price_factor`."""
    later_frame = create_frame(price_factor * create_alternating_closes())
    return pd.concat([STEADY_FRAME[:51], later_frame[51 + missing_bar_count :]])


def hold_beside_steady_symbol(frame, exposure_index=LONG, **overrides):
    """Return the backtest, and the fills of `frame`'s symbol."""
    backtest = hold_exposure({"A": frame, "B": STEADY_FRAME}, exposure_index, **overrides)
    return backtest, build_symbol_fills(backtest).query("symbol == 'A'")


def test_late_listing_joins_after_its_warm_up():
    backtest, _ = hold_beside_steady_symbol(STEADY_FRAME[40:])
    first_times = build_decisions(backtest).groupby("symbol")["time"].min()
    assert first_times.tolist() == [DAYS[40 + WARM_UP_BAR_COUNT], DAYS[WARM_UP_BAR_COUNT]]


@pytest.mark.parametrize(("exposure_index", "side"), [(LONG, 1), (SHORT, -1)])
def test_ended_listing_is_closed_at_its_last_close_with_costs(exposure_index, side):
    frame = create_frame([*create_alternating_closes()[:50], 98])
    _, fills = hold_beside_steady_symbol(frame, exposure_index, commission=0.02, spread_ticks=10)
    entry_fill, exit_fill = fills.itertuples()
    assert exit_fill.time == DAYS[50]
    assert exit_fill.quantity == -entry_fill.quantity
    assert exit_fill.price == pytest.approx(98 - side * 0.05)
    assert exit_fill.fee == pytest.approx(0.02 * abs(entry_fill.quantity))


def test_equity_of_ended_listing_passes_to_the_others():
    frames = {"A": STEADY_FRAME[:51], "B": STEADY_FRAME}
    values = compute_position_values(hold_exposure(frames, LONG), frames)
    assert values.iloc[-1].tolist() == pytest.approx([0, CAPITAL], rel=0.01)


def test_position_is_carried_across_a_short_halt():
    backtest, fills = hold_beside_steady_symbol(create_frame_with_gap(3, 1.1), **NO_COSTS)
    equity = pd.Series(backtest.equity, DAYS[WARM_UP_BAR_COUNT:])
    assert not fills["time"].between(DAYS[22], DAYS[54]).any()
    assert equity[DAYS[54]] == pytest.approx(1.05 * CAPITAL, rel=1e-4)


REUSES = [
    pytest.param(30, 3, id="long_gap"),
    pytest.param(3, 1000, id="short_gap_higher_price"),
    pytest.param(3, 0.001, id="short_gap_lower_price"),
]


@pytest.mark.parametrize(("missing_bar_count", "price_factor"), REUSES)
@pytest.mark.parametrize("exposure_index", [LONG, SHORT])
def test_reused_ticker_earns_nothing(missing_bar_count, price_factor, exposure_index):
    frame = create_frame_with_gap(missing_bar_count, price_factor)
    backtest, _ = hold_beside_steady_symbol(frame, exposure_index, **NO_COSTS)
    assert backtest.equity == pytest.approx(CAPITAL, rel=0.003)
    assert compute_daily_market_returns(backtest) == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize(("missing_bar_count", "price_factor"), REUSES)
def test_reused_ticker_warms_up_again(missing_bar_count, price_factor):
    backtest, fills = hold_beside_steady_symbol(
        create_frame_with_gap(missing_bar_count, price_factor)
    )
    times = build_decisions(backtest).query("symbol == 'A'")["time"]
    assert fills.set_index("time")["position"][DAYS[50]] == 0
    assert times[times > DAYS[50]].min() == DAYS[51 + missing_bar_count + WARM_UP_BAR_COUNT]


def test_crash_without_a_pause_is_a_loss():
    backtest, _ = hold_beside_steady_symbol(create_frame_with_gap(0, 0.001), **NO_COSTS)
    assert backtest.equity[51 - WARM_UP_BAR_COUNT] == pytest.approx(CAPITAL / 2, rel=0.003)


@pytest.mark.parametrize("timezone", ["UTC", "Asia/Tokyo"])
def test_crash_after_a_weekend_is_a_loss(timezone):
    timestamps = DAYS.tz_localize(None).tz_localize(timezone)
    frames = {
        "A": create_frame(create_alternating_closes() * np.repeat([1, 0.05], 60)),
        "B": create_frame(create_alternating_closes(), timestamps),
    }
    backtest = hold_exposure(frames, LONG, drawdown_limit=0.99)
    assert backtest.equity[-1] == pytest.approx(0.525 * CAPITAL, rel=0.01)


def test_market_return_is_mean_of_the_symbols_that_have_warmed_up():
    frames = {"A": simulate_frame("A"), "B": simulate_frame("B"), "C": simulate_frame("C")[40:]}
    returns = pd.DataFrame(
        {
            symbol: frame["close"][WARM_UP_BAR_COUNT:].pct_change()
            for symbol, frame in frames.items()
        }
    )
    market_returns = compute_daily_market_returns(hold_exposure(frames, FLAT))
    assert market_returns == pytest.approx(returns.mean(axis=1).to_numpy()[1:])


def run_market_baseline(frames, **overrides):
    return run_baselines(hold_exposure(frames, FLAT, **NO_COSTS, **overrides))["buy_and_hold"]


@pytest.mark.parametrize("overrides", [{}, {"market_neutral": True}, {"drawdown_limit": 0.01}])
def test_market_baseline_holds_equal_values_whatever_the_volatility(overrides):
    frames = {
        "A": create_frame(create_alternating_closes(0.01)[:119]),
        "B": create_frame([*create_alternating_closes(0.05)[:118], 120]),
    }
    baseline = run_market_baseline(frames, **overrides)
    assert build_symbol_fills(baseline)["quantity"].tolist() == [5000, 5000]
    assert baseline.equity[-1] == pytest.approx(1.1 * CAPITAL)


@pytest.mark.parametrize("timezone", ["UTC", "Asia/Tokyo"])
def test_market_baseline_buys_a_late_listing(timezone):
    timestamps = DAYS.tz_localize(None).tz_localize(timezone)
    late_frame = create_frame(create_alternating_closes(), timestamps)[40:]
    baseline = run_market_baseline(dict.fromkeys("ABCD", STEADY_FRAME) | {"E": late_frame})
    positions = build_symbol_fills(baseline).groupby("symbol")["position"].last()
    assert positions.to_dict() == pytest.approx(dict.fromkeys("ABCDE", 2000), rel=0.01)
