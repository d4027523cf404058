"""Parse a dated series that has no open, high and low, such as a download from FRED."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from engine.data.loading.column_mapping import ColumnMapping, get_column_label
from engine.data.loading.column_names import find_columns_by_role, select_shortest_names
from engine.data.loading.mapping_inference import find_assigned_columns
from engine.data.loading.number_parsing import parse_numeric_columns
from engine.data.loading.optional_columns import find_symbol_column
from engine.data.loading.positional_mapping import get_sample_row
from engine.data.loading.raw_table import RawTable, create_zero_column
from engine.data.loading.timestamp_columns import find_timestamp_columns
from engine.data.loading.timestamp_parsing import parse_timestamps
from engine.errors import InputError
from engine.expressions.tree import Column
from engine.settings import Settings
from engine.text import format_names, suggest_name

MAX_LISTED_COLUMNS = 12


@dataclass(frozen=True)
class SeriesTable:
    frame: pd.DataFrame  # the requested columns, indexed by Unix nanoseconds
    has_timezone: bool
    time_column_name: str


def normalise_column_name(name: str) -> str:
    """Return the identifier by which an expression names a join's column: adj_close, _10_yr."""
    identifier = re.sub(r"\W+", "_", name.lower()).strip("_")
    return f"_{identifier}" if identifier[:1].isdigit() else identifier


def build_unknown_column_error(column: Column, valid_names: Sequence[str]) -> InputError:
    qualified_names = [f"{column.join}.{name}" for name in valid_names]
    advice = suggest_name(column.name, valid_names).replace("mean ", f"mean {column.join}.")
    if not valid_names:
        advice = " None of its columns holds numbers."
    elif not advice:
        advice = f" It has {format_names(qualified_names, MAX_LISTED_COLUMNS)}."
    return column.location.build_error(f"{column.join} has no column {column.name}.{advice}")


def parse_series(table: RawTable, columns: Sequence[Column], settings: Settings) -> SeriesTable:
    header = table.column_names or [""] * len(table.columns)
    names = [normalise_column_name(get_column_label(table, index)) for index in range(len(header))]
    assigned_indices = find_assigned_columns(table, settings.columns)
    named_indices = [names.index(column.name) for column in columns if column.name in names]
    date_index = assigned_indices.get("time", names.index("date") if "date" in names else None)
    time_index, time_of_day_index = find_timestamp_columns(
        header, get_sample_row(table), named_indices, date_index
    )
    time_index = time_index or 0
    if len(names) == 2:  # the other column holds the values, whatever its name
        time_of_day_index = None
    time_of_day_index = assigned_indices.get("time_of_day", time_of_day_index)
    time_indices = [index for index in (time_index, time_of_day_index) if index is not None]
    symbol_index = assigned_indices.get(
        "symbol", find_symbol_column(table, time_indices, named_indices, settings)
    )
    if symbol_index is not None:
        table = _select_symbol(table, symbol_index, settings.symbol)

    index_by_name = {
        name: index
        for index, name in enumerate(names)
        if index not in (*time_indices, symbol_index) and _is_value_column(table, index)
    }
    close_index = assigned_indices.get("close", _find_close_index(header, index_by_name))
    if close_index is not None:
        index_by_name["close"] = close_index
    for column in columns:
        if column.name not in index_by_name:
            raise build_unknown_column_error(column, list(index_by_name))

    mapping = ColumnMapping(time_index, time_of_day_index, {}, [], symbol_index)
    times, has_timezone = parse_timestamps(table, mapping, create_zero_column(len(table)), settings)
    values = np.empty((len(columns), len(table)))
    if columns:
        indices = [index_by_name[column.name] for column in columns]
        parse_numeric_columns(table, indices, [], [], list(values))
    frame = pd.DataFrame(values.T, times, [column.name for column in columns])
    return SeriesTable(frame.where(np.isfinite(frame)), has_timezone, header[time_index])


def _is_value_column(table: RawTable, index: int) -> bool:
    """Return False for text, and for the row numbers that pandas writes without a name."""
    name = table.column_names[index] if table.column_names else "unnamed"
    if not name or name.startswith("__index"):
        return False
    cells = table.columns[index].to_pandas().astype("str")
    return bool(cells.str.match(r"\W*\d").any())


def _find_close_index(header: list[str], index_by_name: dict[str, int]) -> int | None:
    """Return the only column of values, or else the one whose name means a closing price."""
    indices = list(index_by_name.values())
    if len(indices) > 1:
        close_indices = [each for each in find_columns_by_role("close", header) if each in indices]
        indices = select_shortest_names(close_indices, header)
    return indices[0] if len(indices) == 1 else None


def _select_symbol(table: RawTable, symbol_index: int, symbol: str | None) -> RawTable:
    cells = pc.utf8_upper(table.get_string_column(symbol_index))
    symbols = sorted(pc.unique(cells).to_pylist())
    if symbol is None and len(symbols) == 1:
        return table
    if symbol is None or symbol.upper() not in symbols:
        raise InputError(
            f"{table.first_file_name} holds {format_names(symbols)}; expected one of them as the "
            f"join's symbol, found {symbol or 'none'}."
        )
    return table.filter_rows(pc.equal(cells, symbol.upper()))
