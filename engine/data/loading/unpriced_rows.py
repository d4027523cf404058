"""Find the rows without prices, and move their dividends and splits to rows with prices."""

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.data.loading.price_validation import MAX_FAULTY_SHARE, build_price_error
from engine.data.loading.raw_table import RawTable
from engine.data.loading.value_parsing import ParsedColumns


def find_unpriced_rows(table: RawTable, columns: ParsedColumns) -> NDArray[np.bool_]:
    """Return a mask of the placeholder rows, and of the few rows that lack some of their prices.

    A placeholder has only empty or zero prices, or has no volume and no price but the close.
    """
    prices = list(columns.prices.values())
    if all((column > 0).all() for column in prices):
        return np.zeros(len(table), bool)
    is_empty = np.isnan(prices)
    is_absent = is_empty | np.equal(prices, 0)
    if "close" not in columns.prices:
        return np.asarray(is_absent.any(axis=0))
    is_placeholder = is_absent[:3].all(axis=0) & (is_absent[3] | (columns.volume == 0))
    is_incomplete = is_empty.any(axis=0) & ~is_placeholder
    if is_incomplete.sum() > MAX_FAULTY_SHARE * (~is_placeholder).sum():
        advice = "Expected an open, high, low and close in each bar. Export all 4 prices."
        raise build_price_error(table, columns.prices, is_incomplete, "a price is empty", advice)
    return np.asarray(is_placeholder | is_incomplete)


def find_action_rows(actions: dict[str, FloatArray], row_count: int) -> NDArray[np.bool_]:
    """Return a mask of the rows with a dividend or a split."""
    has_action = np.zeros(row_count, bool)
    for role in ("dividend", "split"):
        if role in actions:
            has_action |= _has_event(role, actions[role])
    return has_action


def _has_event(role: str, values: FloatArray) -> NDArray[np.bool_]:
    has_event = values > 0
    if role == "split":
        has_event &= values != 1
    return has_event


def move_actions_to_priced_rows(
    actions: dict[str, FloatArray],
    is_unpriced: NDArray[np.bool_],
    times: IntArray,
    dates: IntArray,
    symbol_indices: IntArray,
) -> None:
    """Copy the dividend and split of each unpriced row to a priced row of its symbol, in place.

    That row is the first of the same date, or else the next in time.
    """
    time_order = np.argsort(times, kind="stable")
    priced_rows = time_order[~is_unpriced[time_order]]
    for role in actions.keys() & {"dividend", "split"}:
        values = actions[role]
        has_own_event = _has_event(role, values)
        for row_index in np.flatnonzero(has_own_event & is_unpriced):
            is_candidate = symbol_indices[priced_rows] == symbol_indices[row_index]
            is_candidate &= dates[priced_rows] >= dates[row_index]
            if not is_candidate.any():
                continue
            target_index = priced_rows[is_candidate.argmax()]
            is_same_date = dates[target_index] == dates[row_index]
            if is_same_date and values[target_index] == values[row_index]:
                continue  # both rows state one event
            if not _has_event(role, values[[target_index]]).any():
                values[target_index] = values[row_index]
            elif role == "split":
                values[target_index] *= values[row_index]
            else:
                values[target_index] += values[row_index]
