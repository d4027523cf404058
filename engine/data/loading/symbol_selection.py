"""Match the symbols that the settings name to those of a source, and return their tables."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.data.loading.column_selection import list_requested_names
from engine.data.loading.file_symbols import infer_file_symbol
from engine.data.loading.raw_table import RawTable
from engine.data.loading.source_reader import get_source_label
from engine.data.loading.source_rows import MixedFilesError
from engine.data.loading.symbol_index import IndexedTable, index_tables, list_labels
from engine.data.loading.symbol_splitting import SymbolTables, split_tables
from engine.data.loading.symbols import (
    SymbolCatalogue,
    build_missing_symbol_error,
    build_several_products_error,
    format_spread_repair,
    is_spread,
)
from engine.data.loading.wide_columns import find_wide_columns
from engine.data_source import Source
from engine.errors import InputError
from engine.instruments import STOCK_SUFFIX
from engine.setting_parsers import parse_column_roles
from engine.settings import ALL_SYMBOLS, MAX_SYMBOL_COUNT, Settings
from engine.text import format_names, suggest_name

MAX_DOUBTFUL_SYMBOL_COUNT = 3  # so few file names may as well be the parts of one series


@dataclass(frozen=True)
class Selection:
    tables_by_symbol: dict[str, SymbolTables]
    is_complete: bool  # every symbol of the source was requested, rather than a list


def select_tables(
    tables: list[RawTable],
    source: Source | pd.DataFrame,
    settings: Settings,
    repairs: list[str],
    allow_missing: bool = False,
) -> Selection | None:
    """Return the tables of `settings.symbols`, or of `settings.symbol`.

    Return None if `tables` are one series, which the only requested symbol can merely label.
    """
    source_label = get_source_label(source)
    names = settings.symbols or (settings.symbol or "",)
    if len(names) == 1 and not may_select_all(settings):
        # The name identifies a symbol column with an unusual header.
        settings = settings.model_copy(update={"symbol": names[0]})
    indexed_tables = index_tables(tables, source_label, settings)
    labels = list_labels(indexed_tables)
    if not labels or (isinstance(source, Source) and source.symbol):
        if len(names) == 1:
            return None
        raise InputError(
            f"{source_label} names no symbols, so --symbols cannot select {', '.join(names)}. "
            "Expected a symbol column, columns for each symbol, or a file for each symbol."
        )
    catalogue = SymbolCatalogue(labels, source_label)
    # In lower case, all is a keyword. Otherwise the ticker ALL takes precedence.
    is_complete = settings.symbols == ALL_SYMBOLS or (
        may_select_all(settings) and not catalogue.find("ALL")
    )
    if is_complete:
        labels_by_symbol = catalogue.list_all()
        _check_symbol_count(len(labels_by_symbol), source_label)
    else:
        labels_by_symbol = _match_names(names, catalogue, allow_missing or len(names) == 1)
    if not labels_by_symbol and len(names) == 1:
        labels_by_symbol = _match_wide_word(names[0], indexed_tables)
    if not labels_by_symbol:
        if len(names) == 1 and not _has_evident_symbols(indexed_tables):
            return None
        raise build_missing_symbol_error(names, catalogue.products, source_label)
    if not allow_missing:
        check_symbol_tables(settings, [*labels_by_symbol, *catalogue.list_all()], source_label)
    if spread_row_count := sum(map(_count_spread_rows, indexed_tables)):
        repairs.append(format_spread_repair(spread_row_count))
    if len(names) == 1 and not is_complete and not _has_evident_symbols(indexed_tables):
        other_labels = sorted(set(labels).difference(*labels_by_symbol.values()))
        if other_labels:
            repairs.append(f"Left out the files named after {format_names(other_labels)}.")
    requested_names = list_requested_names(settings)
    return Selection(split_tables(indexed_tables, labels_by_symbol, requested_names), is_complete)


def may_select_all(settings: Settings) -> bool:
    return tuple(map(str.lower, settings.symbols)) == ALL_SYMBOLS


def _check_symbol_count(symbol_count: int, source_label: str) -> None:
    if symbol_count > MAX_SYMBOL_COUNT:
        raise InputError(
            f"{source_label} exceeds the limit of {MAX_SYMBOL_COUNT:,} symbols: found "
            f"{symbol_count:,}. List fewer with --symbols."
        )


def _has_evident_symbols(indexed_tables: list[IndexedTable]) -> bool:
    """Return whether the source names its symbols, not just files that may be one series."""
    return any(table.wide_columns or table.has_symbol_column for table in indexed_tables)


def _match_wide_word(name: str, indexed_tables: list[IndexedTable]) -> dict[str, list[str]]:
    """Return the one symbol of the wide tables that has `name` as a word, as BTC-USD has BTC."""
    symbols = {symbol for table in indexed_tables for symbol in table.wide_columns}
    matches = [symbol for symbol in symbols if name.lower() in re.split(r"[\W_]+", symbol.lower())]
    return {matches[0]: matches} if len(matches) == 1 else {}


def _match_names(
    names: Collection[str], catalogue: SymbolCatalogue, allow_missing: bool
) -> dict[str, list[str]]:
    """Return the labels of each of `names`, by the source's spelling of that name."""
    labels_by_symbol: dict[str, list[str]] = {}
    symbol_by_label: dict[str, str] = {}
    missing_names = []
    for name in sorted(names):
        match = catalogue.find(name.removesuffix(STOCK_SUFFIX))
        if match is None:
            missing_names.append(name)
            continue
        symbol, labels = match
        labels_by_symbol[symbol] = labels
        for label in labels:
            if symbol_by_label.setdefault(label, symbol) != symbol:
                raise InputError(
                    f"--symbols selects {label} twice, as {symbol_by_label[label]} and as "
                    f"{symbol}. Remove one of them."
                )
    if missing_names and not allow_missing:
        raise build_missing_symbol_error(missing_names, catalogue.products, catalogue.source_label)
    return labels_by_symbol


