"""Validate prices, and widen a high or low that is slightly off."""

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.data.loading.column_mapping import ColumnMapping, format_columns_advice
from engine.data.loading.raw_table import RawTable, format_row_location
from engine.errors import InputError
from engine.text import format_count

# Adjusted and single-precision prices can lie outside [low, high] by this relative error.
PRICE_RANGE_TOLERANCE = 1e-6
# A price is slightly outside [low, high] within either limit.
MAX_RANGE_EXCESS = 0.03  # as a log ratio
MAX_EXCESS_IN_TYPICAL_RANGES = 2
# A fault in more than this share of the rows lies in the columns, not in single rows.
MAX_FAULTY_SHARE = 0.25
_RUN_LENGTH = 20
_MAX_FAULTY_ROWS_IN_RUN = 17
_DECIMAL_SLIP_TOLERANCE = 0.1  # in powers of 10


def format_rows(table: RawTable, row_indices: IntArray, noun: str = "row") -> tuple[str, str]:
    """Return the count of `row_indices`, such as "2 rows", and the location of the first."""
    location = format_row_location(table.file_names, table.row_locations[row_indices[0]])
    prefix = "first in " if len(row_indices) > 1 else ""
    return format_count(len(row_indices), noun), f"({prefix}{location})"


def build_price_error(
    table: RawTable,
    prices: dict[str, FloatArray],
    is_invalid: NDArray[np.bool_],
    fault: str,
    advice: str,
) -> InputError:
    """Return an error with the location and prices of the first row where `is_invalid` is true."""
    row_index = int(is_invalid.argmax())
    values = ", ".join(f"{role} {column[row_index]:.10g}" for role, column in prices.items())
    message = f"{fault} ({values})"
    if is_invalid.sum() > 1:
        message += f", as in {is_invalid.sum():,} of {len(table):,} rows"
    return table.build_row_error(row_index, f"{message}. {advice}")


def check_prices_positive(
    table: RawTable, mapping: ColumnMapping, prices: dict[str, FloatArray]
) -> None:
    """Raise if one of `prices`, which are columns by role, is infinite or not above 0."""
    if all(column.min() > 0 and column.max() < np.inf for column in prices.values()):
        return
    is_infinite = np.logical_or.reduce([np.isinf(column) for column in prices.values()])
    if is_infinite.any():
        advice = "Correct that cell, or leave it empty if the price is unknown."
        raise build_price_error(table, prices, is_infinite, "a price is infinite", advice)
    is_not_positive = np.logical_or.reduce([column <= 0 for column in prices.values()])
    if not is_not_positive.any():
        return
    if any((column < 0).any() for column in prices.values()):
        advice = (
            "Use a ratio-adjusted series, the unadjusted contracts with a symbol column, or "
            "another contract month or period in which prices stay above 0."
        )
    else:
        advice = (
            "If 0 marks an unknown price, leave that cell empty. If it is a rounded price, export "
            "more decimals. For a difference-adjusted future, use a ratio-adjusted series."
        )
    if mapping.is_positional:
        advice += f" If the columns are in another order: {format_columns_advice(table)}"
    fault = "prices at or below 0 are unsupported, because returns are ratios of prices"
    raise build_price_error(table, prices, is_not_positive, fault, advice)


