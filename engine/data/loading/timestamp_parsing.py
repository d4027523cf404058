"""Convert the timestamp column of a table to Unix nanoseconds."""

import re
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.data.bars import DAY_NS, SECOND_NS
from engine.data.loading.column_casting import cast_column
from engine.data.loading.column_mapping import ColumnMapping
from engine.data.loading.raw_table import ROW_NUMBER_BITS, RawTable
from engine.data.loading.timestamp_formats import check_timestamps_valid, parse_formatted_timestamps
from engine.settings import Settings

_UNIX_EPOCH_SERIAL_DATE = 25_569  # 1970-01-01 as a spreadsheet serial date
_MAX_SERIAL_DATE = 55_000  # in 2050
_SECONDS_PER_DAY = 86_400
_UNIT_LIMITS = (1e11, 1e14, 1e17)  # the largest timestamps in s, ms and us
_MICROSECONDS_PER_UNIT = np.array([1e6, 1e3, 1, 1e-3])


def parse_timestamps(
    table: RawTable, mapping: ColumnMapping, symbol_indices: IntArray, settings: Settings
) -> tuple[IntArray, bool]:
    """Return Unix nanoseconds, and whether the timestamps specify their time zone.

    Naive timestamps are in `settings.timezone`. `symbol_indices` identifies each row's contract.
    """
    column = table.columns[mapping.timestamp_index]
    if column.null_count:
        row_index = pc.index(column.is_null(), True).as_py()
        raise table.build_row_error(
            row_index, "the timestamp is empty. Enter the time of that row."
        )
    if mapping.time_of_day_index is not None:
        column = _combine_date_and_time(column, table.columns[mapping.time_of_day_index])
    timezone = settings.timezone
    has_timezone_name = False
    suffix_match = re.search(r" (\w+/[\w/+-]+)$", str(column[0].as_py()))
    if suffix_match and suffix_match[1] in available_timezones():
        has_timezone_name = True
        timezone = suffix_match[1]
        column = pc.replace_substring(column, suffix_match[0], "")
    times, is_aware = _parse_column(table, column, settings.day_first)
    has_naive_rows = not is_aware.all()
    if has_naive_rows and timezone != "UTC":
        naive_rows = np.flatnonzero(~is_aware)
        times[naive_rows] = _convert_local_to_utc(
            table, times[naive_rows], naive_rows, symbol_indices, timezone, mapping.is_tick_data
        )
    return times, has_timezone_name or not has_naive_rows


def _combine_date_and_time(
    date_column: pa.ChunkedArray, time_column: pa.ChunkedArray
) -> pa.ChunkedArray:
    dates = date_column.cast(pa.string())
    if pc.max(pc.binary_length(dates)).as_py() > len("2024-01-31"):
        dates = pc.replace_substring_regex(dates, r"[ T]00:00:00[.0]*$", "")
    times_of_day = time_column.cast(pa.string())
    if times_of_day.null_count:
        times_of_day = times_of_day.fill_null("?")
    if pc.all(pc.utf8_is_digit(times_of_day)).as_py():
        # HHMMSS or HHMM, possibly without leading zeros.
        max_length = pc.max(pc.utf8_length(times_of_day)).as_py()
        padded_length = 6 if max_length > 4 else 4
        times_of_day = pc.utf8_lpad(times_of_day, padded_length, "0")
    return pc.binary_join_element_wise(dates, times_of_day, " ")


def _parse_column(
    table: RawTable, column: pa.ChunkedArray, day_first: bool | None
) -> tuple[IntArray, NDArray[np.bool_]]:
    """Return nanoseconds, and a mask that is true for UTC values and false for naive ones."""
    if pa.types.is_timestamp(column.type):
        times = _cast_timestamps_to_nanoseconds(table, column)
        return _build_parse_result(times, is_aware=column.type.tz is not None)
    if pa.types.is_floating(column.type):
        # A direct cast to string would use exponent notation.
        decimal_strings = column.cast(pa.decimal128(38, 9), safe=False).cast(pa.string())
        column = pc.replace_substring_regex(decimal_strings, r"\.0*$", "")
    cells = column.cast(pa.string())
    first_cell = cells[0].as_py()
    is_compact_date = len(first_cell) in (8, 12, 14) and first_cell.startswith(("19", "20"))
    is_numeric = first_cell.replace(".", "", 1).replace("e+", "").isdigit()
    if is_numeric and not is_compact_date:
        times, is_aware = _parse_numeric_timestamps(table, cells)
        return _build_parse_result(times, is_aware)
    is_aware = first_cell.endswith("Z") or any(sign in first_cell[10:] for sign in "+-")
    times = np.empty(len(cells), np.int64)
    try:
        cast_column(cells, pa.timestamp("ns", "UTC" if is_aware else None), times.view("M8[ns]"))
    except pa.ArrowInvalid:
        return parse_formatted_timestamps(table, cells, day_first)
    return _build_parse_result(times, is_aware)


def _build_parse_result(times: IntArray, is_aware: bool) -> tuple[IntArray, NDArray[np.bool_]]:
    """Return `times` as a writable array, and `is_aware` repeated for each row."""
    return np.require(times, np.int64, "W"), np.full(len(times), is_aware)


def _cast_timestamps_to_nanoseconds(table: RawTable, column: pa.ChunkedArray) -> IntArray:
    try:
        timestamps = column.cast(pa.timestamp("ns", column.type.tz))
    except pa.ArrowInvalid:
        years = pc.year(column).to_numpy()
        row_index = int(np.abs(years - 1970).argmax())
        raise table.build_row_error(
            row_index, f"the year {years[row_index]} is out of range for a nanosecond timestamp."
        ) from None
    times: IntArray = timestamps.cast(pa.int64()).to_numpy()
    return times


