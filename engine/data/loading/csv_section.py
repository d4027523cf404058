"""Parse the lines under one header of a delimited file, one block at a time."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from engine.array_types import IntArray
from engine.data.loading.column_names import count_price_roles
from engine.data.loading.column_selection import (
    MIN_PRICE_ROLES,
    RequestedNames,
    select_column_indices,
)
from engine.data.loading.csv_layout import (
    MONTH_FIRST_DATE_PATTERN,
    CsvLayout,
    split_line,
)
from engine.data.loading.raw_table import RawTable, TentativeTableError, fill_unread_columns
from engine.errors import InputError

_NUMERIC_CELL_PATTERN = rf"^[^\pL\d_]*\d[^a-z]*$|^(\w+,? )?{MONTH_FIRST_DATE_PATTERN}\b[^a-z]*$"
_SUMMARY_LABEL_PATTERN = re.compile(r"(?i)(grand )?(totals?|sum|average):?")
_TIMESTAMP_FRAGMENT_PATTERN = r"\d[-./:]\d|\d{8}"
_MIN_PARSED_BLOCK_BYTES = 2**20
_BLOCK_BYTES_PER_COLUMN = 2**12
_MAX_EXCESS_COMMENT_ROWS = 100_000


class CsvSection:
    """Accumulates the selected columns, as strings, of the data rows that share a layout."""

    def __init__(self, file_name: str, layout: CsvLayout, requested_names: RequestedNames) -> None:
        self.file_name = file_name
        self.layout = layout
        column_names = layout.column_names or [""] * layout.column_count
        self._column_indices = select_column_indices(column_names, requested_names)
        self._cell_blocks: list[pa.Table] = []
        self._row_number_blocks: list[IntArray] = []
        self.data_row_count = 0
        self._comment_row_count = 0

    def append_lines(self, content: bytes, first_row_number: int) -> tuple[int, bytes]:
        """Parse `content` up to a different header. Return the line count and the remainder."""
        if not content:
            return 0, b""
        with suppress(pa.ArrowInvalid):
            cells = self._parse_cells(content)
            if _compute_data_row_mask(cells).all():
                self._append_cells(
                    cells, np.arange(first_row_number, first_row_number + len(cells))
                )
                return len(cells), b""
        header_offset = self._find_different_header(content)
        line_count = 0
        if header_offset:
            line_count = self._append_irregular_lines(content[:header_offset], first_row_number)
        return line_count, content[header_offset:]

    def build_table(self) -> RawTable:
        """Return the accumulated rows, without a final total."""
        cells = pa.concat_tables(self._cell_blocks)
        row_numbers = np.concatenate(self._row_number_blocks)
        first_column = cells.column(0)
        starts_with_timestamp = len(cells) and re.search(r"\d", first_column[0].as_py())
        if starts_with_timestamp and _SUMMARY_LABEL_PATTERN.fullmatch(first_column[-1].as_py()):
            cells = cells[:-1]
            row_numbers = row_numbers[:-1]
        columns_by_index = dict(zip(self._column_indices, cells.columns, strict=True))
        columns = fill_unread_columns(columns_by_index, self.layout.column_count)
        # The ticker labels the whole file, as the directory of a Hive partition does.
        path_parts = (f"ticker={self.layout.ticker}",) if self.layout.ticker else ()
        return RawTable(
            [self.file_name],
            self.layout.column_names,
            columns,
            row_numbers,
            is_tentative=self.layout.is_tentative,
            file_paths=[path_parts],
        )

    def _append_cells(self, cells: pa.Table, row_numbers: IntArray) -> None:
        self._cell_blocks.append(cells)
        self._row_number_blocks.append(row_numbers)
        self.data_row_count += len(cells)

    def _parse_cells(
        self, content: bytes, invalid_rows: list[pyarrow.csv.InvalidRow] | None = None
    ) -> pa.Table:
        """Parse `content`. If `invalid_rows` is given, collect the rows of another width in it."""
        delimiter = self.layout.delimiter

        def handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
            assert invalid_rows is not None
            invalid_rows.append(row)
            self._comment_row_count += 1
            is_over_limit = self._comment_row_count > self.data_row_count + _MAX_EXCESS_COMMENT_ROWS
            return "skip" if _is_comment_row(row.text, delimiter) and not is_over_limit else "error"

        field_names = [str(index) for index in range(self.layout.column_count)]
        selected_names = [field_names[index] for index in self._column_indices]
        # Arrow reports the number of an invalid row only when it parses on one thread.
        use_threads = invalid_rows is None
        # Each block is a chunk of every column, so a wide table needs larger blocks.
        block_size = max(_MIN_PARSED_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(field_names))
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=field_names, use_threads=use_threads, block_size=block_size
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if b'"' in content else False,  # parsing is faster without one
                ignore_empty_lines=False,
                invalid_row_handler=None if use_threads else handle_invalid_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(selected_names, pa.string()),
                include_columns=selected_names,
                check_utf8=False,
            ),
        )
        for index, column in enumerate(cells.columns):
            if any(map(_may_have_outer_whitespace, column.chunks)):
                trimmed_column = pc.utf8_trim_whitespace(column)
                cells = cells.set_column(index, selected_names[index], trimmed_column)
        return cells

    def _append_irregular_lines(self, content: bytes, first_row_number: int) -> int:
        """Append the data rows, without blank rows, notes and headers. Return the line count."""
        invalid_rows: list[pyarrow.csv.InvalidRow] = []
        try:
            cells = self._parse_cells(content, invalid_rows)
        except pa.ArrowInvalid:
            if not invalid_rows:
                raise
            row = invalid_rows[-1]
            error = InputError(
                f"{self.file_name}, row {first_row_number + row.number - 1:,}: "
                f"{row.actual_columns} values, expected {row.expected_columns} as in the first "
                f"bar: {row.text[:80]}. Fix or remove that row."
            )
            if self.layout.is_tentative:
                raise TentativeTableError(self.file_name, error) from None
            raise error from None
        line_count = len(cells) + len(invalid_rows)
        line_indices = np.delete(np.arange(line_count), [row.number - 1 for row in invalid_rows])
        is_data_row = _compute_data_row_mask(cells)
        row_numbers = line_indices[is_data_row] + first_row_number
        self._append_cells(cells.filter(is_data_row), row_numbers)
        return line_count

    def _find_different_header(self, content: bytes) -> int:
        """Return the offset of the first header that is not this section's, or `len(content)`."""
        delimiter = self.layout.delimiter
        current_names = list(filter(None, self.layout.column_names or []))
        lines = content.splitlines(keepends=True)
        line_array = pa.array(lines, pa.string())
        is_candidate = pc.and_not(
            pc.match_substring_regex(line_array, rf"\pL.*\x{{{ord(delimiter):x}}}.*\pL"),
            pc.match_substring_regex(line_array, _TIMESTAMP_FRAGMENT_PATTERN),
        )
        for line in pc.unique(line_array.filter(is_candidate)).to_pylist():
            names = [cell.strip() for cell in split_line(line, delimiter)]
            if _join_names(names) == _join_names(self.layout.column_names or []):
                continue
            is_permutation = sorted(filter(None, names)) == sorted(current_names)
            if is_permutation or count_price_roles(names) >= MIN_PRICE_ROLES:
                return sum(map(len, lines[: lines.index(line.encode())]))
        return len(content)


