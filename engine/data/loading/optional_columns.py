"""Find the volume, symbol and corporate action columns of a table with a header."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from engine.data.loading.column_mapping import get_column_label
from engine.data.loading.column_names import (
    filter_by_keyword,
    find_columns_by_alias,
    find_columns_by_keyword,
    split_tokens,
)
from engine.data.loading.number_parsing import is_label
from engine.data.loading.raw_table import RawTable
from engine.settings import Settings

ACTION_ROLES = ("adjusted_close", "dividend", "capital_gain", "split")
_TICKER_PATTERN = re.compile(r"[A-Z][A-Z\d.:/=_-]*")


def find_volume_candidates(
    column_names: list[str], symbol: str | None, is_tick_data: bool
) -> list[tuple[int, ...]]:
    """Return the candidates for the volume, best first. Each is a sum of columns."""
    indices = find_columns_by_keyword("volume", column_names)
    indices = indices or find_columns_by_alias("volume", column_names)
    if is_tick_data:
        # The size of a quote is not traded volume.
        indices = [
            index for index in indices if not {"bid", "ask"} & {*split_tokens(column_names[index])}
        ]
        indices = indices or find_columns_by_alias("trade_size", column_names)
    if indices:
        return [(index,) for index in filter_by_keyword(symbol, indices, column_names)]
    # TradeStation divides the volume into that of rising and that of falling prices.
    up_indices = find_columns_by_alias("up_volume", column_names)
    down_indices = find_columns_by_alias("down_volume", column_names)
    return list(zip(up_indices, down_indices, strict=False))


def find_symbol_column(
    table: RawTable, timestamp_indices: list[int], used_indices: list[int], settings: Settings
) -> int | None:
    """Return the index of the symbol column. `used_indices` are columns with other roles."""
    column_names = table.column_names or []
    keyword_indices = [
        index
        for index in find_columns_by_keyword("symbol", column_names)
        if index not in timestamp_indices
    ]
    if keyword_indices:
        return filter_by_keyword("contract", keyword_indices, column_names)[0]
    indices_by_role = {
        "symbol": find_columns_by_alias("symbol", column_names),
        "name": [*find_columns_by_alias("name", column_names), *_find_text_index_levels(table)],
    }
    for role, indices in indices_by_role.items():
        for index in indices:
            if index in used_indices or index in timestamp_indices:
                continue
            if role == "symbol" or _identifies_symbols(table, index, timestamp_indices, settings):
                return index
    return None


def _find_text_index_levels(table: RawTable) -> list[int]:
    """Return the unnamed levels of a DataFrame's index that hold text, as the keys of a concat."""
    return [
        index
        for index, name in enumerate(table.column_names or [])
        if name.startswith("__index")
        and table.columns[index].type in (pa.string(), pa.large_string())
    ]


def _identifies_symbols(
    table: RawTable, column_index: int, timestamp_indices: list[int], settings: Settings
) -> bool:
    """Return whether a column such as Name holds symbols, not row IDs or one company's names."""
    if pa.types.is_nested(table.columns[column_index].type):
        return False
    names = pc.unique(table.get_string_column(column_index)).to_pylist()
    if settings.symbol and settings.symbol.lower() in map(str.lower, names):
        return True
    are_tickers = all(_TICKER_PATTERN.fullmatch(name) for name in names)
    if len(names) == 1:
        return are_tickers and not settings.symbol
    if len(names) == len(table):
        return False
    if are_tickers and get_column_label(table, column_index).lower() == "name":
        return True
    key_columns = [table.columns[index] for index in (*timestamp_indices, column_index)]
    return _count_distinct_rows(key_columns) > 1.1 * _count_distinct_rows(key_columns[:-1])


def _count_distinct_rows(columns: list[pa.ChunkedArray]) -> int:
    names = [str(index) for index in range(len(columns))]
    return len(pa.table(columns, names=names).group_by(names).aggregate([]))


def find_action_columns(
    column_names: list[str], close_index: int, row: list[str]
) -> dict[str, int]:
    """Return the index of each of ACTION_ROLES that belongs to the column at `close_index`.

    In a table with columns for each ticker, "Dividends AAPL" belongs to "Close AAPL".
    """
    close_words = split_tokens(column_names[close_index])
    if {"adj", "adjusted", "adjclose"} & set(close_words):
        return {}  # the prices include their dividends and splits
    ticker_words = [word for word in close_words if word != "close"]
    names_without_ticker = [_remove_words(name, ticker_words) for name in column_names]
    indices_by_role: dict[str, int] = {}
    for role in ACTION_ROLES:
        indices = find_columns_by_alias(role, names_without_ticker)
        for index in indices or find_columns_by_alias(role, column_names):
            if not is_label(row[index]):  # a split may also be "train" or "test"
                indices_by_role.setdefault(role, index)
    return indices_by_role


def _remove_words(column_name: str, words: list[str]) -> str:
    """Return `column_name` without `words`, or "" if it lacks one of them."""
    remaining_words = list(split_tokens(column_name))
    for word in words:
        if word not in remaining_words:
            return ""
        remaining_words.remove(word)
    return " ".join(remaining_words)
