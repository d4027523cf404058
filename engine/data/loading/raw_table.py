"""Unparsed columns of a file with the location of each row, and the input size limits."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from engine.array_types import IntArray
from engine.errors import InputError

MAX_FILE_BYTES = 2 * 2**30
MAX_BAR_COUNT = 20_000_000
BLOCK_BYTES = 4 * 2**20  # text is read and parsed in blocks of this size
ROW_NUMBER_BITS = 32


class NoBarsError(InputError):
    """A file contains no bars. In a directory or an archive, the loader skips that file."""

    def __init__(self, file_name: str) -> None:
        super().__init__(
            f"{file_name} holds no bars: expected rows of timestamp, open, high, low and close."
        )
        self.file_name = file_name


class TooFewBarsError(InputError):
    """A series has fewer than 2 bars. With --symbols all, the loader skips that symbol."""


class TentativeTableError(NoBarsError):
    """A file that does not look like bars is no valid table. Beside bars, the loader skips it."""

    def __init__(self, file_name: str, cause: InputError) -> None:
        super().__init__(file_name)
        self.cause = cause


@dataclass(frozen=True)
class RawTable:
    """Columns as stored in one or more files. Text cells are not parsed yet."""

    file_names: list[str]
    column_names: list[str] | None  # None if the file has no header
    columns: list[pa.ChunkedArray]  # a column that was not read has the null type
    row_locations: IntArray  # (index into file_names << ROW_NUMBER_BITS) + row number in that file
    # The rows do not look like bars. They may be trades, quotes or a vendor's metadata.
    is_tentative: bool = False
    # For each file, its path within the source: directories, archives, file name and sheet.
    file_paths: list[tuple[str, ...]] = field(default_factory=lambda: [()])

    @property
    def first_file_name(self) -> str:
        return self.file_names[0]

    def __len__(self) -> int:
        return len(self.row_locations)

    def build_row_error(self, row_index: int, message: str) -> InputError:
        """Return an error that prefixes `message` with the file and row number of `row_index`."""
        location = format_row_location(self.file_names, self.row_locations[row_index])
        return InputError(f"{location}: {message}")

    def filter_rows(self, mask: pa.ChunkedArray) -> "RawTable":
        """Return the rows where `mask` is true."""
        if pc.all(mask).as_py():
            return self
        columns = [column.filter(mask) for column in self.columns]
        return replace(self, columns=columns, row_locations=self.row_locations[mask.to_numpy()])

    def take_rows(self, row_indices: IntArray) -> "RawTable":
        columns = [column.take(row_indices) for column in self.columns]
        return replace(self, columns=columns, row_locations=self.row_locations[row_indices])

    def slice_rows(self, start: int, stop: int) -> "RawTable":
        columns = [column[start:stop] for column in self.columns]
        return replace(self, columns=columns, row_locations=self.row_locations[start:stop])

    def drop_other_files(self) -> "RawTable":
        """Return the same rows, without the names of the files that have none of them."""
        if len(self.file_names) == 1:
            return self
        old_indices, row_numbers = np.divmod(self.row_locations, 1 << ROW_NUMBER_BITS)
        new_indices, kept_indices = pd.factorize(old_indices)
        return replace(
            self,
            file_names=[self.file_names[index] for index in kept_indices],
            file_paths=[self.file_paths[index] for index in kept_indices],
            row_locations=(new_indices << ROW_NUMBER_BITS) + row_numbers,
        )

    def prefix_paths(self, parts: tuple[str, ...]) -> "RawTable":
        return replace(self, file_paths=[(*parts, *path) for path in self.file_paths])

    def get_string_column(self, column_index: int) -> pa.ChunkedArray:
        """Return a column cast to strings, with "" for null."""
        column = self.columns[column_index].cast(pa.string())
        return column.fill_null("") if column.null_count else column

    def get_first_row(self) -> list[str]:
        return [str(column[0].as_py()) for column in self.columns]


def format_row_location(file_names: list[str], row_location: int) -> str:
    """Format an element of `RawTable.row_locations` as "bars.csv, row 12"."""
    file_index, row_number = divmod(int(row_location), 1 << ROW_NUMBER_BITS)
    return f"{file_names[file_index]}, row {row_number:,}"


def create_zero_column(row_count: int) -> IntArray:
    """Return a read-only column of zeros that occupies no memory."""
    return np.broadcast_to(np.int64(0), row_count)


def fill_unread_columns(
    columns_by_index: dict[int, pa.ChunkedArray], column_count: int
) -> list[pa.ChunkedArray]:
    """Return `column_count` columns, with a null column at each missing index."""
    null_column = pa.chunked_array([pa.nulls(len(columns_by_index[0]))])
    return [columns_by_index.get(index, null_column) for index in range(column_count)]


def convert_arrow_table(file_name: str, table: pa.Table) -> RawTable:
    """Convert `table` to a RawTable, replacing each pandas period with its start timestamp."""
    if not len(table):
        raise NoBarsError(file_name)
    columns = table.columns
    pandas_metadata = table.schema.pandas_metadata or {}
    for column_metadata in pandas_metadata.get("columns", []):
        numpy_type = column_metadata["numpy_type"]
        # Periods are stored as ordinals, which would be misread as Unix timestamps.
        if numpy_type.startswith("period[") and column_metadata["field_name"] in table.column_names:
            column_index = table.column_names.index(column_metadata["field_name"])
            frequency = numpy_type.removeprefix("period[").removesuffix("]")
            ordinals = columns[column_index].cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
            periods = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency)
            columns[column_index] = pa.chunked_array([pa.array(periods.to_timestamp())])
    row_numbers = np.arange(len(table)) + 1
    return RawTable([file_name], table.column_names, columns, row_numbers)


def check_bar_limit(bar_count: int, source_name: str) -> None:
    if bar_count > MAX_BAR_COUNT:
        raise InputError(
            f"{source_name} exceeds the limit of {MAX_BAR_COUNT:,} bars: "
            f"found at least {bar_count:,}."
        )


def check_size_limit(byte_count: int, file_name: str) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise InputError(
            f"{file_name} exceeds the size limit of {MAX_FILE_BYTES / 2**30:g} GiB uncompressed: "
            f"found at least {byte_count:,} bytes."
        )


def merge_tables_by_format(tables: list[RawTable]) -> list[RawTable]:
    """Concatenate tables of the same format, so that one file can disambiguate another's dates."""
    if len(tables) == 1:
        return tables
    tables_by_format: dict[str, list[RawTable]] = {}
    for table in tables:
        tables_by_format.setdefault(_build_format_key(table), []).append(table)
    return [_concatenate_tables(group) for group in tables_by_format.values()]


def _build_format_key(table: RawTable) -> str:
    """Return a key of the header, the column types and the punctuation of the first row."""
    first_row = "\n".join(table.get_first_row())
    # A Unix timestamp becomes "#", so that it counts as punctuation.
    masked_row = re.sub(r"(?<![.\d])\d{10,}", "#", first_row)
    punctuation = re.sub(r"[\w.]+", "", masked_row)
    column_types = [column.type for column in table.columns]
    return str((table.column_names, column_types, punctuation))


def _concatenate_tables(tables: list[RawTable]) -> RawTable:
    if len(tables) == 1:
        return tables[0]
    columns = []
    for column_segments in zip(*(table.columns for table in tables), strict=True):
        chunks = []
        for segment in column_segments:
            chunks.extend(segment.chunks)
        columns.append(pa.chunked_array(chunks))
    row_locations = [
        table.row_locations + (file_index << ROW_NUMBER_BITS)
        for file_index, table in enumerate(tables)
    ]
    return RawTable(
        [table.first_file_name for table in tables],
        tables[0].column_names,
        columns,
        np.concatenate(row_locations),
        file_paths=[table.file_paths[0] for table in tables],
    )
