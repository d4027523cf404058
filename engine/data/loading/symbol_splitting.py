"""Divide the tables of a source among the selected symbols, in one pass over the rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.data.loading.column_names import find_columns_by_keyword
from engine.data.loading.column_selection import RequestedNames
from engine.data.loading.date_order import infer_day_first
from engine.data.loading.raw_table import RawTable
from engine.data.loading.symbol_index import IndexedTable
from engine.settings import Settings

_EMPTY_CELL_PATTERN = r"(?i)^(nan|null|0(\.0*)?)?$"


@dataclass(frozen=True)
class SymbolTables:
    tables: list[RawTable] = field(default_factory=list)
    # The values of day_first that the dates of all symbols in those tables' files imply.
    day_first_values: set[bool] = field(default_factory=set)

    def complete_settings(self, settings: Settings, symbol: str) -> Settings:
        """Return the settings that load these tables as the one instrument `symbol`."""
        settings = settings.for_symbol(symbol)
        day_first = settings.day_first
        if day_first is None and len(self.day_first_values) == 1:
            (day_first,) = self.day_first_values
        return settings.model_copy(update={"symbol": symbol, "symbols": (), "day_first": day_first})


def split_tables(
    indexed_tables: list[IndexedTable],
    labels_by_symbol: Mapping[str, list[str]],
    requested_names: RequestedNames,
) -> dict[str, SymbolTables]:
    """Return the tables of each symbol. A symbol with only empty cells has none."""
    tables_by_symbol = {symbol: SymbolTables() for symbol in labels_by_symbol}
    symbol_by_label = {
        label: symbol for symbol, labels in labels_by_symbol.items() for label in labels
    }
    for indexed in indexed_tables:
        if not any(label in symbol_by_label for label in indexed.labels):
            continue
        if indexed.wide_columns:
            parts = _split_columns(indexed, symbol_by_label, requested_names)
        else:
            parts = _split_rows(indexed, symbol_by_label)
        day_first = infer_day_first(indexed.table)
        for symbol, table in parts:
            if len(table):
                tables_by_symbol[symbol].tables.append(table)
            if day_first is not None:
                tables_by_symbol[symbol].day_first_values.add(day_first)
    return tables_by_symbol


def _split_rows(
    indexed: IndexedTable, symbol_by_label: Mapping[str, str]
) -> Iterator[tuple[str, RawTable]]:
    """Yield the rows of each symbol, in file order."""
    table = indexed.table
    label_symbols = [symbol_by_label.get(label) for label in indexed.labels]
    symbols = list(dict.fromkeys(symbol for symbol in label_symbols if symbol is not None))
    if indexed.label_indices is None or len(set(label_symbols)) == 1:
        yield symbols[0], table
        return
    index_by_symbol: dict[str | None, int] = {symbol: index for index, symbol in enumerate(symbols)}
    symbol_indices = np.array([index_by_symbol.get(symbol, -1) for symbol in label_symbols])
    row_symbols = symbol_indices.astype(np.int32)[indexed.label_indices]
    if len(symbols) == 1:
        yield symbols[0], table.filter_rows(pa.chunked_array([row_symbols == 0])).drop_other_files()
        return
    row_indices = np.flatnonzero(row_symbols >= 0)
    row_symbols = row_symbols[row_indices]
    sorted_table = table.take_rows(row_indices[np.argsort(row_symbols, kind="stable")])
    stops = np.bincount(row_symbols).cumsum().tolist()
    for symbol, start, stop in zip(symbols, [0, *stops], stops, strict=False):
        yield symbol, sorted_table.slice_rows(start, stop).drop_other_files()


def _split_columns(
    indexed: IndexedTable, symbol_by_label: Mapping[str, str], requested_names: RequestedNames
) -> Iterator[tuple[str, RawTable]]:
    """Yield the shared columns and each symbol's own, in the rows where that symbol has values."""
    table = indexed.table
    header = table.column_names or []
    owned_indices = {index for fields in indexed.wide_columns.values() for index in fields.values()}
    shared_indices = [index for index in range(len(header)) if index not in owned_indices]
    shared_names = [header[index] for index in shared_indices]
    for index in find_columns_by_keyword("symbol", shared_names):
        shared_names[index] = ""  # "Ticker" is the title of a header row, not a symbol column
    # The settings may name any symbol's column by its full name.
    named_indices = [index for index in owned_indices if header[index].lower() in requested_names]
    for label, fields in indexed.wide_columns.items():
        if label not in symbol_by_label:
            continue
        column_names = [*shared_names, *fields, *(header[index] for index in named_indices)]
        indices = [*shared_indices, *fields.values(), *named_indices]
        columns = [table.columns[index] for index in indices]
        if label != symbol_by_label[label]:  # a futures contract
            column_names.append("symbol")
            columns.append(pa.chunked_array([pa.repeat(label, len(table))]))
        symbol_table = replace(table, column_names=column_names, columns=columns)
        has_values = _find_rows_with_values([table.columns[index] for index in fields.values()])
        yield symbol_by_label[label], symbol_table.filter_rows(has_values).drop_other_files()


def _find_rows_with_values(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Return a mask of the rows in which a cell is neither empty nor zero."""
    empty_indices = np.arange(len(columns[0]))
    for column in columns:
        cells = column.take(empty_indices)
        if pa.types.is_floating(cells.type):
            is_empty = pc.or_(pc.is_nan(cells), pc.equal(cells, 0))
        else:
            is_empty = pc.match_substring_regex(cells.cast(pa.string()), _EMPTY_CELL_PATTERN)
        empty_indices = empty_indices[is_empty.fill_null(True).to_numpy()]
        if not len(empty_indices):
            break
    has_values = np.ones(len(columns[0]), bool)
    has_values[empty_indices] = False
    return pa.chunked_array([has_values])
