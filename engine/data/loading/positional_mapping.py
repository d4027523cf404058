"""Map the columns of a table without a recognised header to roles, by their order."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from engine.array_types import FloatArray
from engine.data.bars import PRICE_COLUMNS
from engine.data.loading.column_mapping import ColumnMapping, format_columns_advice
from engine.data.loading.csv_layout import NUMBER_PATTERN
from engine.data.loading.number_parsing import is_label
from engine.data.loading.raw_table import RawTable
from engine.errors import InputError

_SAMPLE_ROW_COUNT = 200
_MAX_RELATIVE_SPREAD = 0.1


def get_sample_row(table: RawTable, start_index: int = 0) -> list[str]:
    """Return the first row with a timestamp and 4 prices, or else the most complete early row."""
    best_row: list[str] = []
    best_count = -1
    for row_index in range(start_index, min(len(table), _SAMPLE_ROW_COUNT)):
        row = [str(column[row_index].as_py()) for column in table.columns]
        cell_count = sum(bool(re.search(r"\d", cell)) for cell in row)
        if cell_count > len(PRICE_COLUMNS):
            return row
        if cell_count > best_count:
            best_row = row
            best_count = cell_count
    return best_row


def infer_mapping_by_position(table: RawTable) -> ColumnMapping:
    """Map columns as [symbol], time, [time of day], and then the prices and the volume.

    The prices are open, high, low and close; a trade's price; or bid and ask.
    """
    row = get_sample_row(table)
    is_single_word = row[0][:1].isalpha() and " " not in row[0]
    has_symbol_column = is_single_word or not re.search(r"\d\d", row[0])
    timestamp_index = 1 if has_symbol_column else 0
    time_of_day_index = None
    price_start = timestamp_index + 1
    if _has_time_of_day_column(row[timestamp_index:]):
        time_of_day_index = price_start
        price_start += 1

    price_roles = _infer_price_roles(table, row, price_start)
    price_end = price_start + len(price_roles)
    volume_count = 2 if price_roles == PRICE_COLUMNS else 1
    volume_indices = range(price_end, len(row))[:volume_count]
    return ColumnMapping(
        timestamp_index=timestamp_index,
        time_of_day_index=time_of_day_index,
        price_indices=dict(zip(price_roles, range(price_start, price_end), strict=True)),
        volume_candidates=[
            (index,) for index in volume_indices if NUMBER_PATTERN.fullmatch(row[index])
        ],
        symbol_index=0 if has_symbol_column else None,
        is_positional=True,
    )


def _has_time_of_day_column(cells: list[str]) -> bool:
    """Return whether the second of `cells`, which begin with the timestamp, is a time of day."""
    if len(cells) < 2:
        return False
    if ":" in cells[1]:
        return True
    is_date_only = not re.search(r"\d:\d|\d{9}|\d \d{4}", cells[0])
    if not (is_date_only and len(cells) > 6 and re.fullmatch(r"\d{4}|\d{6}", cells[1])):
        return False
    # 2035 is 20:35, unless only an open of 2035 makes the row a bar.
    numbers = _convert_to_numbers(cells[1:6])
    return _is_valid_bar(numbers[1:]) or not _is_valid_bar(numbers[:4])


def _is_valid_bar(prices: FloatArray) -> bool:
    _, high, low, _ = prices
    return bool(high == prices.max() and low == prices.min() and high < 2 * low)


def _convert_to_numbers(cells: list[str]) -> FloatArray:
    """Convert `cells` with a decimal point or comma, with NaN for any other text."""
    numbers = pd.to_numeric(pd.Series(cells).str.replace(",", "."), errors="coerce")
    return np.asarray(numbers, np.float64)


def _infer_price_roles(table: RawTable, row: list[str], price_start: int) -> tuple[str, ...]:
    # Text after a trade's price and size, such as its side, has no role.
    values = takewhile(lambda cell: not is_label(cell), row[price_start:])
    value_count = len(list(values))
    if value_count >= len(PRICE_COLUMNS):
        return PRICE_COLUMNS
    if value_count > 0 and NUMBER_PATTERN.fullmatch(row[price_start]):
        first_column, *later_columns = [
            _convert_to_numbers(column[:_SAMPLE_ROW_COUNT].cast("string").to_pylist())
            for column in table.columns[price_start : price_start + value_count]
        ]
        are_prices = [_is_near(column, first_column) for column in later_columns]
        if not any(are_prices):
            return ("price",)
        if are_prices[0] and not any(are_prices[1:]):
            return ("bid", "ask")
    raise InputError(
        f"{table.first_file_name} has no header and {len(row)} columns; expected a timestamp "
        "followed by open, high, low and close, by a price, or by bid and ask. "
        f"{format_columns_advice(table)}"
    )


def _is_near(column: FloatArray, prices: FloatArray) -> bool:
    """Return whether most values of `column` are within a bid-ask spread of `prices`."""
    return bool(np.mean(np.abs(column - prices) <= _MAX_RELATIVE_SPREAD * prices) > 0.8)
