"""No symbol's later bars change an earlier action or fill of another, by the true clock."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.bars import PRICE_COLUMNS
from engine.market.actions import LONG
from tests.portfolio.helpers import (
    BAR_COUNT,
    DAYS,
    build_decisions,
    build_symbol_fills,
    hold_exposure,
    run_random_policy,
    simulate_frame,
)


class Calendar(NamedTuple):
    """A symbol's timestamps, and the hours from each to its bar's true open and close."""

    timestamps: pd.DatetimeIndex
    open_hours: float
    close_hours: float

    def get_close_time(self, index):
        return self.timestamps[index] + pd.Timedelta(hours=self.close_hours)


def create_daily_calendar(timezone, open_hours, close_hours):
    return Calendar(DAYS.tz_localize(None).tz_localize(timezone), open_hours, close_hours)


def create_hourly_calendar(start):
    return Calendar(pd.date_range(start, periods=BAR_COUNT, freq="h", tz="UTC"), 0, 1)


NEW_YORK = create_daily_calendar("America/New_York", 9.5, 16)
LAYOUTS = {
    "one_exchange": dict.fromkeys("ABC", NEW_YORK),
    "three_exchanges": {
        "A": NEW_YORK,
        "B": create_daily_calendar("Europe/London", 8, 16.5),
        "C": create_daily_calendar("Asia/Tokyo", 9, 15),
    },
    "offset_hours": {
        "A": create_hourly_calendar("2023-01-02 00:30"),
        "B": create_hourly_calendar("2023-01-02 00:00"),
        "C": create_hourly_calendar("2023-01-02 00:00"),
    },
}


def scale_later_prices(frame, index, factor=0.9):
    """Scale every price from the close at `index` on."""
    frame = frame.copy()
    frame.loc[index + 1 :, list(PRICE_COLUMNS)] *= factor
    frame.loc[index, ["low", "close"]] *= factor
    return frame


CHANGES = {
    "prices": scale_later_prices,
    "truncated": lambda frame, index: frame[:index],
    "halted": lambda frame, index: frame.drop(range(index, index + 3)),
}


@cache
def simulate_frames(layout):
    calendars = LAYOUTS[layout]
    return {symbol: simulate_frame(symbol, calendars[symbol].timestamps) for symbol in calendars}


@cache
def run_unchanged_layout(layout, market_neutral):
    return run_random_policy(simulate_frames(layout), market_neutral=market_neutral)


def select_earlier_rows(table, layout, changed_symbol, index, hours_field):
    """Return the other symbols' rows that truly precede the close of the changed bar."""
    calendars = LAYOUTS[layout]
    hours = {symbol: getattr(calendar, hours_field) for symbol, calendar in calendars.items()}
    true_times = table["time"] + pd.to_timedelta(table["symbol"].map(hours), unit="h")
    is_earlier = true_times < calendars[changed_symbol].get_close_time(index)
    return table[is_earlier & (table["symbol"] != changed_symbol)].to_numpy().tolist()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("change", CHANGES)
@settings(max_examples=4)
@given(symbol=st.sampled_from("BAC"), index=st.integers(60, 100), market_neutral=st.booleans())
def test_later_bars_change_no_earlier_action_or_fill(layout, change, symbol, index, market_neutral):
    """A fill counts from its bar's open, so no order fills before the prices that it used."""
    frames = simulate_frames(layout)
    changed_frames = frames | {symbol: CHANGES[change](frames[symbol], index)}
    expected = run_unchanged_layout(layout, market_neutral)
    actual = run_random_policy(changed_frames, market_neutral=market_neutral)
    for build_table, hours_field in (
        (build_decisions, "close_hours"),
        (build_symbol_fills, "open_hours"),
    ):
        selection = (layout, symbol, index, hours_field)
        expected_rows = select_earlier_rows(build_table(expected), *selection)
        assert expected_rows
        assert select_earlier_rows(build_table(actual), *selection) == expected_rows


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("symbol", "ABC")
def test_close_changes_only_the_features_of_bars_that_close_with_it_or_later(layout, symbol):
    frames = simulate_frames(layout)
    expected = run_unchanged_layout(layout, False)
    actual = run_random_policy(frames | {symbol: scale_later_prices(frames[symbol], 60)})
    is_changed = (actual.environment.features != expected.environment.features).any(axis=1)
    decisions = build_decisions(expected)
    close_time = LAYOUTS[layout][symbol].get_close_time(60)
    is_recent = decisions["time"] < close_time + 3 * np.diff(frames[symbol]["timestamp"]).min()
    unchanged_decisions = decisions[~is_changed & is_recent & (decisions["symbol"] != symbol)]
    earlier_rows = select_earlier_rows(decisions, layout, symbol, 60, "close_hours")
    assert unchanged_decisions.to_numpy().tolist() == earlier_rows


@pytest.mark.parametrize("layout", LAYOUTS)
def test_drawdown_stop_fills_at_no_open_before_the_loss(layout):
    frames = simulate_frames(layout)
    crash_frames = frames | {"B": scale_later_prices(frames["B"], 60, factor=0.2)}
    expected = hold_exposure(frames, LONG, drawdown_limit=0.2)
    actual = hold_exposure(crash_frames, LONG, drawdown_limit=0.2)
    selection = (layout, "B", 60, "open_hours")
    expected_rows = select_earlier_rows(build_symbol_fills(expected), *selection)
    assert actual.halted
    assert select_earlier_rows(build_symbol_fills(actual), *selection) == expected_rows
