"""Detect the delimiter, the first data row and the header of delimited text from a sample."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from engine.data.loading.column_names import count_price_roles
from engine.data.loading.column_selection import MIN_PRICE_ROLES, RequestedNames, is_relevant_name

MAX_SAMPLE_BYTES = 2**20
MAX_SAMPLE_LINES = 200
# In order of precedence. A comma may be a decimal separator, and a space part of a timestamp.
DELIMITERS = "\t;|, "
NUMBER_PATTERN = re.compile(
    r"\s*[-+$€£]?\s*\.?\d[\d.,'\u2019\s]*(e[-+]?\d+)?\s*[$€£]?\s*", re.IGNORECASE
)
MONTH_FIRST_DATE_PATTERN = r"[A-Za-z]{3,9}\.?[-/ ]\d{1,2}[-/, ]+\d{2,4}"
# A price in 32nds such as 110-16+, or one with any currency symbol or an accounting minus.
_FORMATTED_PRICE_PATTERN = re.compile(
    r"\s*(\d+[-'\u2019]\d{2,3}[+¼½¾]?|[^\w\s]{1,2}\s?\d[\d.,]*\)?|\d[\d.,]*\s?[^\w\s])\s*"
)
_TIMESTAMP_PATTERN = re.compile(
    r"\s*([A-Za-z]{3,9},? )?"
    rf"(\d{{1,4}}[-./ 年]\w{{1,9}}[-./ 月]\d{{1,4}}|\d{{8}}|{MONTH_FIRST_DATE_PATTERN})"
    r"([^,;|\t]|,[ \d])*$"  # the time of day, with no delimiter of other cells
)
_TYPICAL_LINE_BYTES = 128
_MIN_BAR_NUMBERS = 4
_MAX_INSPECTED_CELL_LENGTH = 64  # bounds the backtracking of the patterns

Row = list[str]


@dataclass(frozen=True)
class CsvLayout:
    delimiter: str
    data_start: int  # the index of the first data line
    column_count: int
    column_names: list[str] | None
    is_tentative: bool  # see RawTable.is_tentative
    ticker: str | None  # from the header of a yfinance download of one symbol


def detect_layout(
    content: bytes, delimiters: str, requested_names: RequestedNames
) -> CsvLayout | None:
    """Return the layout of the UTF-8 `content`, or None if it does not start with a table."""
    lines = _read_sample_lines(content)
    for iterate_data_rows in (_iterate_bar_rows, _iterate_timestamped_rows):
        row_counts = {}
        for delimiter in delimiters:
            rows = (split_line(line, delimiter) for line in lines[-20:] if delimiter in line)
            row_counts[delimiter] = len(list(iterate_data_rows(rows)))
        max_row_count = max(row_counts.values())
        for delimiter in delimiters:
            if 2 * row_counts[delimiter] < max_row_count:
                continue
            rows = (split_line(line, delimiter) for line in lines)
            row_index = next(iterate_data_rows(rows), None)
            if row_index is not None:
                first_rows = [split_line(line, delimiter) for line in lines[: row_index + 1]]
                return _build_layout(first_rows, row_index, delimiter, requested_names)
    return None


def split_line(line: str, delimiter: str) -> Row:
    """Return the cells of `line`, or none if a cell exceeds the csv module's length limit."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def read_first_lines(content: bytes, line_count: int) -> list[bytes]:
    """Return up to `line_count` lines, with their line ends, from the first MAX_SAMPLE_BYTES."""
    for byte_count in (_TYPICAL_LINE_BYTES * line_count, MAX_SAMPLE_BYTES):
        lines = content[:byte_count].splitlines(keepends=True)
        if len(content) > byte_count:
            lines = lines[:-1]  # the last line may be truncated
        if len(lines) >= line_count:
            break
    return lines[:line_count]


def _read_sample_lines(content: bytes) -> list[str]:
    lines = read_first_lines(content, MAX_SAMPLE_LINES)
    return _join_quoted_lines([line.decode().rstrip("\r\n") for line in lines])


def _join_quoted_lines(lines: list[str]) -> list[str]:
    """Join the lines of a cell with line breaks. Empty lines preserve the later indices."""
    if '"' not in "".join(lines):
        return lines
    joined_lines = list(lines)
    unbalanced_indices = [index for index, line in enumerate(lines) if line.count('"') % 2]
    for start, end in zip(unbalanced_indices[::2], unbalanced_indices[1::2], strict=False):
        if re.search(r'(^|[,;|\t])"[^"]*$', lines[start]):
            joined_lines[start] = " ".join(lines[start : end + 1])
            joined_lines[start + 1 : end + 1] = [""] * (end - start)
    return joined_lines


def _is_number(cell: str) -> bool:
    if len(cell) > _MAX_INSPECTED_CELL_LENGTH or "\t" in cell.strip() or cell.endswith(","):
        return False
    return bool(NUMBER_PATTERN.fullmatch(cell) or _FORMATTED_PRICE_PATTERN.fullmatch(cell))


def _has_bar_numbers(row: Row) -> bool:
    if len(row) < _MIN_BAR_NUMBERS:
        return False
    # The first cells are usually a timestamp, which takes the patterns longest to reject.
    numbers = islice(filter(_is_number, reversed(row)), _MIN_BAR_NUMBERS)
    return len(list(numbers)) == _MIN_BAR_NUMBERS


