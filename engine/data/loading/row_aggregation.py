"""Aggregate parsed rows: ticks to 1-second bars, and several publishers' bars to one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from engine.array_types import FloatArray, IntArray
from engine.data.bars import SECOND_NS
from engine.data.loading.table_merging import ParsedTable
from engine.text import format_count


def compute_tick_prices(prices: dict[str, FloatArray]) -> FloatArray:
    """Return the price of each trade, or the mid of each quote."""
    if "price" in prices:
        return prices["price"]
    return (prices["bid"] + prices["ask"]) / 2


def fill_unchanged_quotes(
    prices: dict[str, FloatArray], symbol_indices: IntArray
) -> dict[str, FloatArray]:
    """Fill an empty bid or ask from the previous quote, if the other side has a price."""
    frame = pd.DataFrame(prices)
    filled_frame = frame.groupby(symbol_indices).ffill()
    filled_frame[frame.isna().all(axis=1)] = np.nan
    return {role: filled_frame[role].to_numpy(np.float64) for role in prices}


def aggregate_ticks(table: ParsedTable) -> ParsedTable:
    """Return a bar for each second with ticks. Ticks with one timestamp keep their order."""
    row_indices = np.arange(len(table.times))
    is_descending = np.sign(np.diff(table.times)).sum() < 0
    sequence_numbers = -row_indices if is_descending else row_indices
    seconds = table.times // SECOND_NS * SECOND_NS
    row_order = np.lexsort((sequence_numbers, table.times, table.symbol_indices, seconds))
    group_starts = _find_group_starts([seconds, table.symbol_indices], row_order)
    bars = _aggregate_groups(replace(table, times=seconds), row_order, group_starts)
    bars.values[0] = table.values[0, row_order[group_starts]]
    return replace(bars, is_tick_data=True)


def combine_publishers(
    table: ParsedTable, publisher_ids: IntArray, repairs: list[str]
) -> ParsedTable:
    """Return one bar for each timestamp and symbol, from the bars of all `publisher_ids`.

    The order of trades across publishers is unknown, so the open and close are those of the
    publisher with the most volume in that bar.
    """
    keys = [table.times, table.symbol_indices]
    if "symbol" not in table.column_names_by_role:
        keys.append(table.instrument_ids)
    # Overlapping files repeat a publisher's bar, whose volume must count once.
    is_repeat = pd.DataFrame(dict(enumerate([*keys, publisher_ids]))).duplicated(keep="last")
    row_order = np.lexsort((-publisher_ids, table.values[4], *reversed(keys)))
    row_order = row_order[~is_repeat.to_numpy()[row_order]]
    bars = _aggregate_groups(table, row_order, _find_group_starts(keys, row_order))
    if len(bars.times) < len(table.times):
        repairs.append(
            f"Combined {len(table.times):,} bars of {len(np.unique(publisher_ids)):,} publishers "
            f"into {format_count(len(bars.times), 'bar')}, each with the total volume and range, "
            "and the open and close of the publisher with the most volume."
        )
    return bars


def _find_group_starts(keys: list[IntArray], row_order: IntArray) -> IntArray:
    """Return the indices into `row_order` at which one of `keys` changes, starting with 0."""
    has_changed = np.logical_or.reduce([np.diff(key[row_order]) != 0 for key in keys])
    return np.flatnonzero(np.r_[True, has_changed])


def _aggregate_groups(
    table: ParsedTable, row_order: IntArray, group_starts: IntArray
) -> ParsedTable:
    """Return the last row of each group, with the group's high, low and total volume."""
    last_rows = row_order[np.r_[group_starts[1:], len(row_order)] - 1]
    values = table.values[:, last_rows]
    for column_index, operation in ((1, np.maximum), (2, np.minimum), (4, np.add)):
        values[column_index] = operation.reduceat(
            table.values[column_index, row_order], group_starts
        )
    return replace(
        table,
        row_locations=table.row_locations[last_rows],
        times=table.times[last_rows],
        values=values,
        symbol_indices=table.symbol_indices[last_rows],
        instrument_ids=table.instrument_ids[last_rows],
        action_columns={role: column[last_rows] for role, column in table.action_columns.items()},
    )
