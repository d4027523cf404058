"""Resolve rows with the same timestamp: exact repeats, rounded repeats and updated live rows."""

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.data.loading.source_rows import SELECT_FILES_ADVICE, MixedFilesError, SourceRows
from engine.errors import InputError
from engine.text import format_count

BoolArray = NDArray[np.bool_]

# The tolerances are relative.
ROUNDING_TOLERANCE = 1e-5
MAX_PRICE_ROUNDING_ERROR = 5e-3
OPEN_TOLERANCE = 1e-3
MIN_PRICE_DECIMALS = 2
MAX_DECIMALS = 9


def select_unique_rows(
    rows: SourceRows, contract_ids: IntArray, has_timezone: bool, repairs: list[str]
) -> IntArray | slice:
    """Return one row index for each time and contract, in time order. Raise on a conflict."""
    if (rows.times[1:] > rows.times[:-1]).all():
        return slice(None)
    sort_order = np.lexsort((contract_ids, rows.times))
    has_same_time = np.diff(rows.times[sort_order]) == 0
    has_same_contract = np.diff(contract_ids[sort_order]) == 0
    is_repeat = np.r_[False, has_same_time & has_same_contract]
    kept_rows: IntArray = sort_order[~is_repeat]
    repeat_indices = np.flatnonzero(is_repeat)
    repeated_rows = sort_order[repeat_indices]
    bar_indices = repeat_indices - np.arange(len(repeat_indices)) - 1  # into kept_rows
    is_overlap_end = _find_overlap_ends(bar_indices, len(kept_rows))

    previous_values = rows.values[:, sort_order[repeat_indices - 1]]
    is_exact = _are_equal(previous_values, rows.values[:, repeated_rows]).all(axis=0)
    if is_exact.any():
        repairs.append(f"Dropped {is_exact.sum():,} exact repeats of a bar.")
    repeated_rows = repeated_rows[~is_exact]
    bar_indices = bar_indices[~is_exact]

    rounded_count = 0
    outdated_rows: list[int] = []
    while len(bar_indices):  # each iteration compares one more repeat of each bar
        bars, first_indices = np.unique(bar_indices, return_index=True)
        pairs = np.stack([kept_rows[bars], repeated_rows[first_indices]])  # (2, bars)
        previous_closes = rows.values[3, kept_rows[np.maximum(bars - 1, 0)]]
        is_rounded, is_second_more_precise = _compare_precision(rows, pairs, previous_closes)
        is_update, is_second_later = _compare_recency(rows, pairs, is_overlap_end[bars])
        is_conflict = ~(is_rounded | is_update)
        if is_conflict.any():
            first_row, second_row = pairs[:, is_conflict.argmax()]
            raise _build_conflict_error(rows, first_row, second_row, has_timezone)
        keeps_second = np.where(is_rounded, is_second_more_precise, is_second_later)
        kept_rows[bars] = np.where(keeps_second, pairs[1], pairs[0])
        dropped_rows = np.where(keeps_second, pairs[0], pairs[1])
        outdated_rows.extend(dropped_rows[~is_rounded])
        rounded_count += int(is_rounded.sum())
        repeated_rows = np.delete(repeated_rows, first_indices)
        bar_indices = np.delete(bar_indices, first_indices)

    if rounded_count:
        repairs.append(
            f"Dropped {format_count(rounded_count, 'repeat')} of a bar with only a rounding "
            "difference, and kept the more precise row."
        )
    if outdated_rows:
        repairs.append(
            f"Dropped {format_count(len(outdated_rows), 'repeated last row')} "
            f"({rows.format_location(outdated_rows[0])}), and kept the later values of the bar."
        )
    return kept_rows


def _find_overlap_ends(repeated_bar_indices: IntArray, bar_count: int) -> BoolArray:
    """Mark the last of several consecutive repeated bars, where an earlier download ended."""
    is_repeated = np.zeros(bar_count + 2, bool)
    is_repeated[repeated_bar_indices + 1] = True
    return is_repeated[:-2] & is_repeated[1:-1] & ~is_repeated[2:]


def _are_equal(first: FloatArray, second: FloatArray) -> BoolArray:
    are_equal: BoolArray = (first == second) | (np.isnan(first) & np.isnan(second))
    return are_equal


