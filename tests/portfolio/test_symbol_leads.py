"""Symbols whose clocks disagree are refused, and those that only move together are not."""

import numpy as np
import pandas as pd
import pytest

from engine.errors import InputError
from engine.features.lookahead.symbol_leads import check_symbol_leads
from tests.portfolio.helpers import create_frame, create_portfolio_environment

BAR_COUNT = 1500
HOURS = pd.date_range("2023-01-02", periods=BAR_COUNT, freq="h", tz="UTC")


def simulate_correlated_frames(timestamps=HOURS):
    rng = np.random.default_rng(0)
    common_returns = rng.normal(0, 0.01, BAR_COUNT)
    return {
        symbol: create_frame(
            100 * np.exp((common_returns + rng.normal(0, 0.01, BAR_COUNT)).cumsum()), timestamps
        )
        for symbol in "ABCDE"
    }


def test_correlated_symbols_on_one_clock_are_accepted():
    panel = create_portfolio_environment(simulate_correlated_frames()).panel
    assert check_symbol_leads(panel) is None


@pytest.mark.parametrize("shift_hours", [-5, -1, 1, 9])
def test_symbol_on_a_shifted_clock_is_refused_by_name(shift_hours):
    frames = simulate_correlated_frames()
    frames["C"]["timestamp"] += pd.Timedelta(hours=shift_hours)
    relation = "predict" if shift_hours < 0 else "are predicted by"
    with pytest.raises(InputError, match=f"the returns of C {relation} those"):
        check_symbol_leads(create_portfolio_environment(frames).panel)


def test_market_that_opens_with_the_gap_is_accepted():
    """C learns of the others' day overnight, as Tokyo does of New York's."""
    days = pd.bdate_range("2015-01-01", periods=BAR_COUNT, tz="UTC")
    frames = simulate_correlated_frames(days)
    late_closes = frames["C"]["close"].shift().bfill().to_numpy()
    frames["C"] = create_frame(late_closes, days, opens=late_closes)
    assert check_symbol_leads(create_portfolio_environment(frames).panel) is None