def widen_ranges(table: RawTable, prices: dict[str, FloatArray], repairs: list[str]) -> None:
    """Set high and low to each bar's price range. Raise for a gross or systematic mismatch."""
    opens, highs, lows, closes = prices.values()
    if all((lows <= column).all() and (column <= highs).all() for column in (opens, closes)):
        return
    max_prices = np.maximum(np.maximum(opens, closes), np.maximum(highs, lows))
    min_prices = np.minimum(np.minimum(opens, closes), np.minimum(highs, lows))
    is_mismatch = max_prices > highs * (1 + PRICE_RANGE_TOLERANCE)
    is_mismatch |= min_prices < lows * (1 - PRICE_RANGE_TOLERANCE)
    if is_mismatch.any():
        _check_mismatch_not_systematic(table, prices, is_mismatch)
        excesses = np.log(np.maximum(max_prices / highs, lows / min_prices))
        typical_range = np.median(np.log(max_prices / min_prices))
        is_gross = excesses > max(MAX_RANGE_EXCESS, MAX_EXCESS_IN_TYPICAL_RANGES * typical_range)
        _check_decimal_slips(table, prices, is_gross)
        # A slipped high or low must not become the opposite extreme.
        max_prices[is_gross] = np.maximum.reduce([opens, closes, highs])[is_gross]
        min_prices[is_gross] = np.minimum.reduce([opens, closes, lows])[is_gross]
        count, location = format_rows(table, np.flatnonzero(is_mismatch), "bar")
        repairs.append(
            f"Widened the high or low of {count} to include the open and close {location}."
        )
    highs[:] = max_prices
    lows[:] = min_prices


def _describe_mismatch(prices: dict[str, FloatArray], is_mismatch: NDArray[np.bool_]) -> str:
    row_index = is_mismatch.argmax()
    if prices["high"][row_index] < max(column[row_index] for column in prices.values()):
        return "the high is not the highest price"
    return "the low is not the lowest price"


def _check_mismatch_not_systematic(
    table: RawTable, prices: dict[str, FloatArray], is_mismatch: NDArray[np.bool_]
) -> None:
    opens, highs, lows, _ = prices.values()
    is_frequent = is_mismatch.mean() > MAX_FAULTY_SHARE
    is_repeated = is_mismatch.sum() > 2 or (highs < lows).any()
    run_counts = np.convolve(is_mismatch, np.ones(_RUN_LENGTH, np.int8))
    if not (is_frequent and is_repeated) and run_counts.max() <= _MAX_FAULTY_ROWS_IN_RUN:
        return
    has_valid_open = (lows <= opens) & (opens <= highs)
    if has_valid_open[is_mismatch].mean() > 0.9:
        advice = (
            "The close may be an adjusted or settlement price beside unadjusted highs and lows: "
            "export all 4 prices on the same basis. Or the columns are swapped. "
        )
    else:
        advice = "The columns may be swapped, or hold only the closes of several symbols. "
    fault = _describe_mismatch(prices, is_mismatch)
    raise build_price_error(
        table, prices, is_mismatch, fault, advice + format_columns_advice(table)
    )


def _check_decimal_slips(
    table: RawTable, prices: dict[str, FloatArray], is_gross: NDArray[np.bool_]
) -> None:
    """Raise unless, in each row of `is_gross`, one price alone is off by a power of 10."""
    exponents = np.log10([column[is_gross] for column in prices.values()])
    exponents -= np.median(exponents, axis=0)
    powers = np.rint(exponents)
    is_near_power = (np.abs(exponents - powers) < _DECIMAL_SLIP_TOLERANCE).all(axis=0)
    is_invalid = is_gross.copy()
    is_invalid[is_gross] = ~is_near_power | (np.count_nonzero(powers, axis=0) != 1)
    if is_invalid.any():
        advice = "Correct the wrong price from another source, or leave it empty to skip that bar."
        fault = _describe_mismatch(prices, is_invalid)
        raise build_price_error(table, prices, is_invalid, fault, advice)


def check_open_before_close(table: RawTable, times: IntArray, values: FloatArray) -> None:
    """Raise if open and close appear swapped. A bar normally opens near the previous close."""
    time_order = np.argsort(times)
    opens = values[0, time_order]
    closes = values[3, time_order]
    total_gap = np.abs(opens[1:] - closes[:-1]).sum()
    total_gap_if_swapped = np.abs(closes[1:] - opens[:-1]).sum()
    if len(opens) >= 20 and total_gap > 3 * total_gap_if_swapped:
        raise InputError(
            f"{table.first_file_name} has no recognised header, and its first price column looks "
            f"like the close; expected the open. {format_columns_advice(table)}"
        )
