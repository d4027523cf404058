"""Tests of how columns get their roles, and of the number formats that come with them."""

import json

import numpy as np
import pytest

from engine.data.loading.column_names import has_known_role
from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.errors import InputError
from engine.settings import Settings
from tests.data.parsing_helpers import parse_text

# time, close, open, high, low, volume
CLOSE_FIRST_ROWS = "2024-01-02,11,10,12,9,100\n2024-01-03,13,11,14,10,200\n"
OPEN_FIRST_ROWS = "2024-01-02,10,12,9,11,100\n2024-01-03,11,14,10,13,200\n"
EXPECTED_BARS = [[10, 12, 9, 11, 100], [11, 14, 10, 13, 200]]


def append_cells(rows, *suffixes):
    return "".join(f"{row},{suffix}\n" for row, suffix in zip(rows.split(), suffixes, strict=True))


@pytest.mark.parametrize(
    "header",
    [
        "Fecha,Último,Apertura,Máximo,Mínimo,Vol.",
        "FECHA,Precio de cierre,Precio de apertura,Maximo,Minimo,Volumen",
        "Data,Fechamento,Abertura,Máxima,Mínima,Quantidade",
        "Date,Dernier,Ouv., Plus Haut,Plus Bas,Vol.",
        "Datum,Zuletzt,Eröffn.,Hoch,Tief,Stück",
        "Data,Ultimo,Apertura,Massimo,Minimo,Volumi",
        "Datum,Laatste,Open,Hoog,Laag,Vol.",
        "Data,Zamkniecie,Otwarcie,Najwyzszy,Najnizszy,Wolumen",
        "Tarih,Şimdi,Açılış,Yüksek,Düşük,Hac.",  # noqa: RUF001
        "Дата,Цена,Откр.,Макс.,Мин.,Объём",
        "日期,收盘价(元),开盘价(元),最高价(元),最低价(元),成交量(手)",
        "日付け,終値,始値,高値,安値,出来高",
        "날짜,종가,시가,고가,저가,거래량",
    ],
)
def test_parse_tables_reads_translated_header(tmp_path, header):
    table, _ = parse_text(tmp_path, f"{header}\n{CLOSE_FIRST_ROWS}")
    assert table.values.T.tolist() == EXPECTED_BARS


def test_parse_tables_names_columns_setting_for_unknown_header(tmp_path):
    with pytest.raises(InputError, match="--set 'columns=time:"):
        parse_text(tmp_path, f"Aika,Loppu,Alku,Ylin,Alin,Vaihto\n{CLOSE_FIRST_ROWS}")


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Aika,Loppu,Alku,Ylin,Alin,Vaihto\n", "close:Loppu,open:alku,high:Ylin,low:5,volume:6"),
        ("Date,Loppu,Open,High,Low,Vaihto\n", "close:2,volume:6"),
        ("", "time:1,close:2,open:3,high:4,low:5,volume:6"),
    ],
)
def test_columns_setting_assigns_roles(tmp_path, header, columns):
    table, _ = parse_text(tmp_path, header + CLOSE_FIRST_ROWS, columns=columns)
    assert table.values.T.tolist() == EXPECTED_BARS


@pytest.mark.parametrize(
    "header", ["Aika,Alku,Ylin,Alin,Loppu,Vaihto", "Den,A,Maximum,Minimum,Z,X"]
)
def test_parse_tables_reports_unknown_header_read_by_position(tmp_path, header):
    table, repairs = parse_text(tmp_path, f"{header}\n{OPEN_FIRST_ROWS}")
    assert table.values.T.tolist() == EXPECTED_BARS
    assert "by their order" in repairs[0]


@pytest.mark.parametrize("name", ["tic", "ts_code", "code", "SECID", "Name", "股票代码"])
def test_parse_tables_finds_symbol_column(tmp_path, name):
    rows = append_cells(OPEN_FIRST_ROWS * 2, "AA", "AA", "BB", "BB")
    with pytest.raises(InputError, match="several products: AA, BB"):
        parse_text(tmp_path, f"date,open,high,low,close,volume,{name}\n{rows}")


def test_parse_tables_ignores_changing_company_name(tmp_path):
    rows = append_cells(OPEN_FIRST_ROWS, "Old", "New")
    table, _ = parse_text(tmp_path, f"date,open,high,low,close,volume,name\n{rows}")
    assert table.values.T.tolist() == EXPECTED_BARS


@pytest.mark.parametrize(
    "content",
    [
        "Date,Open,High,Low,Close Price,Volume,Last\n" + append_cells(OPEN_FIRST_ROWS, "10", "12"),
        "Date,Open,High,Low,Close,Up,Down\n2024-01-02,10,12,9,11,60,40\n2024-01-03,11,14,10,13,0,200",
        "2024-01-02,10,12,9,11,10.5,100,3\n2024-01-03,11,14,10,13,0,200,4\n",
    ],
    ids=["close over last", "up plus down", "average price"],
)
def test_parse_tables_selects_close_and_volume(tmp_path, content):
    table, _ = parse_text(tmp_path, content)
    assert table.values.T.tolist() == EXPECTED_BARS


