"""The rows of all files of a source, each with its file and row number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.data.loading.raw_table import ROW_NUMBER_BITS, format_row_location
from engine.errors import InputError

SELECT_FILES_ADVICE = (
    "Pass --data one file, or a quoted glob that matches the files of one series. "
    "For an archive or a workbook, first extract those files or save the sheet by itself."
)


class MixedFilesError(InputError):
    """The bars of two files are not one series."""


@dataclass(frozen=True)
class SourceRows:
    """Concatenated rows in file order. The rows of one file are contiguous."""

    file_names: list[str]
    row_locations: IntArray  # as in RawTable
    times: IntArray
    values: FloatArray  # (open, high, low, close, volume, extras) x rows

    @cached_property
    def file_indices(self) -> IntArray:
        return self.row_locations >> ROW_NUMBER_BITS

    @cached_property
    def file_slices(self) -> dict[int, slice]:
        """The rows of each file that has any, by index into `file_names`."""
        if len(self.file_names) == 1:
            return {0: slice(0, len(self.times))}
        starts = np.flatnonzero(np.diff(self.file_indices, prepend=-1)).tolist()
        stops = [*starts[1:], len(self.times)]
        return {
            int(self.file_indices[start]): slice(start, stop)
            for start, stop in zip(starts, stops, strict=True)
        }

    @cached_property
    def file_time_ranges(self) -> IntArray:
        """The earliest and latest time of each file, with shape (2, files)."""
        time_ranges = np.zeros((2, len(self.file_names)), np.int64)
        for file_index, rows in self.file_slices.items():
            time_ranges[:, file_index] = self.times[rows].min(), self.times[rows].max()
        return time_ranges

    @cached_property
    def is_file_newest_first(self) -> NDArray[np.bool_]:
        is_newest_first = np.zeros(len(self.file_names), bool)
        for file_index, rows in self.file_slices.items():
            is_newest_first[file_index] = self.times[rows.start] > self.times[rows.stop - 1]
        return is_newest_first

    def get_file_name(self, row_index: int) -> str:
        return self.file_names[int(self.file_indices[row_index])]

    def format_location(self, row_index: int) -> str:
        return format_row_location(self.file_names, self.row_locations[row_index])

    def describe_row(self, row_index: int) -> str:
        """Return the location and the values of a row."""
        formatted_values = " ".join(f"{value:.10g}" for value in self.values[:, row_index])
        return f"{self.format_location(row_index)} ({formatted_values})"