def _parse_numeric_timestamps(table: RawTable, cells: pa.ChunkedArray) -> tuple[IntArray, bool]:
    """Parse Unix timestamps or spreadsheet serial dates. Return nanoseconds and whether UTC.

    The magnitude of each Unix timestamp determines its unit: s, ms, us or ns.
    """
    integer_parts = cells
    is_integer = pc.ascii_is_decimal(cells)
    if not pc.all(is_integer).as_py():
        integer_parts = pc.replace_substring_regex(cells, r"\.\d*$", "")
        is_integer = pc.ascii_is_decimal(integer_parts)
    digit_counts = pc.binary_length(integer_parts).to_numpy()
    is_number = is_integer.to_numpy() & (digit_counts >= 5) & (digit_counts <= 19)
    check_timestamps_valid(table, cells, is_number)
    numbers = np.empty(len(cells))
    cast_column(cells, pa.float64(), numbers)
    _check_not_time_of_day(table, cells, numbers)
    if numbers.max() < 1e5:
        seconds = np.rint((numbers - _UNIX_EPOCH_SERIAL_DATE) * _SECONDS_PER_DAY)
        return seconds.astype(np.int64) * SECOND_NS, False
    unit_indices = np.searchsorted(_UNIT_LIMITS, [numbers.min(), numbers.max()])
    has_one_unit = unit_indices[0] == unit_indices[1]
    unit_indices = unit_indices[:1] if has_one_unit else np.searchsorted(_UNIT_LIMITS, numbers)
    microseconds = np.multiply(numbers, _MICROSECONDS_PER_UNIT[unit_indices], out=numbers)
    np.rint(microseconds, out=microseconds)
    check_timestamps_valid(table, cells, (microseconds > 1e13) & (microseconds < 9e15))
    return np.multiply(microseconds, 1000, dtype=np.int64, casting="unsafe"), True


def _check_not_time_of_day(table: RawTable, cells: pa.ChunkedArray, numbers: FloatArray) -> None:
    """Raise if `numbers` count from midnight, which would be misread as dates."""
    if numbers.max() > 1000 * _SECONDS_PER_DAY:
        return
    intervals = np.diff(numbers)
    if numbers.max() < 1e5:
        unit = "seconds"
        has_minute_intervals = len(intervals) > 1 and intervals.any() and not (intervals % 60).any()
        is_time_of_day = has_minute_intervals or numbers.max() > _MAX_SERIAL_DATE
    else:
        unit = "milliseconds"
        is_time_of_day = (intervals % _SECONDS_PER_DAY).any()
    if is_time_of_day:
        raise table.build_row_error(
            0,
            f"the timestamp {cells[0]} looks like {unit} since midnight, with no date. "
            "Write each timestamp with its date, such as 2024-01-31 14:30:00.",
        )


def _convert_local_to_utc(
    table: RawTable,
    local_times: IntArray,
    row_indices: IntArray,
    symbol_indices: IntArray,
    timezone: str,
    is_tick_data: bool,
) -> IntArray:
    """Convert `local_times`, the naive timestamps at `row_indices`, from `timezone` to UTC.

    When daylight saving time ends, an ambiguous time is the second occurrence if an earlier row
    of the same file, symbol and day has already reached it. Ticks may share a timestamp, so an
    earlier tick must have passed it.
    """
    naive_timestamps = pd.DatetimeIndex(local_times.view("M8[ns]"))
    is_ambiguous = naive_timestamps.tz_localize(
        timezone, ambiguous="NaT", nonexistent="shift_forward"
    ).isna()
    ambiguous_indices = np.flatnonzero(is_ambiguous)
    is_descending = np.sign(np.diff(local_times)).sum() < 0
    if is_descending:
        ambiguous_indices = ambiguous_indices[::-1]
    ambiguous_rows = row_indices[ambiguous_indices]
    ambiguous_times = local_times[ambiguous_indices]
    file_indices = table.row_locations[ambiguous_rows] >> ROW_NUMBER_BITS
    group_keys = [file_indices, symbol_indices[ambiguous_rows], ambiguous_times // DAY_NS]
    times_of_day = pd.Series(ambiguous_times % DAY_NS)
    previous_maxima = times_of_day.groupby(group_keys).cummax().groupby(group_keys).shift()
    is_first_occurrence = np.ones(len(local_times), bool)
    is_repeated = times_of_day < previous_maxima
    if not is_tick_data:
        is_repeated |= times_of_day == previous_maxima
    is_first_occurrence[ambiguous_indices] = ~is_repeated

    # Some time zones skip midnight, which must not invalidate a date without a time of day.
    is_date_only = not (local_times % DAY_NS).any()
    aware_timestamps = naive_timestamps.tz_localize(
        timezone,
        ambiguous=is_first_occurrence,
        nonexistent="shift_forward" if is_date_only else "NaT",
    )
    if aware_timestamps.hasnans:
        index = int(aware_timestamps.isna().argmax())
        raise table.build_row_error(
            row_indices[index],
            f"the local time {naive_timestamps[index]} does not exist in {timezone}, "
            "so the file uses another time zone. Name that zone with --timezone.",
        )
    return aware_timestamps.tz_convert(None).to_numpy().view(np.int64)
