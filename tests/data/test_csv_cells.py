"""Tests of quoted and padded cells, and of rows without values, in a later block of a file."""

import pytest

from engine.data.loading.csv_reader import read_delimited_text

HEADER = b"date,open,high,low,close\n"
ROW = b"2024-01-02,10,12,9,11\n"


@pytest.mark.parametrize("cell", [" 11", "11 ", "11\u00a0", '"11"', '" 11"'])
def test_read_delimited_text_strips_cell_in_later_block(cell):
    blocks = [HEADER + ROW, f"2024-01-03,10,12,9,{cell}\n".encode()]
    (table,) = read_delimited_text("bars.csv", blocks, frozenset())
    assert table.columns[4].to_pylist() == ["11", "11"]


@pytest.mark.parametrize("blocks", [[b",,,,\n" + ROW], [b",,,,\n", ROW], [b"# note\n", ROW]])
def test_read_delimited_text_skips_row_without_values(blocks):
    (table,) = read_delimited_text("bars.csv", [HEADER + ROW, *blocks], frozenset())
    assert table.row_locations.tolist() == [2, 4]