def test_parse_tables_does_not_read_open_as_time_of_day(tmp_path):
    table, _ = parse_text(tmp_path, "20210318,2035,2086,2030,2069,33,70\n" * 2)
    assert table.values[:, 0].tolist() == [2035, 2086, 2030, 2069, 33]


@pytest.mark.parametrize("times", [(34_200_000, 34_260_000, 34_320_000), (34_200, 34_260, 34_320)])
def test_parse_tables_rejects_time_since_midnight(tmp_path, times):
    with pytest.raises(InputError, match="since midnight"):
        parse_text(tmp_path, "".join(f"{time},10,12,9,11,5\n" for time in times))


@pytest.mark.parametrize(
    ("cell", "expected_price"),
    [
        ("110'315", 110 + 31.5 / 32),
        ("110'022", 110 + 2.25 / 32),
        ("99-16+", 99 + 16.5 / 32),
        ("450'2", 450.25),
        ("1'234.50", 1234.5),
        ("110'200", 110_200),
        ("71,500", 71_500),
    ],
)
def test_parse_tables_reads_price_notation(tmp_path, cell, expected_price):
    row = ";".join(["2024년 01월 02일", *[cell] * 4])
    table, _ = parse_text(tmp_path, f"날짜;시가;고가;저가;종가\n{row}\n")
    assert table.values[3, 0] == expected_price


def test_parse_tables_infers_decimal_comma_from_volume(tmp_path):
    content = "Datum;Erster;Hoch;Tief;Schluss;Vol.\n02.01.2024;12.100;12.300;12.000;12.200;1,5M\n"
    table, _ = parse_text(tmp_path, content)
    assert table.values[:, 0].tolist() == [12_100, 12_300, 12_000, 12_200, 1.5e6]


@pytest.mark.parametrize(
    ("names", "cells", "expected_values"),
    [
        ("Adj Close,Dividends,Stock Splits,Capital Gains", "5,0.25,2,0.5", [5, 0.75, 2]),
        ("adjusted_close,dividend_amount,split_coefficient", "5,0.25,2", [5, 0.25, 2]),
        ("adjOpen,adjClose,divCash,splitFactor", "4,5,0.25,2", [5, 0.25, 2]),
        ("Adj. Close,Ex-Dividend,Split Ratio", "5,,3:2", [5, np.nan, 1.5]),
    ],
)
def test_parse_tables_reads_action_columns(tmp_path, names, cells, expected_values):
    content = f"date,open,high,low,close,{names}\n2024-01-02,10,12,9,11,{cells}\n"
    table, _ = parse_text(tmp_path, content)
    values = [table.action_columns[role][0] for role in ("adjusted_close", "dividend", "split")]
    np.testing.assert_array_equal(values, expected_values)


def test_parse_tables_selects_action_columns_of_symbol(tmp_path):
    content = (
        "Price,Close,Close,High,High,Low,Low,Open,Open,Dividends,Dividends\n"
        "Ticker,AA,BRK-B,AA,BRK-B,AA,BRK-B,AA,BRK-B,AA,BRK-B\n"
        "2024-01-02,1,2,1,2,1,2,1,2,0.1,0.2\n"
    )
    table, repairs = parse_text(tmp_path, content, symbol="BRK-B")
    assert table.action_columns["dividend"].tolist() == [0.2]
    assert repairs == []


def test_parse_tables_skips_action_columns_without_adjust_prices(tmp_path):
    content = "date,open,high,low,close,dividend\n2024-01-02,10,12,9,11,1 for 3 in kind\n"
    table, _ = parse_text(tmp_path, content, adjust_prices=False)
    assert table.action_columns == {}


def test_parse_tables_reports_symbol_that_only_labels(tmp_path):
    _, repairs = parse_text(tmp_path, OPEN_FIRST_ROWS, symbol="MSFT")
    assert "no symbol column, so --symbol MSFT" in repairs[0]


def test_has_known_role_rejects_only_unused_names():
    names = ["Close", "Apertura", "Stock Splits AAPL", "publisher_id", "Up", "rsi_14", "feature7"]
    assert [name for name in names if not has_known_role(name)] == ["rsi_14", "feature7"]


@pytest.mark.parametrize(
    "date", ["13 févr. 2024", "13 lut 2024", "February 13, 2024", "2024年2月13日"]
)
def test_parse_tables_reads_localised_date(tmp_path, date):
    table, _ = parse_text(tmp_path, f"date;open;high;low;close\n{date};10;12;9;11\n")
    assert table.times[0] == np.datetime64("2024-02-13", "ns").astype(np.int64)


def test_load_bars_reads_coinbase_candles(tmp_path):
    prices = {"low": "9", "high": "12", "open": "10", "close": "11"}
    candles = [{"start": start, **prices} for start in ("1712192400", "1712188800")]
    path = tmp_path / "candles.json"
    path.write_text(json.dumps({"candles": candles}))
    bars = load_bars(find_source(str(path)), Settings()).bars
    assert bars.times.tolist() == [1_712_188_800 * 10**9, 1_712_192_400 * 10**9]
