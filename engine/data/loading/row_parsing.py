"""Parse, repair and validate the rows of one table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from engine.array_types import IntArray
from engine.data.bars import DAY_NS, PRICE_COLUMNS, convert_to_local_times
from engine.data.loading.column_mapping import ColumnMapping, describe_column_mapping
from engine.data.loading.price_validation import (
    check_open_before_close,
    check_prices_positive,
    format_rows,
    widen_ranges,
)
from engine.data.loading.raw_table import RawTable, create_zero_column
from engine.data.loading.row_aggregation import (
    aggregate_ticks,
    combine_publishers,
    compute_tick_prices,
    fill_unchanged_quotes,
)
from engine.data.loading.table_merging import ParsedTable
from engine.data.loading.timestamp_parsing import parse_timestamps
from engine.data.loading.unpriced_rows import (
    find_action_rows,
    find_unpriced_rows,
    move_actions_to_priced_rows,
)
from engine.data.loading.value_parsing import ParsedColumns, parse_value_columns
from engine.settings import Settings


def parse_rows(
    table: RawTable,
    mapping: ColumnMapping,
    symbol_indices: IntArray,
    settings: Settings,
    repairs: list[str],
) -> ParsedTable | None:
    """Return the bars of `table`, or None if none of its rows has prices."""
    columns = parse_value_columns(table, mapping, repairs)
    if mapping.is_tick_data:
        mapping, columns = _select_tick_prices(mapping, columns, symbol_indices)
    is_unpriced = find_unpriced_rows(table, columns)
    if is_unpriced.any():
        count, location = format_rows(table, np.flatnonzero(is_unpriced))
        repairs.append(f"Dropped {count} without prices {location}.")
        if is_unpriced.all():
            return None
        columns = _move_actions(table, mapping, columns, is_unpriced, symbol_indices, settings)
        table = table.filter_rows(pa.chunked_array([~is_unpriced]))
        symbol_indices = symbol_indices[~is_unpriced]

    times, has_timezone = parse_timestamps(table, mapping, symbol_indices, settings)
    check_prices_positive(table, mapping, columns.prices)
    if mapping.is_tick_data:
        prices = [compute_tick_prices(columns.prices)] * len(PRICE_COLUMNS)
        values = np.stack([*prices, columns.volume, *columns.extras])
    else:
        widen_ranges(table, columns.prices, repairs)
        values = columns.values
    parsed_table = ParsedTable(
        file_names=table.file_names,
        row_locations=table.row_locations,
        times=times,
        values=values,
        symbol_indices=symbol_indices,
        instrument_ids=_parse_ids(table, mapping.instrument_id_index),
        column_names_by_role=describe_column_mapping(table, mapping, columns.volume_indices),
        has_timezone=has_timezone,
        action_columns=columns.actions,
    )
    if mapping.is_tick_data:
        noun = "trades" if "price" in columns.prices else "quotes, at the mid of bid and ask"
        repairs.append(f"Made bars from {len(table):,} {noun}.")
        return aggregate_ticks(parsed_table)
    if mapping.is_positional:
        check_open_before_close(table, times, parsed_table.values)
    publisher_ids = _parse_ids(table, mapping.publisher_id_index)
    if mapping.publisher_id_index is not None and np.ptp(publisher_ids):
        return combine_publishers(parsed_table, publisher_ids, repairs)
    return parsed_table


def _select_tick_prices(
    mapping: ColumnMapping, columns: ParsedColumns, symbol_indices: IntArray
) -> tuple[ColumnMapping, ParsedColumns]:
    """Keep the prices of trades if there are any, or else the quotes."""
    prices = columns.prices
    has_trades = "price" in prices and np.nan_to_num(prices["price"]).any()
    if has_trades or "bid" not in prices:
        prices = {"price": prices["price"]}
    else:
        prices = fill_unchanged_quotes({"bid": prices["bid"], "ask": prices["ask"]}, symbol_indices)
    price_indices = {role: mapping.price_indices[role] for role in prices}
    volume = np.abs(columns.volume)  # some exchanges give a sale a negative size
    values = np.stack([*prices.values(), volume, *columns.extras])
    selected_columns = replace(columns, values=values, price_roles=tuple(prices))
    return replace(mapping, price_indices=price_indices), selected_columns


def _move_actions(
    table: RawTable,
    mapping: ColumnMapping,
    columns: ParsedColumns,
    is_unpriced: NDArray[np.bool_],
    symbol_indices: IntArray,
    settings: Settings,
) -> ParsedColumns:
    """Return the priced rows of `columns`, with the dividends and splits of the unpriced rows."""
    has_action = find_action_rows(columns.actions, len(table))
    if (is_unpriced & has_action).any():
        # Other unpriced rows may have no timestamp.
        is_dated = ~is_unpriced | has_action
        table = table.filter_rows(pa.chunked_array([is_dated]))
        columns = columns.filter_rows(is_dated)
        is_unpriced = is_unpriced[is_dated]
        symbol_indices = symbol_indices[is_dated]
        times, _ = parse_timestamps(table, mapping, symbol_indices, settings)
        dates = convert_to_local_times(times, settings.timezone) // DAY_NS
        move_actions_to_priced_rows(columns.actions, is_unpriced, times, dates, symbol_indices)
    return columns.filter_rows(~is_unpriced)


def _parse_ids(table: RawTable, column_index: int | None) -> IntArray:
    """Return a column of integer IDs, with 0 where there is no column or no number."""
    if column_index is None:
        return create_zero_column(len(table))
    raw_ids = table.columns[column_index].to_pandas()
    return np.asarray(pd.to_numeric(raw_ids, errors="coerce").fillna(0), np.int64)
