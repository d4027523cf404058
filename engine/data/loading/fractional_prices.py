"""Parse prices in 32nds (110'315 is 110 + 31.5/32) and in eighths (450'2 is 450 + 2/8)."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from engine.array_types import FloatArray
from engine.data.loading.raw_table import RawTable

_MARK_PATTERN = r"\d['\x{2019}-]\d"
_FRACTION_PATTERN = (
    "^(?P<whole>\\d+)(?:['\u2019-](?P<ticks>\\d\\d?)(?P<part>[0-35-8+]|\\.?[27]5|\\.\\d+)?)?$"
)
_INVALID_GROUP_PATTERN = "\\d['\u2019](?:\\d\\d?(?:\\D|$)|\\d{4})"
# Bonds, which trade in 32nds, are priced in percent of their face value.
_BOND_PRICE_RANGE = (30, 250)
# A third digit is the first decimal of a number of eighths of a 32nd.
_FRACTIONS_BY_PART = {"": 0, "+": 0.5} | {str(10 * count // 8): count / 8 for count in range(8)}


def parse_fractional_prices(table: RawTable, price_indices: list[int]) -> dict[int, FloatArray]:
    """Return the columns at `price_indices` by index, or {} if their prices are not fractional.

    An apostrophe also groups thousands, as in the Swiss 1'234.50.
    """
    columns = [table.get_string_column(index) for index in price_indices]
    if not any(pc.any(pc.match_substring_regex(cells, _MARK_PATTERN)).as_py() for cells in columns):
        return {}
    cells = pd.concat([column.to_pandas() for column in columns], ignore_index=True)
    prices = np.full(len(cells), np.nan)
    cells = cells[cells.str.contains(r"\d")]
    fields = cells.str.extract(_FRACTION_PATTERN)
    wholes = fields["whole"].astype(float)
    ticks = fields["ticks"].astype(float).fillna(0)
    tick_lengths = fields["ticks"].dropna().str.len()
    is_eighths = wholes.notna().all() and (tick_lengths == 1).all() and (ticks < 8).all()
    is_32nds = wholes.between(*_BOND_PRICE_RANGE).all() and (tick_lengths == 2).all()
    is_32nds = is_32nds and (ticks < 32).all()
    # A share at 110'200 has round prices throughout, which a bond does not.
    has_round_thousands = cells.str.fullmatch(r"\d+\D\d00").all()
    if has_round_thousands or not (is_eighths or is_32nds):
        _check_thousands_groups(table, cells)
        return {}
    parts = fields["part"].fillna("")
    decimal_parts = pd.to_numeric("0." + parts.str.lstrip("."), errors="coerce")
    ticks += parts.map(_FRACTIONS_BY_PART).astype(float).fillna(decimal_parts)
    prices[cells.index] = wholes + ticks / (8 if is_eighths else 32)
    return dict(zip(price_indices, prices.reshape(len(price_indices), -1), strict=True))


def _check_thousands_groups(table: RawTable, cells: "pd.Series[str]") -> None:
    """Raise if an apostrophe in `cells` is not followed by a group of 3 digits."""
    invalid_cells = cells[cells.str.contains(_INVALID_GROUP_PATTERN)]
    if len(invalid_cells):
        raise table.build_row_error(
            invalid_cells.index[0] % len(table),
            f"cannot tell which fraction the price {invalid_cells.iloc[0]} stands for. "
            "Export the prices as decimal numbers.",
        )
