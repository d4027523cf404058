"""Tests of the tables that the readers produce: encodings, layouts, sections and paths."""

import io
import json
import tarfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.loading import raw_table
from engine.data.loading.csv_reader import read_delimited_text
from engine.data.loading.source_reader import read_tables
from engine.data_source import find_source
from engine.errors import InputError
from engine.settings import Settings

HEADER = "Date,Open,High,Low,Close\n"
ROWS = "2024-01-02,10,12,9,11\n2024-01-03,11,13,10,12\n"


def read_path(path, repairs=None, **overrides):
    repairs = [] if repairs is None else repairs
    return read_tables(find_source(str(path)), path.name, Settings(**overrides), repairs)


@pytest.fixture
def read_content(tmp_path):
    """Return a function that writes `content` to `file_name` and returns its only table."""

    def write_and_read(content, file_name="bars.csv", **overrides):
        path = tmp_path / file_name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        (table,) = read_path(path, **overrides)
        return table

    return write_and_read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("currency", ["€", "£"])
def test_read_tables_decodes_currency_symbols(read_content, encoding, currency):
    row = "2024-01-02,$10.02,$11.00,$9.50,$10.50\n".replace("$", currency)
    table = read_content((HEADER + row * 20).encode(encoding))
    assert table.get_first_row()[1] == f"{currency}10.02"


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1252", "Data,Último,Abertura,Máxima,Mínima"),
        ("gbk", "日期,开盘,最高,最低,收盘"),
        ("cp1252", "Datum,Eröffnung,Hoch,Tief,Schluss"),
        ("cp1252", "Date,Ouverture,Haut,Bas,Clôture"),
    ],
)
def test_read_tables_decodes_legacy_header(read_content, encoding, header):
    table = read_content(f"{header}\n{ROWS * 200}".encode(encoding))
    assert table.column_names == header.split(",")


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1251", "Дата,Открытие,Максимум,Минимум,Закрытие"),
        ("shift_jis", "日付,始値,高値,安値,終値"),
        ("cp949", "날짜,시가,고가,저가,종가"),
    ],
)
def test_read_tables_reads_rows_in_unsupported_code_page(read_content, encoding, header):
    table = read_content(f"{header}\n{ROWS * 200}".encode(encoding))
    assert table.get_first_row() == ["2024-01-02", "10", "12", "9", "11"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_read_tables_decodes_footer_in_later_block(read_content, monkeypatch, encoding):
    monkeypatch.setattr(raw_table, "BLOCK_BYTES", 256)
    table = read_content(f"{HEADER}{ROWS * 20}© Société Générale\n".encode(encoding))
    assert len(table) == 40


# test ID: (file content, expected column names, expected first row)
LAYOUTS = {
    "pipe in symbol": (
        "A|1,2024-01-02,1,2,3,4\n" * 2,
        None,
        ["A|1", "2024-01-02", "1", "2", "3", "4"],
    ),
    "unknown header": (
        "Title\nPvm,Avaus,Ylin,Alin,Loppu\n" + ROWS,
        ["Pvm", "Avaus", "Ylin", "Alin", "Loppu"],
        ["2024-01-02", "10", "12", "9", "11"],
    ),
    "title without header": (
        "Last prices,daily,,,\n" + ROWS,
        None,
        ["2024-01-02", "10", "12", "9", "11"],
    ),
    "trades": ("1315922016,5.8,1\n1315922024,5.9,3\n", None, ["1315922016", "5.8", "1"]),
    "quotes": (
        "From;2024-01-02\ntime;bid;ask\n" + "2024-01-02 10:00:00;1,1;1,2\n" * 2,
        ["time", "bid", "ask"],
        ["2024-01-02 10:00:00", "1,1", "1,2"],
    ),
    "leading null rows": (
        HEADER + "2024-01-01,null,null,null,null\n" * 300 + ROWS,
        HEADER.strip().split(","),
        ["2024-01-01", "null", "null", "null", "null"],
    ),
    "line breaks in cells": (
        'Date,Symbol,"Open\nprice",High,Low,Close\n2024-01-02,"A\nB",10,12,9,11\n',
        ["Date", "Symbol", "Open price", "High", "Low", "Close"],
        ["2024-01-02", "A\nB", "10", "12", "9", "11"],
    ),
    "32nds": (
        "2024-01-02,110-16,110-16+,110'315,110-165\n",
        None,
        ["2024-01-02", "110-16", "110-16+", "110'315", "110-165"],
    ),
}


@pytest.mark.parametrize("layout_name", LAYOUTS)
def test_read_tables_finds_header_and_first_row(read_content, layout_name):
    content, expected_names, expected_row = LAYOUTS[layout_name]
    table = read_content(content)
    assert table.column_names == expected_names
    assert table.get_first_row() == expected_row


@settings(max_examples=40, derandomize=True)
@given(
    orders=st.lists(st.permutations(["Open", "High", "Low", "Close"]), min_size=1, max_size=4),
    has_volumes=st.lists(st.booleans(), min_size=4, max_size=4),
    block_length=st.integers(80, 300),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_read_delimited_text_reads_each_section_by_its_header(
    orders, has_volumes, block_length, line_ending
):
    cells_by_name = {"Date": "2024-01-02", "Open": "10", "High": "12", "Low": "9", "Close": "11"}
    lines = []
    expected_row_numbers = []
    for order, has_volume in zip(orders, has_volumes, strict=False):
        names = ["Date", *order, "Volume"] if has_volume else ["Date", *order]
        row = ",".join(cells_by_name.get(name, "100") for name in names)
        expected_row_numbers.extend([len(lines) + 2, len(lines) + 3])
        lines.extend([",".join(names), row, row, ""])
    content = line_ending.join(lines).encode()
    offsets = range(0, len(content), block_length)
    blocks = [content[offset : offset + block_length] for offset in offsets]
    opens = []
    row_numbers = []
    for table in read_delimited_text("bars.csv", blocks, frozenset()):
        opens.extend(table.columns[table.column_names.index("Open")].to_pylist())
        row_numbers.extend(table.row_locations)
    assert opens == ["10"] * 2 * len(orders)
    assert row_numbers == expected_row_numbers


def test_read_tables_reports_row_number_in_later_block(read_content, monkeypatch):
    monkeypatch.setattr(raw_table, "BLOCK_BYTES", 256)
    with pytest.raises(InputError, match="row 42: 2 values, expected 5"):
        read_content(HEADER + ROWS * 20 + "2024-01-04,7\n")


TRADES = pd.DataFrame({"time": [1315922016, 1315922024], "price": [5.8, 5.9]})


@pytest.mark.parametrize("orient", ["records", "split", "values", "index", "columns"])
def test_read_tables_finds_trades_in_json(read_content, orient):
    frame = TRADES.set_index("time") if orient in ("index", "columns") else TRADES
    table = read_content(frame.to_json(orient=orient), "trades.json")
    assert table.get_first_row()[-2:] == ["1315922016", "5.8"]


def test_read_tables_reports_json_index_of_wrong_length(read_content):
    document = {"columns": list("ohlcv"), "index": [1], "data": [[1, 2, 3, 4, 5]] * 2}
    with pytest.raises(InputError, match='"index" has 1 labels, expected 2'):
        read_content(json.dumps(document), "bars.json")


@pytest.mark.parametrize("price_content", [HEADER + ROWS, TRADES.to_csv(index=False)])
def test_read_tables_skips_metadata_beside_prices(tmp_path, price_content):
    (tmp_path / "prices.csv").write_text(price_content)
    (tmp_path / "condition.json").write_text('[{"date": "2024-01-02", "condition": "available"}]')
    (tmp_path / "symbology.csv").write_text("raw_symbol,instrument_id,date\nESH4,17,2024-01-02\n")
    repairs = []
    read_path(tmp_path, repairs)
    assert repairs == ["Found no bars in condition.json, symbology.csv."]


@pytest.mark.parametrize(("suffix", "mode"), [("tgz", "gz"), ("tbz2", "bz2"), ("txz", "xz")])
def test_read_tables_opens_tar_with_short_suffix(tmp_path, suffix, mode):
    content = (HEADER + ROWS).encode()
    member = tarfile.TarInfo("bars.csv")
    member.size = len(content)
    with tarfile.open(tmp_path / f"bars.{suffix}", f"w:{mode}") as archive:
        archive.addfile(member, io.BytesIO(content))
    assert len(read_path(tmp_path)[0]) == 2


@pytest.mark.parametrize(
    "pattern", ["", "*.csv", "ES [1] a.csv", "ES [1]*.csv", "*[ab].csv", "../*/*.csv"]
)
def test_find_source_treats_existing_brackets_as_literal(tmp_path, pattern):
    directory = tmp_path / "data [2024]"
    directory.mkdir()
    (directory / "ES [1] a.csv").touch()
    source = find_source(f"{directory}/{pattern}")
    assert [path.name for path in source.files] == ["ES [1] a.csv"]


def test_read_tables_reports_irregular_trades_and_skips_them_beside_bars(tmp_path):
    (tmp_path / "notes.txt").write_text("2024-01-02,5.8\n2024-01-03,5.9\n2024-01-04\n")
    with pytest.raises(InputError, match="row 3: 1 values, expected 2"):
        read_path(tmp_path)
    (tmp_path / "bars.csv").write_text(HEADER + ROWS)
    assert read_path(tmp_path)[0].file_names == ["bars.csv"]


def test_read_tables_takes_no_json_records_as_header(read_content):
    record = {"start": 1712192400, "low": 9, "high": 12, "open": 10, "close": 11}
    table = read_content(json.dumps({"candles": [record] * 5}), "bars.json")
    assert table.column_names == list(record)
