"""Load the bars of each symbol of a portfolio. One instrument is a portfolio of one."""

from collections.abc import Mapping

import pandas as pd

from engine.data.loading.currencies import check_currencies, read_currencies
from engine.data.loading.loader import LoadResult, build_bars, load_instrument
from engine.data.loading.mixed_bar_sizes import check_symbol_bar_sizes
from engine.data.loading.raw_table import TooFewBarsError
from engine.data.loading.source_reader import get_source_label, read_tables
from engine.data.loading.symbol_selection import Selection, may_select_all, select_tables
from engine.data.loading.symbols import format_symbol_list
from engine.data_source import Source
from engine.errors import InputError
from engine.setting_enums import TimestampPosition
from engine.settings import ALL_SYMBOLS, Settings


def load_symbols(
    source: Source | pd.DataFrame,
    settings: Settings,
    default_timestamp_positions: Mapping[str, TimestampPosition] | None = None,
    allow_missing: bool = False,
) -> dict[str, LoadResult]:
    """Return the bars of each symbol that `settings` selects, sorted by name.

    `default_timestamp_positions` maps a symbol, or "" for any other, to the position that applies
    where neither `settings` nor the timestamps decide it. With `allow_missing`, a listed symbol
    that `source` lacks is omitted.
    """
    default_positions = default_timestamp_positions or {}
    is_portfolio_source = isinstance(source, Source) and source.is_portfolio
    if is_portfolio_source and not (settings.symbols or settings.symbol):
        settings = settings.model_copy(update={"symbols": ALL_SYMBOLS})
    if not settings.symbols:
        return _load_one_symbol(source, settings, default_positions, allow_missing)
    source_label = get_source_label(source)
    source_repairs: list[str] = []
    tables = read_tables(source, source_label, settings, source_repairs)
    selection = select_tables(tables, source, settings, source_repairs, allow_missing)
    del tables
    if selection is None:  # the source is one series, and nothing in it names a symbol
        symbol = None if may_select_all(settings) else settings.symbols[0] or None
        one_symbol_settings = settings.model_copy(update={"symbol": symbol, "symbols": ()})
        return _load_one_symbol(source, one_symbol_settings, default_positions, allow_missing)
    return _load_selection(
        selection, source, settings, default_positions, source_repairs, allow_missing
    )


def _load_selection(
    selection: Selection,
    source: Source | pd.DataFrame,
    settings: Settings,
    default_positions: Mapping[str, TimestampPosition],
    source_repairs: list[str],
    allow_missing: bool,
) -> dict[str, LoadResult]:
    """Load each symbol of `selection`, and check that together they form a portfolio."""
    results = {}
    column_currencies = {}
    skipped_symbols = []
    for symbol, symbol_tables in sorted(selection.tables_by_symbol.items()):
        currencies = read_currencies(symbol_tables.tables)
        try:
            results[symbol] = build_bars(
                symbol_tables.tables,
                source,
                symbol_tables.complete_settings(settings, symbol),
                default_positions,
                list(source_repairs),
                is_selected=True,
            )
        except InputError as error:
            can_skip = selection.is_complete or allow_missing
            if not (can_skip and isinstance(error, TooFewBarsError)):
                raise InputError(f"{symbol}: {error}") from None
            skipped_symbols.append(symbol)
        else:
            column_currencies[symbol] = currencies
    skipped_list = format_symbol_list(skipped_symbols)
    if not results:
        raise InputError(
            f"{get_source_label(source)} has too few bars of {skipped_list}; expected at least 2."
        )
    first_repairs = next(iter(results.values())).repairs
    if skipped_symbols and selection.is_complete:
        first_repairs.append(f"Skipped symbols with fewer than 2 bars: {skipped_list}.")
    if len(results) > 1:
        check_symbol_bar_sizes({symbol: result.bars for symbol, result in results.items()})
        if currency_notice := check_currencies(column_currencies, settings):
            first_repairs.append(currency_notice)
    return results


def _load_one_symbol(
    source: Source | pd.DataFrame,
    settings: Settings,
    default_positions: Mapping[str, TimestampPosition],
    allow_missing: bool,
) -> dict[str, LoadResult]:
    result = load_instrument(source, settings, default_positions, allow_missing)
    symbol = settings.symbol or result.bars.symbol or ""
    symbol_settings = settings.for_symbol(symbol)
    if settings.symbol is None and symbol_settings != settings:
        # Only loading reveals the symbol, whose table may change how it is loaded.
        result = load_instrument(source, symbol_settings, default_positions, allow_missing)
    return {symbol: result}
