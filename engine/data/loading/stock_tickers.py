"""Distinguish a stock from the futures product that has the same symbol, such as ES."""

import numpy as np

from engine.array_types import FloatArray
from engine.data.loading.symbols import get_product_symbol, has_futures_marker, parse_contract
from engine.instruments import FUTURES_PRICE_RANGES, PRESETS, STOCK_SUFFIX

MIN_SHARE_ON_TICK_GRID = 0.95
ADJUSTED_CLOSE_TOLERANCE = 1e-3


def infer_series_symbol(
    symbols: list[str], closes: FloatArray, action_columns: dict[str, FloatArray]
) -> str | None:
    """Return the product of `symbols`, with STOCK_SUFFIX if it would select a wrong preset."""
    symbol = symbols[0]
    if len(symbols) > 1 and (contract := parse_contract(symbol)):
        return contract.root
    product = get_product_symbol(symbol)
    if product not in FUTURES_PRICE_RANGES or has_futures_marker(symbol):
        return product or None
    if _has_corporate_actions(closes, action_columns) or not _has_futures_prices(product, closes):
        return product + STOCK_SUFFIX
    return product


def _has_corporate_actions(closes: FloatArray, action_columns: dict[str, FloatArray]) -> bool:
    """Return whether a column holds an event. Some vendors give futures these columns too."""
    missing_column = np.full(len(closes), np.nan)
    dividends = action_columns.get("dividend", missing_column)
    split_ratios = action_columns.get("split", missing_column)
    adjusted_closes = action_columns.get("adjusted_close", missing_column)
    is_split = (split_ratios > 0) & (split_ratios != 1)
    is_adjusted = np.abs(adjusted_closes / closes - 1) > ADJUSTED_CLOSE_TOLERANCE
    return bool(((dividends > 0) | is_split | is_adjusted).any())


def _has_futures_prices(product: str, closes: FloatArray) -> bool:
    """Return whether `closes` are at the level of `product`, or else on its tick grid.

    One of the two suffices: a ratio adjustment changes the grid, and a difference adjustment the
    level.
    """
    min_price, max_price = FUTURES_PRICE_RANGES[product]
    if min_price <= np.median(closes) <= max_price:
        return True
    tick_size = PRESETS[product].tick_size
    ticks = closes / tick_size
    is_on_grid = np.abs(ticks - np.round(ticks)) < 0.01
    # A stock quoted in whole units or cents can lie on the grid, but only on even ticks.
    has_odd_ticks = (np.round(ticks) % 2 == 1).any()
    return bool(is_on_grid.mean() >= MIN_SHARE_ON_TICK_GRID and has_odd_ticks)
