"""Read the files of a source, or a DataFrame, into unparsed tables."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from engine.data.loading.column_names import find_columns_by_alias, find_columns_by_role
from engine.data.loading.column_selection import RequestedNames, list_requested_names
from engine.data.loading.file_formats import read_file
from engine.data.loading.raw_table import (
    NoBarsError,
    RawTable,
    TentativeTableError,
    check_bar_limit,
    convert_arrow_table,
    merge_tables_by_format,
)
from engine.data_source import Source
from engine.errors import InputError
from engine.settings import Settings

_MAX_LISTED_FILES = 5


def serialise_to_parquet(frame: pd.DataFrame) -> bytes:
    """Return the content of a Parquet file that loads to the same bars as `frame`."""
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(_convert_frame_to_arrow(frame), buffer)
    return buffer.getvalue()


def _convert_frame_to_arrow(frame: pd.DataFrame) -> pa.Table:
    try:
        return pa.Table.from_pandas(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"Cannot read the DataFrame: {error}") from None


def get_source_label(source: Source | pd.DataFrame) -> str:
    return "The DataFrame" if isinstance(source, pd.DataFrame) else source.label


def read_tables(
    source: Source | pd.DataFrame, source_label: str, settings: Settings, repairs: list[str]
) -> list[RawTable]:
    """Return one table for each format in `source`, and report skipped files in `repairs`."""
    if isinstance(source, pd.DataFrame):
        check_bar_limit(len(source), source_label)
        return [convert_arrow_table(source_label, _convert_frame_to_arrow(source))]
    requested_names = list_requested_names(settings)
    tables = []
    skipped_errors = []
    bar_count = 0
    for path in source.files:
        for table_or_error in read_file(path, requested_names):
            if isinstance(table_or_error, NoBarsError):
                skipped_errors.append(table_or_error)
                continue
            tables.append(table_or_error.prefix_paths(source.get_relative_parts(path)))
            bar_count += len(table_or_error)
            check_bar_limit(bar_count, source_label)
    if all(table.is_tentative for table in tables):
        for error in skipped_errors:
            if isinstance(error, TentativeTableError):
                raise error.cause
    if not tables:
        raise NoBarsError(source_label)
    priorities = [_compute_table_priority(table, requested_names) for table in tables]
    max_priority = max(priorities)
    price_tables = []
    skipped_file_names = [error.file_name for error in skipped_errors]
    for table, priority in zip(tables, priorities, strict=True):
        if priority == max_priority:
            price_tables.append(table)
        else:
            skipped_file_names.append(table.first_file_name)
    if skipped_file_names:
        file_list = ", ".join(skipped_file_names[:_MAX_LISTED_FILES])
        if len(skipped_file_names) > _MAX_LISTED_FILES:
            file_list += f" and {len(skipped_file_names) - _MAX_LISTED_FILES:,} more"
        repairs.append(f"Found no bars in {file_list}.")
    return merge_tables_by_format(price_tables)


def _compute_table_priority(table: RawTable, requested_names: RequestedNames) -> int:
    """Return 2 for bars, 1 for trades or quotes, and 0 for what may be a vendor's metadata."""
    if not table.is_tentative:
        return 2
    if table.column_names is None:
        return 1
    has_requested_name = any(name.lower() in requested_names for name in table.column_names)
    has_price = any(find_columns_by_role(role, table.column_names) for role in ("close", "price"))
    has_quote = bool(find_columns_by_alias("bid", table.column_names))
    return int(has_requested_name or has_price or has_quote)
