"""Tests of the dividends and splits that load_bars infers from a file's columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.loading.loader import load_bars
from engine.settings import Settings

PRICE_NAMES = ["Open", "High", "Low", "Close"]
ROW_COUNT = 120
DIVIDEND_BY_ROW = {20: 0.5, 50: 0.75, 100: 0.62}


def build_frame(dividend_by_row=None, ratio_by_row=None, times=None):
    """Return simulated as-traded prices, with all three action columns in Yahoo's convention."""
    rng = np.random.default_rng(0)
    if times is None:
        times = pd.bdate_range("2020-01-06", periods=ROW_COUNT)
    rows = []
    close = 100.0
    factor = 1.0
    for index in range(len(times)):
        dividend = (dividend_by_row or {}).get(index, 0.0)
        ratio = (ratio_by_row or {}).get(index, 1.0)
        reference_price = close / ratio - dividend
        factor *= close / reference_price
        open_price = round(reference_price * (1 + rng.normal(0, 0.001)), 2)
        close = round(open_price * (1 + rng.normal(0, 0.005)), 2)
        prices = [open_price, max(open_price, close), min(open_price, close), close]
        rows.append([*prices, 1000.0, close * factor, dividend, ratio])
    names = [*PRICE_NAMES, "Volume", "Adj Close", "Dividends", "Stock Splits"]
    frame = pd.DataFrame(rows, pd.Index(times, name="Date"), names)
    frame["Adj Close"] = (frame["Adj Close"] / factor).round(6)
    return frame


def adjust_prices(frame):
    """Return `frame` as yfinance's history() does with auto_adjust."""
    adjusted = frame.drop(columns="Adj Close")
    adjusted[PRICE_NAMES] = frame[PRICE_NAMES].mul(frame["Adj Close"] / frame["Close"], axis=0)
    return adjusted


def load_frame(frame, **overrides):
    return load_bars(frame, Settings(**overrides))


def get_nonzero_values(values):
    return {int(index): float(values[index]) for index in np.flatnonzero(values)}


@pytest.mark.parametrize("omitted", [[], ["Adj Close"], ["Dividends", "Stock Splits"]])
@pytest.mark.parametrize("ratio", [2, 1.25, 0.1])
def test_load_bars_finds_actions_in_any_set_of_columns(omitted, ratio):
    frame = build_frame(DIVIDEND_BY_ROW, {70: ratio})
    result = load_frame(frame.drop(columns=omitted))
    assert get_nonzero_values(result.bars.dividends) == DIVIDEND_BY_ROW
    assert get_nonzero_values(result.bars.split_ratios) == {70: ratio}
    assert result.bars.close.tolist() == frame["Close"].tolist()
    assert result.repairs == ["Adjusted for 3 dividends and 1 split."]


def test_load_bars_has_no_actions_without_adjust_prices():
    result = load_frame(build_frame(DIVIDEND_BY_ROW, {70: 2}), adjust_prices=False)
    assert result.bars.corporate_actions == ()


@pytest.mark.parametrize(("ratio", "stated_ratio"), [(3, 0.3333), (0.1, 10)])
def test_load_bars_reads_an_inverted_split_ratio(ratio, stated_ratio):
    frame = build_frame(ratio_by_row={70: ratio}).drop(columns="Adj Close")
    frame["Stock Splits"] = np.where(np.arange(ROW_COUNT) == 70, stated_ratio, np.nan)
    assert get_nonzero_values(load_frame(frame).bars.split_ratios) == {70: ratio}


def test_load_bars_moves_a_misdated_split_to_its_price_step():
    frame = build_frame(ratio_by_row={70: 2}).drop(columns="Adj Close")
    frame["Stock Splits"] = frame["Stock Splits"].shift(-1)
    assert get_nonzero_values(load_frame(frame).bars.split_ratios) == {70: 2}


@pytest.mark.parametrize("ratio", [4, 1.03])
def test_load_bars_skips_actions_that_the_prices_include(ratio):
    result = load_frame(adjust_prices(build_frame(DIVIDEND_BY_ROW, {70: ratio})))
    assert result.bars.corporate_actions == ()
    assert result.repairs[0].startswith("Skipped 1 split")
    assert result.repairs[1].startswith("Skipped 3 stated dividends")


def test_load_bars_skips_included_dividends_that_are_too_small_to_show_a_drop():
    result = load_frame(adjust_prices(build_frame({100: 0.03})))
    assert result.bars.corporate_actions == ()


@pytest.mark.parametrize("omitted", [[], ["Adj Close"]])
def test_load_bars_converts_a_dividend_per_old_share(omitted):
    frame = build_frame({70: 0.5}, {70: 4}).drop(columns=omitted)
    frame["Dividends"] *= 4
    assert get_nonzero_values(load_frame(frame).bars.dividends) == {70: 0.5}


def test_load_bars_pays_dividends_that_a_split_only_adjusted_close_omits():
    frame = build_frame(DIVIDEND_BY_ROW)
    frame["Adj Close"] = frame["Close"]
    assert get_nonzero_values(load_frame(frame).bars.dividends) == DIVIDEND_BY_ROW


@pytest.mark.parametrize("stated_rows", [slice(12, 18), slice(17, 18)])
def test_load_bars_counts_an_intraday_action_once(stated_rows):
    times = pd.date_range("2020-01-06", periods=5 * 24, freq="h")
    times = times[times.indexer_between_time("10:00", "15:00")]
    frame = build_frame({12: 0.5}, {12: 2}, times).drop(columns="Adj Close")
    frame[["Dividends", "Stock Splits"]] = 0.0
    frame.loc[times[stated_rows], ["Dividends", "Stock Splits"]] = [0.5, 2.0]
    assert load_frame(frame).bars.corporate_actions == ((times[12].value, 0.5, 2),)


@pytest.mark.parametrize(
    "compute_column",
    [
        lambda closes: closes - 20,
        lambda closes: closes[::-1],
        lambda closes: closes * 0 + 50,
        lambda closes: closes * 0,
    ],
)
def test_load_bars_reports_an_adjusted_close_that_is_no_ratio(compute_column):
    frame = build_frame()
    frame["Adj Close"] = compute_column(frame["Close"].to_numpy())
    result = load_frame(frame)
    assert result.bars.corporate_actions == ()
    assert result.repairs[0].startswith("Ignored the adjusted close")


@pytest.mark.parametrize("name", ["Adj Close", PRICE_NAMES])
def test_load_bars_takes_no_bad_value_for_an_action(name):
    frame = build_frame()
    frame.loc[frame.index[60], name] *= 10
    assert load_frame(frame).bars.corporate_actions == ()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(row_count=st.integers(5, ROW_COUNT), scale=st.floats(0.3, 3))
def test_load_bars_keeps_earlier_actions_when_rows_are_added_and_rescaled(row_count, scale):
    frame = build_frame(DIVIDEND_BY_ROW, {70: 1.5}).drop(columns=["Dividends", "Stock Splits"])
    earlier_bars = load_frame(frame[:row_count]).bars
    frame["Adj Close"] = (frame["Adj Close"] * scale).round(6)
    later_bars = load_frame(frame).bars
    assert later_bars[:row_count].compute_fingerprint() == earlier_bars.compute_fingerprint()


def test_resample_combines_the_actions_of_a_period():
    frame = build_frame({11: 1.0, 14: 0.25}, {12: 2})
    bars = load_frame(frame, resample="1w").bars
    assert bars.corporate_actions == ((frame.index[10].value, 0.75, 2),)
    assert bars.volume[2] == 2 * 2000 + 3 * 1000
    assert bars.high[2] < 55
