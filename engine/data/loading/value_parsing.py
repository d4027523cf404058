"""Parse the numeric columns of a table: prices, volume, extra features and corporate actions."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from engine.array_types import FloatArray
from engine.data.loading.column_mapping import ColumnMapping, get_column_label
from engine.data.loading.number_parsing import INVALID_CELL_ADVICE, parse_numeric_columns
from engine.data.loading.raw_table import RawTable

FIXED_POINT_SCALE = 1e9
FIXED_POINT_NULL = float(2**63 - 1)
_RATIO_PATTERN = r"(?i)^\s*([\d.,]+)\s*(?::|/|-?\s*for\s*-?)\s*([\d.,]+)\s*$"


@dataclass(frozen=True)
class ParsedColumns:
    """The numbers in each row of a table, with NaN for an empty cell."""

    values: FloatArray  # (prices, volume, extras) x rows
    price_roles: tuple[str, ...]
    volume_indices: tuple[int, ...]  # the columns whose sum is `volume`
    actions: dict[str, FloatArray]  # by role: adjusted_close, dividend, split

    @property
    def prices(self) -> dict[str, FloatArray]:
        """Views of `values`, by role."""
        return dict(zip(self.price_roles, self.values, strict=False))

    @property
    def volume(self) -> FloatArray:
        """A view of `values`, with 0 for an empty cell."""
        volume: FloatArray = self.values[len(self.price_roles)]
        return volume

    @property
    def extras(self) -> FloatArray:
        return self.values[len(self.price_roles) + 1 :]

    def filter_rows(self, mask: NDArray[np.bool_]) -> "ParsedColumns":
        return replace(
            self,
            values=self.values.compress(mask, axis=1),
            actions={role: column[mask] for role, column in self.actions.items()},
        )


def parse_value_columns(
    table: RawTable, mapping: ColumnMapping, repairs: list[str]
) -> ParsedColumns:
    price_indices = list(mapping.price_indices.values())
    other_indices = [index for candidate in mapping.volume_candidates for index in candidate]
    action_indices = list(mapping.action_indices.values())
    other_indices += [*mapping.extra_indices, *action_indices]
    if "split" in mapping.action_indices:
        table, denominator_index = _separate_denominators(table, mapping.action_indices["split"])
        other_indices.append(denominator_index)
    # The prices are parsed straight into the array that the bars keep.
    values = np.empty((len(price_indices) + 1 + len(mapping.extra_indices), len(table)))
    prices = dict(zip(mapping.price_indices, values, strict=False))
    other_columns = [np.empty(len(table)) for _ in other_indices]
    outputs = [*prices.values(), *other_columns]
    parse_numeric_columns(table, price_indices, other_indices, action_indices, outputs)
    columns = dict(zip(other_indices, other_columns, strict=True))

    if _is_fixed_point(table, list(prices.values())):
        for column in prices.values():
            column[:] = np.where(column == FIXED_POINT_NULL, np.nan, column / FIXED_POINT_SCALE)
        repairs.append("Read the prices as fixed-point numbers, in billionths.")
    volume_indices, volume = _select_volume(table, mapping, columns, prices)
    for index in other_indices:
        _check_column(table, index, np.isinf(columns[index]), "is infinite")
    if volume_indices and not mapping.is_tick_data:
        _check_column(table, volume_indices[0], volume < 0, "is a negative volume")

    actions = {role: columns[index] for role, index in mapping.action_indices.items()}
    if "split" in actions:
        denominators = columns[denominator_index]
        actions["split"] = actions["split"] / np.where(denominators > 0, denominators, 1)
    if "capital_gain" in actions:
        gains = actions.pop("capital_gain")
        dividends = actions.get("dividend", np.zeros(len(table)))
        actions["dividend"] = np.where(gains > 0, np.nan_to_num(dividends) + gains, dividends)
    extras = [columns[index] for index in mapping.extra_indices]
    np.stack([volume, *extras], out=values[len(prices) :])
    return ParsedColumns(values, tuple(prices), volume_indices, actions)


def _separate_denominators(table: RawTable, split_index: int) -> tuple[RawTable, int]:
    """Replace each split such as "3:2" with 3, and append a column with the 2. Return its index."""
    cells = table.get_string_column(split_index)
    is_ratio = pc.match_substring_regex(cells, _RATIO_PATTERN)
    denominators = pc.replace_substring_regex(cells, _RATIO_PATTERN, r"\2")
    columns = [*table.columns, pc.if_else(is_ratio, denominators, pa.scalar("1"))]
    columns[split_index] = pc.replace_substring_regex(cells, _RATIO_PATTERN, r"\1")
    column_names = table.column_names and [*table.column_names, table.column_names[split_index]]
    return replace(table, columns=columns, column_names=column_names), len(table.columns)


def _check_column(
    table: RawTable, column_index: int, is_invalid: NDArray[np.bool_], fault: str
) -> None:
    if is_invalid.any():
        row_index = int(is_invalid.argmax())
        raise table.build_row_error(
            row_index,
            f"{table.columns[column_index][row_index]} in {get_column_label(table, column_index)} "
            f"{fault}. {INVALID_CELL_ADVICE}",
        )


def _is_fixed_point(table: RawTable, prices: list[FloatArray]) -> bool:
    """Return whether `prices` are integers scaled by FIXED_POINT_SCALE.

    No market quotes prices of 1e10. Databento files, which have a ts_event column, have scaled
    prices as low as 1e6.
    """
    is_databento = "ts_event" in (table.column_names or ())
    min_scaled_price = 1e6 if is_databento else 1e10
    first_index = ((prices[0] > 0) & (prices[0] < FIXED_POINT_NULL)).argmax()
    if not all(column[first_index] >= min_scaled_price for column in prices):
        return False
    return not any((column % 1 > 0).any() for column in prices)


def _select_volume(
    table: RawTable,
    mapping: ColumnMapping,
    columns: dict[int, FloatArray],
    prices: dict[str, FloatArray],
) -> tuple[tuple[int, ...], FloatArray]:
    """Return the column indices and values of the first candidate with volume, or ((), zeros)."""
    candidates = mapping.volume_candidates
    if mapping.is_positional and len(candidates) > 1:
        is_price = _is_price_column(columns[candidates[0][0]], prices)
        candidates = candidates[1:] if is_price else candidates[:1]
    for indices in candidates:
        first_part, *other_parts = [_replace_nan_with_zero(columns[index]) for index in indices]
        volume = sum(other_parts, start=first_part)
        if volume.any():
            return indices, volume
    return (), np.zeros(len(table))


def _replace_nan_with_zero(column: FloatArray) -> FloatArray:
    is_nan = np.isnan(column)
    return np.where(is_nan, 0, column) if is_nan.any() else column


def _is_price_column(column: FloatArray, prices: dict[str, FloatArray]) -> bool:
    """Return whether an unnamed `column` is an average price or an adjusted close.

    The average price of a bar without trades is 0.
    """
    has_value = (column > 0) & (prices["close"] > 0)
    if not has_value.any():
        return False
    is_in_range = (column >= 0.999 * prices["low"]) & (column <= 1.001 * prices["high"])
    if is_in_range[has_value].mean() > 0.9:
        return True
    log_ratio_changes = np.abs(np.diff(np.log(column[has_value] / prices["close"][has_value])))
    if len(log_ratio_changes) == 0 or not np.ptp(column[has_value]):
        return False
    return bool(np.mean(log_ratio_changes < 0.02) > 0.8)
