"""Selecting the symbols of a portfolio, and checking that they belong together."""

import pandas as pd
import pytest

from engine import api
from engine.errors import InputError
from engine.pair_symbols import find_quote_currency
from engine.setting_enums import TimestampPosition
from tests.data.portfolio_helpers import (
    create_frame,
    create_long_frame,
    load_portfolio,
    write_files,
)

TWO_SYMBOLS = {"AAPL": 100, "MSFT": 200}


@pytest.mark.parametrize(
    ("source_symbols", "symbols", "expected_symbols"),
    [
        ("ALL KO", "all", ["ALL", "KO"]),
        ("ALL KO", "All", ["ALL"]),
        ("BA KO", "ALL", ["BA", "KO"]),
        ("ALL BA KO", "ko,all", ["ALL", "KO"]),
        ("ES.c.0 NQ.c.0", "es,NQ.c.0", ["ES", "NQ.c.0"]),
    ],
)
def test_load_symbols_resolves_names(source_symbols, symbols, expected_symbols):
    frame = create_long_frame(dict.fromkeys(source_symbols.split(), 5000))
    assert list(load_portfolio(frame, symbols=symbols)) == expected_symbols
    assert list(load_portfolio(frame, symbols=expected_symbols)) == expected_symbols


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"symbols": "APPL,MSFT"}, "no symbol APPL.*Did you mean AAPL"),
        ({"symbols": "KO,BA", "allow_missing": True}, "no symbol KO, BA"),
        ({"symbol_settings": {"APPL": {}}}, "table for APPL.*Did you mean AAPL"),
    ],
)
def test_load_symbols_rejects_unknown_symbol(values, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_portfolio(create_long_frame(TWO_SYMBOLS), **values)


def test_load_symbols_omits_missing_symbol_if_allowed():
    frame = create_long_frame(TWO_SYMBOLS)
    results = load_portfolio(frame, None, True, symbols="KO,MSFT", symbol_settings={"KO": {}})
    assert list(results) == ["MSFT"]


def test_load_symbols_accepts_table_of_unselected_symbol():
    frame = create_long_frame(TWO_SYMBOLS)
    assert list(load_portfolio(frame, symbol="MSFT", symbol_settings={"AAPL": {}})) == ["MSFT"]


def test_load_symbols_error_names_symbol_file_and_row(tmp_path):
    invalid_frame = create_frame(200)
    invalid_frame.loc["2024-01-17", "Volume"] = -1
    write_files(tmp_path, {"A.csv": create_frame(100), "B.csv": invalid_frame})
    with pytest.raises(InputError, match=r"^B: B\.csv, row 4"):
        load_portfolio(tmp_path)


def test_load_symbols_skips_one_row_only_for_all():
    frame = create_long_frame(TWO_SYMBOLS).iloc[:7]
    assert list(load_portfolio(frame)) == ["AAPL"]
    with pytest.raises(InputError, match=r"^MSFT: .*only one bar"):
        load_portfolio(frame, symbols="AAPL,MSFT")


def test_load_symbols_takes_date_order_from_other_symbols():
    frame = create_long_frame(TWO_SYMBOLS)
    frame.loc[frame["symbol"] == "MSFT", "Date"] += pd.Timedelta(days=17)
    frame["Date"] = frame["Date"].dt.strftime("%d/%m/%Y")
    assert load_portfolio(frame)["MSFT"].bars.timestamps[0] == pd.Timestamp("2024-02-01T00:00Z")


def test_load_symbols_applies_columns_of_one_symbol(tmp_path):
    renamed_frame = create_frame(200).rename(columns={"Close": "Fixing"})
    write_files(tmp_path, {"A.csv": create_frame(100), "B.csv": renamed_frame})
    results = load_portfolio(tmp_path, symbol_settings={"B": {"columns": "close:Fixing"}})
    assert results["B"].bars.close[0] == 200


def test_load_symbols_applies_default_position_by_symbol(tmp_path):
    frame = create_frame(100, frequency="h")
    write_files(tmp_path, {"A.csv": frame, "B.csv": frame})
    results = load_portfolio(tmp_path, {"B": TimestampPosition.END})
    assert [result.timestamp_position for result in results.values()] == ["start", "end"]


def test_load_symbols_applies_table_of_only_symbol():
    frame = create_long_frame({"SONY": 100})
    tables = {"sony": {"timezone": "Asia/Tokyo"}}
    results = load_portfolio(frame, symbols=(), symbol_settings=tables)
    assert results["SONY"].bars.timestamps[0] == pd.Timestamp("2024-01-14T15:00Z")


def test_load_symbols_needs_resample_for_different_bar_sizes(tmp_path):
    hourly_frame = create_frame(100, row_count=72, frequency="h")
    write_files(tmp_path, {"A.csv": hourly_frame, "B.csv": create_frame(200)})
    expected_message = "1-hour bars for A; 1-day bars for B.*--resample 1day"
    with pytest.raises(InputError, match=expected_message):
        load_portfolio(tmp_path)
    assert len(load_portfolio(tmp_path, resample="1day")["A"].bars) == 3


def test_load_symbols_accepts_two_bars_around_weekend(tmp_path):
    short_frame = create_frame(200, row_count=2, start="2024-01-19", frequency="B")
    write_files(tmp_path, {"A.csv": create_frame(100, frequency="B"), "B.csv": short_frame})
    assert list(load_portfolio(tmp_path)) == ["A", "B"]


@pytest.mark.parametrize(
    ("symbols", "expected_message"),
    [
        ("BTCUSDT ETHBTC", "USD for BTCUSDT; BTC for ETHBTC"),
        ("SAP.DE VOD.L", "EUR for SAP.DE; GBP for VOD.L"),
        ("7203.T AAPL", r"JPY for 7203.T; USD \(assumed.* for AAPL"),
    ],
)
def test_load_symbols_rejects_different_currencies(symbols, expected_message):
    frame = create_long_frame(dict.fromkeys(symbols.split(), 100))
    with pytest.raises(InputError, match=expected_message):
        load_portfolio(frame)


@pytest.mark.parametrize(
    ("symbols", "values"),
    [
        ("BRK.B BTC-USD ETHUSDT SOLUSDC", {}),
        ("AIR.PA SAP.DE", {}),
        ("AAPL SAP.DE", {"currency": "EUR"}),
        ("AAPL SAP.DE", {"symbol_settings": {"SAP.DE": {"currency": "usd"}}}),
    ],
)
def test_load_symbols_accepts_one_currency(symbols, values):
    frame = create_long_frame(dict.fromkeys(symbols.split(), 100))
    assert list(load_portfolio(frame, **values)) == symbols.split()


def test_load_symbols_reads_currency_column(tmp_path):
    frames = {
        "A.csv": create_frame(100).assign(Currency="GBp"),
        "B.csv": create_frame(200).assign(Currency="GBP"),
    }
    with pytest.raises(InputError, match="GBX for A; GBP for B"):
        load_portfolio(write_files(tmp_path, frames))


@pytest.mark.parametrize(
    ("symbol", "expected_currency"),
    [
        ("USDJPY", "JPY"),
        ("JPY=X", "JPY"),
        ("KRW-BTC", "KRW"),
        ("XXBTZEUR", "EUR"),
        ("DOTUSD", "USD"),
        ("BINANCE:BTCUSDT.P", "USDT"),
        ("GBTC", None),
        ("ACAD", None),
    ],
)
def test_find_quote_currency_returns_second_currency(symbol, expected_currency):
    assert find_quote_currency(symbol) == expected_currency


def test_api_load_bars_indexes_by_timestamp_and_symbol():
    frame = api.load_bars(
        create_long_frame(TWO_SYMBOLS),
        symbols="all",
        timezone="Europe/London",
        symbol_settings={"MSFT": {"timezone": "Asia/Tokyo"}},
    )
    assert frame.index.names == ["timestamp", "symbol"]
    assert frame.index[0] == (pd.Timestamp("2024-01-14T15:00Z"), "MSFT")
    assert str(frame.index[0][0].tz) == "Europe/London"
