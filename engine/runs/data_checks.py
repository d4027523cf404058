"""Warnings about loaded bars. `data`, `train`, `eval --data` and `signal` give the same ones."""

import math
from pathlib import Path

import numpy as np

from engine.data.bars import Bars, SymbolBars, to_unix_nanoseconds
from engine.data.funding import load_funding_history
from engine.data.outliers import format_jump_warnings
from engine.features.panel_builder import find_listings
from engine.instruments import find_preset
from engine.runs.symbol_warnings import merge_symbol_warnings
from engine.schemas.manifest import Manifest
from engine.settings import Settings

MAX_PRICE_DEVIATIONS = 6.0  # standard deviations of the move since the training bars ended
PRICE_TOLERANCE = 0.05  # as a log return, for another vendor or contract


def collect_data_warnings(symbol_bars: SymbolBars, settings: Settings) -> list[str]:
    """The step from one listing of a symbol to the next is no jump."""
    warnings_by_symbol: dict[str, list[str]] = {symbol: [] for symbol in symbol_bars}
    for listing in find_listings(symbol_bars, settings)[1]:
        adjust_prices = settings.for_symbol(listing.symbol).adjust_prices
        warnings_by_symbol[listing.symbol] += format_jump_warnings(listing.bars, adjust_prices)
    for symbol, bars in symbol_bars.items():
        warnings_by_symbol[symbol] += _format_funding_warnings(bars, settings.for_symbol(symbol))
    return merge_symbol_warnings(warnings_by_symbol, settings.is_portfolio)


def _format_funding_warnings(bars: Bars, settings: Settings) -> list[str]:
    if not isinstance(settings.funding_rate, str):
        return []
    path = Path(settings.funding_rate)
    start_time, end_time = load_funding_history(path, bars.timezone).covered_range
    uncovered_count = np.count_nonzero(
        (bars.start_times < start_time) | (bars.start_times > end_time)
    )
    if not uncovered_count:
        return []
    return [
        f"{path.name} does not cover {uncovered_count:,} of the {len(bars):,} bars, so its mean "
        "funding rate applies to those."
    ]


def format_instrument_warnings(bars: Bars, manifest: Manifest) -> list[str]:
    """Return a warning if `bars` are plainly not of the instrument that the run was trained on."""
    if manifest.settings.is_portfolio:  # its symbols are selected by name
        return []
    record = manifest.data
    if bars.symbol and record.symbol and not _is_same_symbol(bars.symbol, record.symbol):
        return [
            f"These bars are another instrument: they are {bars.symbol}, but the run was trained "
            f"on {record.symbol}."
        ]
    if record.last_close is None:
        return []
    end_time = to_unix_nanoseconds(record.span.end)
    index = min(int(np.searchsorted(bars.times, end_time)), len(bars) - 1)
    training_duration_ns = end_time - to_unix_nanoseconds(record.span.start)
    elapsed_bar_count = record.bars * abs(int(bars.times[index]) - end_time) / training_duration_ns
    elapsed_decisions = elapsed_bar_count / (manifest.settings.decision_interval or 1)
    deviation = manifest.folds[-1].volatility * math.sqrt(elapsed_decisions)
    log_ratio = abs(math.log(bars.close[index] / record.last_close))
    if log_ratio <= PRICE_TOLERANCE + MAX_PRICE_DEVIATIONS * deviation:
        return []
    return [
        f"These bars look like another instrument, or follow a split: the close of "
        f"{bars.timestamps[index]:%Y-%m-%d} is {bars.close[index]:.6g}, but the training bars "
        f"ended at {record.last_close:.6g} on {record.span.end:%Y-%m-%d}."
    ]


def _is_same_symbol(first: str, second: str) -> bool:
    """Ignore case and punctuation, and the M that marks the micro contract of a preset."""
    keys = set()
    for symbol in (first, second):
        key = "".join(filter(str.isalnum, symbol.upper()))
        keys.add(key.removeprefix("M") if find_preset(key) else key)
    return len(keys) == 1
