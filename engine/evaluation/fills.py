"""The fills of a backtest, as arrays and as a DataFrame."""

import numpy as np
import pandas as pd

from engine.array_types import ArrayDict
from engine.evaluation.backtest import Backtest
from engine.schemas.results import Result


def build_fill_arrays(backtest: Backtest) -> ArrayDict:
    """Return the columns of the fills in time order, with `time` in Unix nanoseconds.

    `price` includes spread and slippage, and `slippage` is their cost in currency. A portfolio's
    `symbol` holds indices into its symbols.
    """
    environment = backtest.environment
    segments = environment.segments
    fills = backtest.fills
    listings = backtest.fill_listings
    lot_sizes = environment.market.configs["lot_size"][listings]
    bar_times = np.concatenate([segment.dataset.bars.times[segment.bars] for segment in segments])
    arrays = {
        "time": bar_times[fills["bar"]],
        "quantity": (fills["traded_lots"] * lot_sizes).round(12),
        "price": fills["price"],
        "fee": fills["fee"],
        "position": (fills["lots"] * lot_sizes).round(12),
        "slippage": fills["slippage"],
    }
    if environment.panel.is_portfolio:
        symbols = [segment.listing.symbol for segment in segments]
        arrays["symbol"] = np.searchsorted(environment.panel.symbols, symbols)[listings]
    order = np.argsort(arrays["time"], kind="stable")
    return {name: values[order] for name, values in arrays.items()}


def convert_arrays_to_fills(arrays: ArrayDict, timezone: str) -> pd.DataFrame:
    timestamps = pd.to_datetime(arrays["time"], unit="ns", utc=True).tz_convert(timezone)
    return pd.DataFrame({**arrays, "time": timestamps})


def collect_test_fills(result: Result) -> pd.DataFrame:
    """Return the fills of every test window of `result`, with a `fold` column."""
    frames = []
    for fold in result.get_tested_folds():
        if not fold.sheet:
            continue
        arrays = {name: np.array(column) for name, column in fold.sheet.fills.items()}
        fills = convert_arrays_to_fills(arrays, result.timezone)
        if result.symbols:
            fills["symbol"] = np.array(result.symbols)[arrays["symbol"].astype(np.int64)]
        frames.append(fills.assign(fold=fold.fold))
    if not frames:
        return pd.DataFrame()
    return pd.concat(frames, ignore_index=True)
