"""Each layout of a source of several symbols."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.loading.file_symbols import infer_file_symbol
from engine.data.loading.source_reader import serialise_to_parquet
from engine.errors import InputError
from tests.data.portfolio_helpers import (
    create_frame,
    create_long_frame,
    get_first_closes,
    load_portfolio,
    write_files,
)

# LOW, OPEN and MA also read as column roles, and B is a word of BRK-B.
WIDE_PRICES = {"B": 100, "BRK-B": 200, "LOW": 300, "MA": 400, "OPEN": 500}


def create_wide_frame():
    """Return a yfinance download in which MA lists two days late and FAIL has no values."""
    frames = {symbol: create_frame(price) for symbol, price in WIDE_PRICES.items()}
    frames["MA"] = create_frame(400, row_count=4, start="2024-01-17")
    frames["FAIL"] = create_frame(1) * np.nan
    for frame in frames.values():
        frame["Adj Close"] = frame["Close"]
    return pd.concat(frames, axis=1, names=["Ticker", "Price"], sort=True)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.permutations(range(12)))
def test_load_symbols_ignores_order_of_rows(row_order):
    frame = create_long_frame({"B": 200, "A": 100}).iloc[row_order]
    results = load_portfolio(frame, symbols="b,a")
    assert list(results) == ["A", "B"]
    assert results["B"].bars.close.tolist() == [200, 201, 202, 203, 204, 205]


def test_load_symbols_joins_long_files(tmp_path):
    frame = create_long_frame({"A": 100, "B": 200}).set_index("Date")
    is_early = frame.index < "2024-01-18"
    write_files(tmp_path, {"early.csv": frame[is_early], "late.csv": frame[~is_early]})
    assert load_portfolio(tmp_path)["B"].bars.close.tolist() == [200, 201, 202, 203, 204, 205]


@pytest.mark.parametrize("level_name", ["symbol", None])
def test_load_symbols_reads_symbol_index_level(level_name):
    frame = pd.concat({"A": create_frame(100), "B": create_frame(200)}, names=[level_name])
    assert get_first_closes(load_portfolio(frame)) == {"A": 100, "B": 200}


@pytest.mark.parametrize("is_grouped_by_ticker", [True, False])
@pytest.mark.parametrize("layout", ["csv", "tuples", "parquet", "frame"])
def test_load_symbols_reads_wide_table(tmp_path, layout, is_grouped_by_ticker):
    source = create_wide_frame()
    if not is_grouped_by_ticker:
        source = source.swaplevel(axis=1).sort_index(axis=1)
    if layout == "parquet":
        (tmp_path / "bars.parquet").write_bytes(serialise_to_parquet(source))
    elif layout == "tuples":
        source.set_axis(source.columns.to_flat_index(), axis=1).to_csv(tmp_path / "bars.csv")
    elif layout == "csv":
        source.to_csv(tmp_path / "bars.csv")
    results = load_portfolio(source if layout == "frame" else tmp_path)
    assert get_first_closes(results) == WIDE_PRICES
    assert results["MA"].bars.volume.tolist() == [10] * 4
    assert results["MA"].repairs == []
    assert results["LOW"].bars.open[0] == 299.5
    assert results["B"].repairs == ["Skipped symbols with fewer than 2 bars: FAIL."]


def test_load_symbols_selects_one_symbol_of_wide_table():
    assert get_first_closes(load_portfolio(create_wide_frame(), symbol="B")) == {"B": 100}


def test_load_symbols_reads_wide_table_with_row_numbers(tmp_path):
    write_files(tmp_path, {"bars.csv": create_wide_frame().swaplevel(axis=1).reset_index()})
    assert get_first_closes(load_portfolio(tmp_path)) == WIDE_PRICES


def test_load_symbols_reads_wide_table_with_padded_cells(tmp_path):
    content = create_wide_frame().swaplevel(axis=1).to_csv(lineterminator=",\n")
    (tmp_path / "bars.csv").write_text(content.replace(",", " ,"))
    assert get_first_closes(load_portfolio(tmp_path)) == WIDE_PRICES


def test_load_symbols_takes_name_from_ticker_row(tmp_path):
    frame = pd.concat({"KO": create_frame(100)}, axis=1, names=["Ticker", "Price"])
    write_files(tmp_path, {"download.csv": frame.swaplevel(axis=1)})
    assert list(load_portfolio(tmp_path)) == ["KO"]


def test_load_symbols_reads_bid_and_ask_columns_as_one_symbol():
    sides = [create_frame(100).add_prefix("Bid "), create_frame(101).add_prefix("Ask ")]
    assert get_first_closes(load_portfolio(pd.concat(sides, axis=1))) == {"": 100}


@pytest.mark.parametrize(
    ("path", "expected_symbol"),
    [
        ("AAPL.csv.gz", "AAPL"),
        ("BTCUSDT_1h.csv.gz", "BTCUSDT"),
        ("BRK.B.csv", "BRK.B"),
        ("BRK-B.csv", "BRK-B"),
        ("7203.T.csv", "7203.T"),
        ("600519.csv", "600519"),
        ("SIM_07.csv", "SIM_07"),
        ("ES=F.csv", "ES=F"),
        ("BTC_USDT-5m.feather", "BTC_USDT"),
        ("daily_adjusted_MSFT.csv", "MSFT"),
        ("myvendor_MSFT_v2.csv", "MSFT"),
        ("aapl.us.txt", "aapl"),
        ("MAR_1d.csv", "MAR"),
        ("daily_adjusted_MAR.csv", "MAR"),
        ("EURUSD_H1_202401020000.csv", "EURUSD"),
        ("BTCUSDT-1h-2023-01.csv", "BTCUSDT"),
        ("AAPL/2023-01.csv", "AAPL"),
        ("AAPL/01.csv", "AAPL"),
        ("AAPL/JAN.csv", "AAPL"),
        ("2023/AAPL.csv", "AAPL"),
        ("DOW/aapl.csv", "aapl"),
        ("SP500/MAR.csv", "MAR"),
        ("AAPL/timeseries.csv", "AAPL"),
        ("aapl/01.csv", "aapl"),
        ("mar.us.txt", "mar"),
        ("symbol=AAPL/year=2023/part-0.parquet", "AAPL"),
        ("2023-01.csv", None),
    ],
)
def test_infer_file_symbol_returns_ticker(path, expected_symbol):
    assert infer_file_symbol(tuple(path.split("/"))) == expected_symbol


@pytest.mark.parametrize("source_name", ["bars", "bars/*/*.csv", "bars.zip"])
def test_load_symbols_joins_files_of_each_subdirectory(tmp_path, source_name):
    frames = {
        "A/2023.csv": create_frame(100, start="2023-12-26"),
        "A/2024.csv": create_frame(106, start="2024-01-01"),
        "B/2024.csv": create_frame(200),
    }
    directory = write_files(tmp_path / "bars", frames)
    shutil.make_archive(str(directory), "zip", directory)
    results = load_portfolio(tmp_path / source_name)
    assert get_first_closes(results) == {"A": 100, "B": 200}
    assert len(results["A"].bars) == 12


def test_load_symbols_selects_one_file_and_names_the_others(tmp_path):
    write_files(tmp_path, {"BTCUSDT_1d.csv": create_frame(100), "KO.csv": create_frame(200)})
    (result,) = load_portfolio(tmp_path, symbol="btcusdt").values()
    assert result.bars.close[0] == 100
    assert result.bars.symbol == "BTCUSDT"
    assert result.repairs == ["Left out the files named after KO."]


def test_load_symbols_joins_all_files_if_their_names_are_no_symbols(tmp_path):
    frames = {"KO.csv": create_frame(100), "PEP.csv": create_frame(106, start="2024-01-21")}
    results = load_portfolio(
        write_files(tmp_path, frames), symbol="KO", symbols_in_file_names=False
    )
    assert len(results["KO"].bars) == 12


def test_load_symbols_selects_wide_symbol_by_one_of_its_words():
    assert get_first_closes(load_portfolio(create_wide_frame(), symbol="BRK")) == {"BRK": 200}


@pytest.mark.parametrize("file_name", ["update.csv", "KO_2.csv", "ko (1).csv"])
def test_load_symbols_joins_further_file_of_one_symbol(tmp_path, file_name):
    frames = {"KO.csv": create_frame(100), file_name: create_frame(106, start="2024-01-21")}
    assert len(load_portfolio(write_files(tmp_path, frames), symbol="KO")["KO"].bars) == 12


def test_load_symbols_rolls_each_future():
    contracts = {"ESH4": 5000, "ESM4": 5050, "NQH4": 17_000, "ESH4-ESM4": 50}
    frame = create_long_frame(contracts)
    frame.loc[(frame["symbol"] == "ESM4") & (frame["Date"] >= "2024-01-17"), "Volume"] = 99
    results = load_portfolio(frame)
    assert list(results) == ["ES", "NQ"]
    assert results["ES"].bars.close.tolist() == [5000, 5001, 5002, 5053, 5054, 5055]
    assert results["NQ"].bars.symbol == "NQ"


def test_load_symbols_keeps_numbered_tickers_apart():
    prices = {"MU": 50, "MUV2": 70, "SYM1": 100, "SYM2": 200}
    assert get_first_closes(load_portfolio(create_long_frame(prices))) == prices


@pytest.mark.parametrize("layout", ["long", "wide", "directory"])
def test_load_symbols_names_both_options_without_either(tmp_path, layout):
    sources = {
        "long": create_long_frame({"A": 100, "B": 200}),
        "wide": create_wide_frame(),
        "directory": write_files(tmp_path, {"A.csv": create_frame(100), "B.csv": create_frame(9)}),
    }
    with pytest.raises(InputError, match=r"--symbol,.*--symbols all"):
        load_portfolio(sources[layout], symbols=())