def _iterate_bar_rows(rows: Iterable[Row]) -> Iterator[int]:
    return (index for index, row in enumerate(rows) if _has_bar_numbers(row))


def _iterate_timestamped_rows(rows: Iterable[Row]) -> Iterator[int]:
    """Yield the rows of the most common width and timestamp column, such as trades or quotes."""
    shapes_by_row_index = {}
    for row_index, row in enumerate(rows):
        timestamp_index = _find_timestamp_cell(row)
        if timestamp_index is not None and len(row) > 1:
            shapes_by_row_index[row_index] = (len(row), timestamp_index)
    shape_counts = Counter(shapes_by_row_index.values())
    common_shape = max(reversed(shape_counts), key=shape_counts.__getitem__, default=None)
    return (index for index, shape in shapes_by_row_index.items() if shape == common_shape)


def _find_timestamp_cell(row: Row) -> int | None:
    return next((index for index, cell in enumerate(row) if _TIMESTAMP_PATTERN.match(cell)), None)


def _build_layout(
    rows: list[Row], data_row_index: int, delimiter: str, requested_names: RequestedNames
) -> CsvLayout:
    data_row = rows[data_row_index]
    # Preceding rows with empty cells are data rows too, and must not be skipped as titles.
    data_start = data_row_index
    for row_index in reversed(range(data_row_index)):
        if _has_same_row_format(rows[row_index], data_row):
            data_start = row_index
        elif any(rows[row_index]):
            break
    column_names = _find_header(rows[:data_start], data_row, delimiter, requested_names)
    has_price_names = count_price_roles(column_names or []) >= MIN_PRICE_ROLES
    is_tentative = not (has_price_names or _has_bar_numbers(data_row))
    ticker = _find_ticker(rows[:data_start])
    return CsvLayout(delimiter, data_start, len(data_row), column_names, is_tentative, ticker)


def _find_ticker(leading_rows: list[Row]) -> str | None:
    """Return AAPL if a row is Ticker, AAPL, AAPL, …"""
    for row in leading_rows:
        if row[:1] == ["Ticker"] and len(row) > _MIN_BAR_NUMBERS and len(set(row[1:])) == 1:
            return row[1] or None
    return None


def _has_same_row_format(row: Row, data_row: Row) -> bool:
    """Return whether `row` has the width and timestamp format of `data_row` and is no header."""
    if len(row) != len(data_row):
        return False
    timestamp_index = _find_timestamp_cell(data_row[:2])
    if timestamp_index is None:
        timestamp_index = next(i for i, cell in enumerate(data_row) if re.search(r"\d", cell))
    if _mask_alphanumerics(row[timestamp_index]) != _mask_alphanumerics(data_row[timestamp_index]):
        return False
    return count_price_roles(row) == 0


def _mask_alphanumerics(cell: str) -> str:
    """Replace each run of letters with "a" and each run of digits with "0"."""
    masked_letters = re.sub(r"[A-Za-z]+", "a", cell)
    return re.sub(r"\d+", "0", masked_letters)


def _find_header(
    leading_rows: list[Row], data_row: Row, delimiter: str, requested_names: RequestedNames
) -> list[str] | None:
    """Return the names of the columns. A second row disambiguates duplicate names."""
    header = max(leading_rows, key=count_price_roles, default=[])
    if count_price_roles(header) >= MIN_PRICE_ROLES:
        # Of two orders of the same names, the later one describes the data.
        header = next(row for row in reversed(leading_rows) if sorted(row) == sorted(header))
    else:
        header = _find_unrecognised_header(leading_rows, data_row, delimiter, requested_names)
    if not header:
        return None
    nonempty_names = [name for name in header if name]
    has_duplicates = len(set(nonempty_names)) < len(nonempty_names)
    if has_duplicates:
        header = _append_subheader(header, leading_rows)
    column_names = [name.strip() for name in header[: len(data_row)]]
    padding = [""] * (len(data_row) - len(column_names))
    return column_names + padding


def _append_subheader(header: Row, leading_rows: list[Row]) -> Row:
    """Join `header` with the first other row that extends to its last name, if there is one."""
    last_index = max(index for index, name in enumerate(header) if name)
    for row in leading_rows:
        if row != header and len(row) == len(header) and row[last_index]:
            pairs = zip(header, row, strict=True)
            return [f"{name.strip()} {suffix.strip()}" for name, suffix in pairs]
    return header


def _find_unrecognised_header(
    leading_rows: list[Row], data_row: Row, delimiter: str, requested_names: RequestedNames
) -> Row:
    """Return the row that has a name for most cells of `data_row`, or [] if all are titles."""
    value_count = sum(map(bool, data_row))
    best_header: Row = []
    # Any title of several words looks like a header if spaces delimit the cells.
    best_relevant_count = 2 if delimiter == " " else 0
    for row in leading_rows:
        names = [cell.strip() for cell in row if cell.strip() and not _is_number(cell)]
        relevant_count = sum(is_relevant_name(name, requested_names) for name in names)
        has_data_width = abs(len(row) - len(data_row)) <= 1 and 2 * len(names) > value_count
        is_header = (has_data_width or relevant_count >= 3) and _find_timestamp_cell(row) is None
        if is_header and relevant_count >= best_relevant_count:
            best_header = row
            best_relevant_count = relevant_count
    return best_header