def _count_spread_rows(indexed: IndexedTable) -> int:
    is_spread_label = np.array([is_spread(label) for label in indexed.labels])
    if not is_spread_label.any():
        return 0
    if indexed.label_indices is None:
        return len(indexed.table)
    return int(is_spread_label[indexed.label_indices].sum())


def check_symbol_tables(settings: Settings, symbols: Collection[str], source_label: str) -> None:
    """Raise if `settings.symbol_settings` has a table for none of `symbols`."""
    lowercase_symbols = {symbol.lower() for symbol in symbols}
    for name in settings.symbol_settings:
        if name.lower() not in lowercase_symbols:
            raise InputError(
                f"symbol_settings has a table for {name}, but {source_label} has no such symbol."
                f"{suggest_name(name, symbols)}"
            )


def check_not_wide(tables: list[RawTable], source_label: str, settings: Settings) -> None:
    """Raise if a table has columns for several symbols, and no setting chooses among them."""
    if settings.columns and "close" in parse_column_roles(settings.columns):
        return
    for table in tables:
        symbols = sorted(find_wide_columns(table.column_names or []))
        if len(symbols) > 1:
            raise build_several_products_error(symbols, source_label)


def explain_mixed_files(
    error: MixedFilesError, file_paths: list[tuple[str, ...]], source_label: str, settings: Settings
) -> InputError:
    """Return `error`, preceded by the symbols after which `file_paths` are named, if several."""
    symbols = sorted(set(filter(None, map(infer_file_symbol, file_paths))))
    if len({symbol.lower() for symbol in symbols}) < 2:
        return error
    if settings.symbol:
        return build_missing_symbol_error([settings.symbol], symbols, source_label)
    products_error = build_several_products_error(symbols, source_label)
    if len(symbols) > MAX_DOUBTFUL_SYMBOL_COUNT:
        return products_error
    return InputError(f"{products_error}\nAs one series: {error}")
