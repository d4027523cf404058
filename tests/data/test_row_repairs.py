"""Tests of the repair, refusal and aggregation of a table's rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.loading.loader import load_bars
from engine.errors import InputError
from engine.settings import Settings
from tests.data.parsing_helpers import parse_text

PRICE_NAMES = ["open", "high", "low", "close"]


def build_frame(row_count=100):
    dates = pd.date_range("2024-01-01", periods=row_count)
    prices = {"open": 100.0, "high": 101.0, "low": 99.0, "close": 100.5}
    return pd.DataFrame({"date": dates, **prices, "volume": 10.0})


@pytest.mark.parametrize("row_index", [0, 50, 99])
@pytest.mark.parametrize(
    "values",
    [[np.nan] * 5, [0] * 5, [0, 0, 0, 100, 0], [100, 101, 99, np.nan, 5]],
    ids=["empty", "zero", "halted", "no close"],
)
def test_load_bars_drops_and_counts_row_without_prices(row_index, values):
    frame = build_frame()
    frame.iloc[row_index, 1:] = values
    result = load_bars(frame, Settings())
    assert len(result.bars) == 99
    assert result.repairs == [f"Dropped 1 row without prices (The DataFrame, row {row_index + 1})."]


def test_load_bars_widens_and_counts_slight_mismatch():
    frame = build_frame()
    frame.loc[3, "high"] = 100.49
    frame.loc[7, "open"] = 98.9
    result = load_bars(frame, Settings())
    assert result.bars.high[3] == 100.5
    assert result.bars.low[7] == 98.9
    assert "Widened the high or low of 2 bars" in result.repairs[0]


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.sampled_from(PRICE_NAMES), st.sampled_from([0.01, 0.1, 10, 100]), st.integers(0, 98))
def test_load_bars_repairs_decimal_slip(price_name, factor, row_index):
    frame = build_frame()
    frame.loc[row_index, price_name] *= factor
    bars = load_bars(frame, Settings()).bars
    assert bars.high.max() == 101
    assert bars.low.min() == 99


@pytest.mark.parametrize(
    ("last_row", "changes", "expected_pattern"),
    [
        (99, {"close": 98.5}, "adjusted or settlement price"),
        (19, {"close": 98.5}, "adjusted or settlement price"),
        (99, {"high": 99.0, "low": 101.0}, "columns may be swapped"),
        (0, {"close": 150.0}, "row 1: the high is not the highest price"),
        (0, {"low": -3.0}, "at or below 0 are unsupported.*ratio-adjusted"),
        (49, {"open": np.nan}, "a price is empty"),
    ],
)
def test_load_bars_rejects_invalid_prices(last_row, changes, expected_pattern):
    frame = build_frame()
    frame.loc[:last_row, list(changes)] = list(changes.values())
    with pytest.raises(InputError, match=expected_pattern) as error:
        load_bars(frame, Settings())
    assert "remove" not in str(error.value).lower()


def test_parse_tables_moves_actions_of_unpriced_rows(tmp_path):
    content = (
        "date,open,high,low,close,dividends,stock splits\n"
        "2024-01-05 00:00,10,12,9,11,0.5,0\n"
        "2024-01-04 00:00,,,,,0.25,2\n"
        "2024-01-03 09:30,,,,,0.4,0\n"
        "2024-01-03 00:00,10,12,9,11,0,0\n"
        "2024-01-02 00:00,,,,,0.1,0\n"
        "2024-01-02 00:00,10,12,9,11,0.1,0\n"
    )
    table, _ = parse_text(tmp_path, content)
    assert table.action_columns["dividend"].tolist() == [0.75, 0.4, 0.1]
    assert table.action_columns["split"].tolist() == [2, 0, 0]


TRADES = ["1700000000,10,1", "1700000000,12,2", "1700000000,11,3", "1700000005,9,4"]


@pytest.mark.parametrize("header", [[], ["timestamp,price,amount"], ["time,last,size"]])
@pytest.mark.parametrize("row_step", [1, -1], ids=["ascending", "descending"])
def test_parse_tables_aggregates_trades_by_second(tmp_path, header, row_step):
    table, _ = parse_text(tmp_path, "\n".join(header + TRADES[::row_step]), resample="1min")
    assert table.values.T.tolist() == [[10, 12, 10, 11, 6], [9, 9, 9, 9, 4]]
    assert table.is_tick_data


@pytest.mark.parametrize(
    "content",
    [
        "20240102 093000100,100,101,0\n20240102 093000900,100,102,0\n",
        "time,Ask,Bid,AskVolume\n2024-01-02 09:30:00,101,100,5\n2024-01-02 09:30:00,102,100,5\n",
        "<DATE>,<TIME>,<BID>,<ASK>,<LAST>\n2024.01.02,09:30:00,100,101,\n2024.01.02,09:30:00,,102,\n",
    ],
)
def test_parse_tables_aggregates_quotes_at_mid(tmp_path, content):
    table, _ = parse_text(tmp_path, content, resample="1min")
    assert table.values.T.tolist() == [[100.5, 101, 100.5, 101, 0]]


def test_parse_tables_requires_resample_for_trades(tmp_path):
    with pytest.raises(InputError, match=r"trades or quotes.*--resample"):
        parse_text(tmp_path, "\n".join(TRADES))


def test_parse_tables_combines_publishers(tmp_path):
    content = (
        "ts_event,publisher_id,open,high,low,close,volume,symbol\n"
        "2024-01-02,1,10,13,10,11,5,AA\n"
        "2024-01-02,2,10.5,12,9,11.5,20,AA\n"
        "2024-01-02,2,10.5,12,9,11.5,20,AA\n"
        "2024-01-03,1,11,12,10,11,7,AA\n"
    )
    table, repairs = parse_text(tmp_path, content)
    assert table.values.T.tolist() == [[10.5, 13, 9, 11.5, 25], [11, 12, 10, 11, 7]]
    assert "4 bars of 2 publishers into 2 bars" in repairs[0]
