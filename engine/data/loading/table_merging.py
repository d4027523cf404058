"""Merge parsed tables into one series of bars, sorted by time and without duplicates."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.data.bars import OHLCV_COLUMNS, Bars
from engine.data.loading.adjustment_bases import compute_adjustment_bases
from engine.data.loading.continuous_futures import build_continuous_series, compute_expiry_months
from engine.data.loading.duplicate_rows import select_unique_rows
from engine.data.loading.live_rows import drop_live_rows
from engine.data.loading.mixed_bar_sizes import (
    check_consecutive_bar_sizes,
    check_embedded_daily_bars,
    check_file_bar_sizes,
)
from engine.data.loading.mixed_instruments import check_file_instruments
from engine.data.loading.raw_table import ROW_NUMBER_BITS, create_zero_column
from engine.data.loading.source_rows import SourceRows
from engine.data.loading.stock_tickers import infer_series_symbol
from engine.data.loading.symbols import is_continuous
from engine.errors import InputError
from engine.instruments import choose_instrument, resolve_instrument
from engine.setting_enums import TimestampPosition
from engine.settings import Settings


@dataclass(frozen=True)
class ParsedTable:
    """The validated rows of a RawTable, in file order."""

    file_names: list[str]
    row_locations: IntArray
    times: IntArray
    values: FloatArray  # (open, high, low, close, volume, extras) x rows
    symbol_indices: IntArray  # each row's index into the selected symbols
    instrument_ids: IntArray  # the vendor's ID of each row's contract, or 0
    column_names_by_role: dict[str, str]
    has_timezone: bool
    # By role (adjusted_close, dividend, split): the column's values, with NaN for an empty cell.
    action_columns: dict[str, FloatArray] = field(default_factory=dict)
    is_tick_data: bool = False  # the rows are trades or quotes, aggregated to 1-second bars


def merge_parsed_tables(
    tables: list[ParsedTable], symbols: list[str], settings: Settings, repairs: list[str]
) -> tuple[Bars, dict[str, FloatArray]]:
    """Return one series of bars and its action columns, and report dropped rows in `repairs`."""
    rows = _concatenate_rows(tables)
    contract_ids, symbol_indices, contract_symbols = _infer_contracts(tables, rows.times, symbols)
    has_one_symbol = len(symbols) == 1
    row_indices = _select_rows(tables, rows, contract_ids, has_one_symbol, settings, repairs)
    values = np.ascontiguousarray(rows.values[:, row_indices])
    action_columns = {}
    if len(contract_symbols) == 1:
        action_columns = _merge_action_columns(tables, rows, row_indices)
    symbol = infer_series_symbol(symbols, values[3], action_columns)
    instrument = resolve_instrument(choose_instrument(settings, symbol)[0])
    bars = Bars(
        rows.times[row_indices],
        **dict(zip(OHLCV_COLUMNS, values, strict=False)),
        timezone=settings.timezone,
        symbol=symbol,
        extras=dict(zip(settings.own_columns, values[len(OHLCV_COLUMNS) :], strict=True)),
        timestamp_position=settings.timestamp_position or TimestampPosition.START,
        session_start=instrument.session_start,
    )
    if len(contract_symbols) > 1:
        bars = build_continuous_series(
            bars,
            contract_ids[row_indices],
            symbol_indices[row_indices],
            contract_symbols,
            has_continuous_symbol=has_one_symbol,
        )
    elif not any(table.is_tick_data for table in tables):
        check_embedded_daily_bars(bars, rows, row_indices)
    filled_extras = {}
    for column_name, column in bars.extras.items():
        filled_extras[column_name] = np.asarray(pd.Series(column).ffill(), np.float64)
    return replace(bars, extras=filled_extras), action_columns


def _concatenate_rows(tables: list[ParsedTable]) -> SourceRows:
    file_names: list[str] = []
    row_locations = []
    for table in tables:
        offset = len(file_names) << ROW_NUMBER_BITS
        row_locations.append(table.row_locations + offset if offset else table.row_locations)
        file_names.extend(table.file_names)
    return SourceRows(
        file_names,
        _concatenate(row_locations),
        _concatenate([table.times for table in tables]),
        _concatenate([table.values for table in tables]),
    )


def _concatenate(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    """Join `arrays` along the last axis. A single array is not copied."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)


def _select_rows(
    tables: list[ParsedTable],
    rows: SourceRows,
    contract_ids: IntArray,
    has_one_symbol: bool,
    settings: Settings,
    repairs: list[str],
) -> IntArray | slice:
    """Return the indices of the rows to keep, in time order. Raise if the sources are mixed."""
    has_fixed_duration = not any(table.is_tick_data for table in tables)
    if has_fixed_duration:
        check_file_bar_sizes(rows)
    if has_fixed_duration and has_one_symbol:
        check_consecutive_bar_sizes(rows)
    has_timezone = all(table.has_timezone for table in tables)
    row_indices = select_unique_rows(rows, contract_ids, has_timezone, repairs)
    # The fingerprint of a format 1 run, which has repair_bad_prints=false, includes a live row.
    if has_fixed_duration and has_one_symbol and settings.repair_bad_prints:
        row_indices = drop_live_rows(rows, row_indices, settings.timezone, repairs)
    if has_one_symbol and not all("symbol" in table.column_names_by_role for table in tables):
        check_file_instruments(rows, row_indices)
    return row_indices


def _merge_action_columns(
    tables: list[ParsedTable], rows: SourceRows, row_indices: IntArray | slice
) -> dict[str, FloatArray]:
    """Concatenate each action column, with NaN for the rows of a table that lacks it.

    Overlapping files add the column adjustment_base: the scale of each adjusted close.
    """
    merged_columns = {}
    for role in {role for table in tables for role in table.action_columns}:
        parts = [
            table.action_columns.get(role, np.full(len(table.times), np.nan)) for table in tables
        ]
        column = _concatenate(parts)
        merged_columns[role] = column[row_indices]
        if (
            role == "adjusted_close"
            and len(rows.file_names) > 1
            and not isinstance(row_indices, slice)
        ):
            merged_columns["adjustment_base"] = compute_adjustment_bases(rows, column, row_indices)
    return merged_columns


def _infer_contracts(
    tables: list[ParsedTable], times: IntArray, symbols: list[str]
) -> tuple[IntArray, IntArray, list[str]]:
    """Return each row's contract ID, each row's symbol index, and the symbols that it indexes."""
    symbol_indices = _concatenate([table.symbol_indices for table in tables])
    if len(symbols) > 1:
        return compute_expiry_months(times, symbol_indices, symbols), symbol_indices, symbols
    instrument_ids = _concatenate([table.instrument_ids for table in tables])
    if is_continuous(symbols[0]) and instrument_ids.any():
        # Under a continuous symbol, only instrument_id distinguishes the contracts.
        time_order = np.argsort(times, kind="stable")
        sorted_contract_ids, unique_ids = pd.factorize(instrument_ids[time_order])
        contract_ids = sorted_contract_ids[np.argsort(time_order)]
        contract_symbols = [f"{symbols[0]} #{unique_id}".strip() for unique_id in unique_ids]
        return contract_ids, contract_ids, contract_symbols
    if "symbol" not in tables[0].column_names_by_role and np.ptp(instrument_ids):
        raise InputError(
            f"{tables[0].file_names[0]} has several values of instrument_id and no symbol column. "
            "Export it with symbols or, if it is one continuous future, pass --symbol ES.c.0."
        )
    # instrument_id is ignored here, because some exchanges assign a stock a new one every day.
    return create_zero_column(len(times)), symbol_indices, symbols
