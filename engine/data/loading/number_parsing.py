"""Parse vendor and spreadsheet number formats. One decimal separator applies to a whole file."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from engine.array_types import FloatArray
from engine.data.loading.column_casting import cast_column
from engine.data.loading.column_mapping import get_column_label
from engine.data.loading.fractional_prices import parse_fractional_prices
from engine.data.loading.raw_table import RawTable

INVALID_CELL_ADVICE = "Correct that cell, or leave it empty if the value is unknown."
_ACTION_CELL_ADVICE = (
    "Write it as a number, in the currency of the prices. If the column is not an adjusted close, "
    "a dividend or a split, rename it."
)
_NULL_TOKENS = ("", "-", "--", ".", "null", "none", "na", "n/a", "#n/a", "nan")
_EXPONENTS_BY_SUFFIX = {"mio.": "e6", "mrd.": "e9", "mln": "e6", "mld": "e9"}
_EXPONENTS_BY_SUFFIX |= {"k": "e3", "m": "e6", "b": "e9", "万": "e4", "亿": "e8", "億": "e8"}
_SUFFIX_PATTERN = "|".join(map(re.escape, _EXPONENTS_BY_SUFFIX))
# Chinese, Japanese and Korean files never have a decimal comma.
_EAST_ASIAN_LETTER_PATTERN = re.compile("[\u3040-\u9fff\uac00-\ud7a3]")
# Currency symbols, and the apostrophes and spaces that group digits.
_IGNORED_CHARACTERS_PATTERN = "[$€£¥₩₹₺₽'\\s\u2019\u00a0\u202f]"


def parse_numeric_columns(
    table: RawTable,
    price_indices: list[int],
    other_indices: list[int],
    action_indices: list[int],
    outputs: list[FloatArray],
) -> None:
    """Write the columns at `price_indices`, then at `other_indices`, to `outputs`.

    An empty cell becomes NaN. `action_indices` are those of `other_indices` that the adjust_prices
    setting enables.
    """
    column_indices = [*price_indices, *other_indices]
    cast_columns = {
        index: _cast_to_float(table.columns[index], output)
        for index, output in zip(column_indices, outputs, strict=True)
    }
    uncast_indices = [index for index, values in cast_columns.items() if values is None]
    has_formatted_prices = any(index in uncast_indices for index in price_indices)
    if has_formatted_prices:
        cast_columns |= parse_fractional_prices(table, price_indices)
        has_formatted_prices = any(cast_columns[index] is None for index in price_indices)
    decimal_separator = "."
    comma_indices = [index for index in uncast_indices if _contains_comma(table, index)]
    if has_formatted_prices or comma_indices:
        decimal_separator = _detect_decimal_separator(table, price_indices, comma_indices)
    for index, output in zip(column_indices, outputs, strict=True):
        values = cast_columns[index]
        if values is None or decimal_separator != ".":
            advice = _ACTION_CELL_ADVICE if index in action_indices else INVALID_CELL_ADVICE
            values = _parse_formatted_column(table, index, decimal_separator, advice)
        if values is not output:
            output[:] = values


def is_label(cell: str) -> bool:
    """Return whether `cell` is a word, rather than a number or a missing value."""
    return cell.isalpha() and cell.lower() not in _NULL_TOKENS


def _cast_to_float(column: pa.ChunkedArray, output: FloatArray) -> FloatArray | None:
    """Write `column` to `output` and return `output`, or None if Arrow cannot cast `column`."""
    try:
        cast_column(column, pa.float64(), output, safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return output


def _normalise_cells(column: pa.ChunkedArray) -> "pd.Series[str]":
    """Return `column` as lowercase strings without currency symbols, apostrophes or spaces."""
    cells = column.cast(pa.string()).fill_null("")
    stripped_cells = pc.replace_substring_regex(cells, _IGNORED_CHARACTERS_PATTERN, "")
    return pd.Series(pc.utf8_lower(stripped_cells), dtype="str")


def _contains_comma(table: RawTable, column_index: int) -> bool:
    return bool(pc.any(pc.match_substring(table.get_string_column(column_index), ",")).as_py())


def _concatenate_cells(table: RawTable, column_indices: list[int]) -> "pd.Series[str]":
    columns = [_normalise_cells(table.columns[index]) for index in column_indices]
    return pd.concat(columns, ignore_index=True)


def _detect_decimal_separator(
    table: RawTable, price_indices: list[int], comma_indices: list[int]
) -> str:
    """Return the separator that the prices show, or else the columns at `comma_indices`."""
    cells = _concatenate_cells(table, price_indices)
    separator = _find_evident_separator(cells)
    if separator is None and comma_indices:
        other_cells = _concatenate_cells(table, comma_indices)
        separator = _find_evident_separator(
            other_cells.str.replace(f"(?:{_SUFFIX_PATTERN})$", "", regex=True)
        )
    if separator is not None:
        return separator
    ambiguous_indices = np.flatnonzero(cells.str.contains(",", regex=False))
    is_east_asian = _EAST_ASIAN_LETTER_PATTERN.search("".join(table.column_names or ()))
    if len(ambiguous_indices) and not is_east_asian:
        cell_index = ambiguous_indices[0]
        raise table.build_row_error(
            cell_index % len(table),
            f"the comma in {cells[cell_index]} could be a decimal or a thousands separator. "
            "Save the prices with a decimal point and no thousands separator.",
        )
    return "."


def _find_evident_separator(cells: "pd.Series[str]") -> str | None:
    for separator, alternative in ((".", ","), (",", ".")):
        # A separator is decimal where it cannot group thousands, or if the alternative does.
        decimal_pattern = (
            rf"[{separator}](?:\d{{1,2}}|\d{{4,}})$"
            rf"|^-?(?:0|\d{{4,}})[{separator}]"
            rf"|[{alternative}]\d{{3}}[.,]"
        )
        separator_count = cells.str.contains(decimal_pattern).sum()
        alternative_count = cells.str.contains(rf"[{alternative}]\d{{1,2}}$").sum()
        if separator_count > alternative_count:
            return separator
    return None


def _parse_formatted_column(
    table: RawTable, column_index: int, decimal_separator: str, advice: str
) -> FloatArray:
    """Parse cells such as "$1,000.50" and "1.2K"."""
    column = table.columns[column_index]
    cells = _normalise_cells(column)
    thousands_separator = "," if decimal_separator == "." else "."
    number_pattern = (
        rf"[-+]?(?:\d{{1,3}}(?:[{thousands_separator}]\d{{3}})+|\d*)"
        rf"(?:[{decimal_separator}]\d*)?"
        rf"(?:e[-+]?\d+|{_SUFFIX_PATTERN})?"
    )
    # Yahoo's web page has rows such as "0.24 Dividend" among the prices.
    is_null = cells.isin(_NULL_TOKENS) | cells.str.endswith(("dividend", "split", "splits"))
    is_number = cells.str.fullmatch(number_pattern) & cells.str.contains(r"\d")
    invalid_rows = np.flatnonzero(~(is_null | is_number))
    if len(invalid_rows):
        row_index = int(invalid_rows[0])
        raise table.build_row_error(
            row_index,
            f"{column[row_index]} is not a number (in {get_column_label(table, column_index)}). "
            f"{advice}",
        )
    cells = cells.mask(is_null, "nan")
    for suffix, exponent in _EXPONENTS_BY_SUFFIX.items():
        cells = cells.str.replace(suffix, exponent)
    cells = cells.str.replace(thousands_separator, "")
    cells = cells.str.replace(decimal_separator, ".")
    return np.array(pa.array(cells).cast(pa.float64()), dtype=np.float64)