def _count_decimals(values: FloatArray) -> IntArray:
    """Return the number of decimal digits of each value, up to MAX_DECIMALS."""
    decimal_counts = np.zeros(values.shape, np.int64)
    for decimals in range(MAX_DECIMALS):
        decimal_counts += np.abs(values - values.round(decimals)) > 1e-14 * np.abs(values)
    return decimal_counts


def _compare_precision(
    rows: SourceRows, pairs: IntArray, previous_closes: FloatArray
) -> tuple[BoolArray, BoolArray]:
    """Return whether each pair differs only by rounding, and its second row has more digits."""
    first, second = (rows.values[:, row_indices] for row_indices in pairs)
    first_decimals = _count_decimals(first)
    second_decimals = _count_decimals(second)
    decimals = np.minimum(first_decimals, second_decimals)
    # A price can end in zeros by chance, so the precision of a row is that of its longest price.
    price_decimals = np.minimum(first_decimals[:4].max(axis=0), second_decimals[:4].max(axis=0))
    decimals[:4] = np.maximum(price_decimals, MIN_PRICE_DECIMALS)
    max_errors = 0.5001 * 10.0**-decimals
    max_errors[:4] = np.minimum(max_errors[:4], MAX_PRICE_ROUNDING_ERROR * first[:4])
    max_errors = np.maximum(max_errors, ROUNDING_TOLERANCE * np.abs(first))
    is_close = (np.abs(first - second) <= max_errors) | _are_equal(first, second)
    # Some vendors record the previous close as the open.
    opens_at_previous_close = (first[0] == previous_closes) | (second[0] == previous_closes)
    is_close[0] |= opens_at_previous_close & np.isclose(first[0], second[0], OPEN_TOLERANCE, 0)
    is_rounded = np.asarray(is_close.all(axis=0))
    return is_rounded, second_decimals.sum(axis=0) > first_decimals.sum(axis=0)


def _compare_recency(
    rows: SourceRows, pairs: IntArray, is_overlap_end: BoolArray
) -> tuple[BoolArray, BoolArray]:
    """Return whether each pair is a live row and its update, and its second row is the update."""
    first, second = (rows.values[:, row_indices] for row_indices in pairs)
    file_indices = rows.file_indices[pairs]
    is_same_file = file_indices[0] == file_indices[1]
    is_last_in_file = rows.times[pairs] == rows.file_time_ranges[1, file_indices]
    can_be_live = is_last_in_file | (is_overlap_end & is_same_file)
    second_updates_first = can_be_live[0] & _is_continuation(first, second)
    first_updates_second = can_be_live[1] & _is_continuation(second, first)

    # At the end of one file, the row order must agree with the values, and decides if they cannot.
    is_ordered = is_same_file & is_last_in_file[0]
    is_newest_first = rows.is_file_newest_first[file_indices[0]]
    first_updates_second &= ~is_ordered | is_newest_first
    second_updates_first &= ~(is_ordered & first_updates_second)
    return first_updates_second != second_updates_first, second_updates_first


def _is_continuation(earlier: FloatArray, later: FloatArray) -> BoolArray:
    """Return whether more trades could have turned each `earlier` bar into the `later` one."""
    has_same_open = np.isclose(earlier[0], later[0], OPEN_TOLERANCE, 0)
    contains_high = later[1] >= earlier[1] * (1 - ROUNDING_TOLERANCE)
    contains_low = later[2] <= earlier[2] * (1 + ROUNDING_TOLERANCE)
    contains_volume = later[4] >= earlier[4]
    is_continuation: BoolArray = has_same_open & contains_high & contains_low & contains_volume
    return is_continuation


def _build_conflict_error(
    rows: SourceRows, first_row: int, second_row: int, has_timezone: bool
) -> InputError:
    error_type = InputError
    if rows.file_indices[first_row] != rows.file_indices[second_row]:
        error_type = MixedFilesError
        advice = (
            "The files may hold different instruments, or differently adjusted prices of one. "
            f"{SELECT_FILES_ADVICE}"
        )
    elif has_timezone:
        advice = "Remove the incorrect row."
    else:
        advice = (
            "Remove the incorrect row or, if daylight saving time ended then, set the time zone "
            "with --timezone."
        )
    return error_type(
        f"{rows.describe_row(first_row)} and {rows.describe_row(second_row)} have the same "
        f"timestamp but different values. {advice}"
    )
