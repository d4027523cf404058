"""Tests that memory use follows the bars that are kept, and that refusals come early."""

import gzip
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from engine.data.loading import byte_streams, csv_reader, csv_section, raw_table
from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.errors import InputError
from engine.settings import Settings
from tests.data.test_table_readers import HEADER, ROWS, read_path

FRAME = pd.DataFrame({"date": ["2024-01-02", "2024-01-03"], "open": 10, "high": 12, "low": 9})
FRAME["close"] = 11


@pytest.mark.parametrize("file_format", ["csv", "parquet", "feather"])
def test_read_tables_reads_only_relevant_columns(tmp_path, file_format):
    path = tmp_path / f"bars.{file_format}"
    frame = FRAME.assign(**{f"feature_{index}": 1.5 for index in range(30)})
    options = {"index": False} if file_format == "csv" else {}
    getattr(frame, f"to_{file_format}")(path, **options)
    (table,) = read_path(path, extra_features=("Feature_7",), columns="volume:feature_9")
    columns_by_name = dict(zip(table.column_names, table.columns, strict=True))
    read_names = [name for name, column in columns_by_name.items() if column.type != pa.null()]
    assert read_names == [*FRAME, "feature_7", "feature_9"]
    assert table.column_names == list(frame)


@pytest.mark.parametrize("far_cell", ["CV30000", "XFD200"])
def test_load_bars_ignores_far_off_workbook_cell(tmp_path, far_cell):
    workbook = openpyxl.Workbook()
    for row in [list(FRAME), *FRAME.to_numpy().tolist()]:
        workbook.active.append(row)
    workbook.active[far_cell] = 5
    workbook.save(tmp_path / "bars.xlsx")
    bars = load_bars(find_source(str(tmp_path)), Settings()).bars
    assert bars.close.tolist() == [11, 11]


def test_read_tables_keeps_workbook_row_numbers(tmp_path):
    FRAME.to_excel(tmp_path / "bars.xlsx", startrow=3, startcol=2, index=False)
    assert read_path(tmp_path)[0].row_locations.tolist() == [5, 6]


def test_read_tables_refuses_far_off_ods_cell(tmp_path):
    with zipfile.ZipFile(tmp_path / "bars.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            '<table:table><table:table-row table:number-rows-repeated="99999"/><table:table-row>'
            '<table:table-cell table:number-columns-repeated="99"/>'
            '<table:table-cell office:value-type="float"/></table:table-row></table:table>',
        )
    with pytest.raises(InputError, match="100,000 rows and 100 columns"):
        read_path(tmp_path)


# file name: (start of the content, repeated content, expected error pattern)
OVERSIZED_CONTENTS = {
    "junk.csv.gz": ("", "no bars here\n", "holds no bars"),
    "zeros.csv.gz": ("", "\0", "is not text"),
    "endless_line.csv.gz": (HEADER + ROWS, "1,", "has a line of over"),
    "notes.csv.gz": (HEADER + ROWS, "no bars here\n", "row 1,00.: 1 values"),
    "rows.csv.gz": (HEADER, ROWS, "exceeds the limit of 400,000 bars"),
    "blank.csv.gz": (HEADER + ROWS, ",,,,\n", "rows without values and only 2 bars"),
    "junk.json.gz": ("", "junk", "not valid JSON"),
}


@pytest.mark.parametrize("file_name", OVERSIZED_CONTENTS)
def test_read_tables_refuses_compressed_content_early(tmp_path, monkeypatch, file_name):
    monkeypatch.setattr(raw_table, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(raw_table, "MAX_BAR_COUNT", 400_000)
    monkeypatch.setattr(byte_streams, "MAX_UNCHECKED_BYTES", 2**18)
    monkeypatch.setattr(csv_section, "_MAX_EXCESS_COMMENT_ROWS", 1000)
    monkeypatch.setattr(csv_reader, "_MAX_EXCESS_SKIPPED_LINES", 1000)
    start, repeated_text, expected_pattern = OVERSIZED_CONTENTS[file_name]
    compressed_mebibyte = gzip.compress(repeated_text.encode() * (2**20 // len(repeated_text)))
    (tmp_path / file_name).write_bytes(gzip.compress(start.encode()) + compressed_mebibyte * 64)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=expected_pattern):
            read_path(tmp_path / file_name)
        peak_byte_count = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_byte_count < 8 * 2**20