def _join_names(column_names: list[str]) -> str:
    """Return a key of `column_names` that ignores trailing empty names."""
    return "\n".join(column_names).rstrip("\n")


def _compute_data_row_mask(cells: pa.Table) -> NDArray[np.bool_]:
    """Return false for blank rows, notes and headers: rows without a number or a date."""
    chunk_masks = [_starts_with_digit(chunk) for chunk in cells.column(0).chunks]
    is_data_row = np.concatenate(chunk_masks or [np.zeros(0, bool)])
    for column in cells.columns:
        if is_data_row.all():
            break
        is_data_row |= pc.match_substring_regex(column, _NUMERIC_CELL_PATTERN).to_numpy()
    return is_data_row


def _get_string_buffers(cells: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.int8]]:
    """Return the offsets and the bytes of unsliced `cells`. Non-ASCII bytes are negative."""
    _, offset_buffer, data_buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(cells) + 1)
    return offsets, np.frombuffer(data_buffer or b"0", np.int8)


def _starts_with_digit(cells: pa.StringArray) -> NDArray[np.bool_]:
    offsets, data_bytes = _get_string_buffers(cells)
    first_bytes = data_bytes.take(offsets[:-1], mode="clip")
    return (first_bytes >= ord("0")) & (first_bytes <= ord("9")) & (offsets[1:] > offsets[:-1])


def _may_have_outer_whitespace(cells: pa.StringArray) -> bool:
    """Return whether a cell starts or ends with a space, a control or a non-ASCII character."""
    offsets, data_bytes = _get_string_buffers(cells)
    if data_bytes.min() > ord(" "):
        return False
    outer_indices = (offsets[:-1], offsets[1:] - 1)
    return any(
        (data_bytes.take(indices, mode="clip") <= ord(" ")).any() for indices in outer_indices
    )


def _is_comment_row(line: str, delimiter: str) -> bool:
    """Return whether a `line` with the wrong column count is blank, a comment or a footer."""
    if line.lstrip().startswith("#"):
        return True
    return not any(re.match(r"\W*\d", cell) for cell in line.split(delimiter))
