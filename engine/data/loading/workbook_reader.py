"""Iterate over the rows of each sheet of a workbook."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import IO
from xml.parsers import expat

import python_calamine

from engine.data.loading.byte_streams import iterate_blocks
from engine.data.loading.csv_layout import MAX_SAMPLE_LINES
from engine.data.loading.raw_table import check_size_limit
from engine.errors import InputError

Rows = Iterator[Sequence[object]]
# Calamine allocates 32 bytes for each cell of the rectangle around a sheet's values.
_MAX_EMPTY_CELLS = 2_000_000
_MAX_AREA_PER_CELL = 4
_CELL_REFERENCE_PATTERN = re.compile(rb"""\sr=["']([A-Za-z]{1,3})(\d+)["']""")


def iterate_sheets(file_name: str, stream: IO[bytes]) -> Iterator[tuple[str, Rows]]:
    """Yield the label and the rows of each sheet, starting at row 1."""
    iterate_named_sheets = _iterate_dense_sheets
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            check_size_limit(sum(member.file_size for member in archive.infolist()), file_name)
            if "content.xml" in archive.namelist():
                _check_ods_density(file_name, archive)
            elif _has_sparse_xlsx_sheet(file_name, archive):
                iterate_named_sheets = _iterate_sparse_sheets
    stream.seek(0)
    for sheet_name, sheet_count, rows in iterate_named_sheets(stream):
        label = f"{file_name} ({sheet_name})" if sheet_count > 1 else file_name
        yield label, map(_convert_integral_floats, rows)


def _convert_integral_floats(row: Sequence[object]) -> list[object]:
    """Convert each float without a fractional part to int: 20240131.0 becomes 20240131."""
    return [int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell for cell in row]


def _iterate_dense_sheets(stream: IO[bytes]) -> Iterator[tuple[str, int, Rows]]:
    workbook = python_calamine.load_workbook(stream)
    for sheet_name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
        # iter_rows includes the empty leading rows, and omits the empty leading columns.
        rows = sheet.iter_rows() if sheet.start else iter(())
        yield sheet_name, len(workbook.sheet_names), rows


def _iterate_sparse_sheets(stream: IO[bytes]) -> Iterator[tuple[str, int, Rows]]:
    """Stream the rows with openpyxl, which is slower than calamine and allocates no rectangle."""
    import openpyxl  # slow to import, and seldom needed

    with warnings.catch_warnings(action="ignore"):  # about unsupported styles and extensions
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()
            rows = _resize_rows(sheet.iter_rows(values_only=True))
            yield sheet.title, len(workbook.worksheets), rows


def _resize_rows(rows: Rows) -> Rows:
    """Pad or cut `rows` to the columns that have several values in the first rows."""
    sample_rows = list(islice(rows, MAX_SAMPLE_LINES))
    value_counts = Counter(
        index for row in sample_rows for index, cell in enumerate(row) if cell is not None
    )
    table_indices = [index for index, count in value_counts.items() if count > 1]
    if not table_indices:
        return
    # An adjacent column may be named in the header and have its first value in a later row.
    end_index = max(table_indices) + 1
    while value_counts[end_index]:
        end_index += 1
    for row in chain(sample_rows, rows):
        cells = list(row[:end_index])
        padding = [None] * (end_index - len(cells)) if cells else []
        yield (cells + padding)[min(table_indices) :]


def _is_sparse(row_count: int, column_count: int, cell_count: int) -> bool:
    return row_count * column_count > _MAX_EMPTY_CELLS + _MAX_AREA_PER_CELL * cell_count


def _has_sparse_xlsx_sheet(file_name: str, archive: zipfile.ZipFile) -> bool:
    for member_name in archive.namelist():
        if not re.search(r"(?i)sheet[^/]*\.xml$|sheets/[^/]+\.xml$", member_name):
            continue
        row_count = 0
        cell_count = 0
        column_count = 0
        overlap = b""  # a reference may span two blocks
        for block in iterate_blocks(file_name, partial(archive.open, member_name)):
            references = _CELL_REFERENCE_PATTERN.findall(overlap + block)
            overlap = block[-32:]
            if references:
                column_labels, row_numbers = zip(*references, strict=True)
                column_count = max(column_count, *map(_parse_column_label, set(column_labels)))
                row_count = max(row_count, *map(int, set(row_numbers)))
                cell_count += len(references)
        if _is_sparse(row_count, column_count, cell_count):
            return True
    return False


def _parse_column_label(label: bytes) -> int:
    """Convert A to 1 and AA to 27."""
    column_number = 0
    for letter in label.upper():
        column_number = 26 * column_number + letter - ord("A") + 1
    return column_number


def _check_ods_density(file_name: str, archive: zipfile.ZipFile) -> None:
    """Raise InputError for a sheet with a far-off cell, because no ODS reader streams rows."""
    row_number = 0
    column_number = 0
    max_column_number = 0
    cell_count = 0

    def handle_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row_number, column_number, max_column_number, cell_count
        if tag == "table:table":
            row_number = 0
            max_column_number = 0
        elif tag == "table:table-row":
            row_number += int(attributes.get("table:number-rows-repeated", 1))
            column_number = 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column_number += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" not in attributes:
                return
            cell_count += 1
            max_column_number = max(max_column_number, column_number)
            if _is_sparse(row_number, max_column_number, cell_count):
                raise InputError(
                    f"{file_name} has a sheet of {row_number:,} rows and {max_column_number:,} "
                    f"columns with only {cell_count:,} values. Save the bars as xlsx or CSV."
                )

    parser = expat.ParserCreate()
    parser.StartElementHandler = handle_element
    with archive.open("content.xml") as content:
        parser.ParseFile(content)
