"""Select the rows of one product from unparsed tables, and parse them."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from engine.data.loading.column_mapping import ColumnMapping, get_column_label
from engine.data.loading.column_names import contains_keyword
from engine.data.loading.mapping_inference import infer_column_mapping
from engine.data.loading.raw_table import RawTable, TooFewBarsError, create_zero_column
from engine.data.loading.row_parsing import parse_rows
from engine.data.loading.symbol_index import build_empty_symbol_error
from engine.data.loading.symbols import format_spread_repair, is_spread, select_symbols
from engine.data.loading.table_merging import ParsedTable
from engine.errors import InputError
from engine.settings import Settings


def parse_tables(
    tables: list[RawTable],
    source_label: str,
    settings: Settings,
    repairs: list[str],
    is_selected: bool = False,
) -> tuple[list[ParsedTable], list[str]]:
    """Return the parsed rows of the selected product, and that product's symbols.

    Rows of other products and of spreads are dropped first, so their prices are not validated.
    With `is_selected`, a header or a file name has shown that `tables` are `settings.symbol`.
    """
    mappings = [infer_column_mapping(table, settings) for table in tables]
    for table, mapping in zip(tables, mappings, strict=True):
        _check_ticks_resampled(table, mapping, settings)
        repairs.extend(_describe_assumptions(table, mapping, source_label, settings, is_selected))
    row_counts = _count_rows_by_symbol(tables, mappings)
    unlabelled_row_count = row_counts.pop("", 0)
    symbols = select_symbols(row_counts, settings.symbol, source_label) if row_counts else []
    spread_row_count = sum(count for symbol, count in row_counts.items() if is_spread(symbol))
    if spread_row_count:
        repairs.append(format_spread_repair(spread_row_count))
    has_multiple_symbols = len(row_counts) > 1
    if unlabelled_row_count and has_multiple_symbols:
        raise build_empty_symbol_error(source_label, unlabelled_row_count)
    parsed_tables = []
    for table, mapping in zip(tables, mappings, strict=True):
        symbol_indices = create_zero_column(len(table))
        if has_multiple_symbols:
            if mapping.symbol_index is None:
                raise InputError(
                    f"{table.first_file_name} has no symbol column, but other files of "
                    f"{source_label} do."
                )
            symbol_column = table.get_string_column(mapping.symbol_index)
            nullable_indices = pc.index_in(symbol_column, pa.array(symbols))
            table = table.filter_rows(nullable_indices.is_valid())
            symbol_indices = nullable_indices.drop_null().to_numpy()
        if not len(table):
            continue
        parsed_table = parse_rows(table, mapping, symbol_indices, settings, repairs)
        if parsed_table is not None:
            parsed_tables.append(parsed_table)
    if not parsed_tables:
        product_label = f" for {settings.symbol}" if settings.symbol else ""
        raise TooFewBarsError(f"{source_label} holds no bars{product_label}: no row has prices.")
    return parsed_tables, symbols or [settings.symbol or ""]


def _count_rows_by_symbol(tables: list[RawTable], mappings: list[ColumnMapping]) -> Counter[str]:
    row_counts: Counter[str] = Counter()
    for table, mapping in zip(tables, mappings, strict=True):
        if mapping.symbol_index is not None:
            symbol_column = table.get_string_column(mapping.symbol_index)
            for entry in pc.value_counts(symbol_column).to_pylist():
                row_counts[entry["values"]] += entry["counts"]
    return row_counts


def _check_ticks_resampled(table: RawTable, mapping: ColumnMapping, settings: Settings) -> None:
    if mapping.is_tick_data and not settings.resample:
        roles = ", ".join(mapping.price_indices)
        raise InputError(
            f"{table.first_file_name} holds trades or quotes (time, {roles}), not bars with an "
            "open, high, low and close. Make bars from them with --resample, such as "
            "--resample 5min."
        )


def _describe_assumptions(
    table: RawTable,
    mapping: ColumnMapping,
    source_label: str,
    settings: Settings,
    is_selected: bool,
) -> list[str]:
    """Return a message for each assumption that the header of `table` does not confirm."""
    messages = []
    if mapping.is_positional and table.column_names:
        labels = [get_column_label(table, index) for index in mapping.price_indices.values()]
        messages.append(
            f"Read {', '.join(labels)} as {', '.join(mapping.price_indices)}, by their order. "
            "The columns setting assigns other roles."
        )
    if settings.symbol and mapping.symbol_index is None and not is_selected:
        column_names = table.column_names or []
        if not any(contains_keyword(name, settings.symbol) for name in column_names):
            messages.append(
                f"{source_label} has no symbol column, so --symbol {settings.symbol} selects "
                f"nothing and only labels its bars. Check that they are {settings.symbol}."
            )
    return messages
