"""Small sources of several symbols, whose prices identify the symbol."""

import numpy as np
import pandas as pd

from engine.data.loading.portfolio_loader import load_symbols
from engine.data_source import find_source
from engine.settings import parse_settings


def create_frame(price, row_count=6, start="2024-01-15", frequency="D"):
    """Return bars indexed by Date, whose closes are `price`, `price` + 1, …"""
    closes = price + np.arange(row_count, dtype=float)
    columns = {"Open": closes - 0.5, "High": closes + 1, "Low": closes - 1, "Close": closes}
    dates = pd.date_range(start, periods=row_count, freq=frequency, name="Date")
    return pd.DataFrame(columns | {"Volume": 10.0}, dates)


def create_long_frame(prices_by_symbol):
    frames = {symbol: create_frame(price) for symbol, price in prices_by_symbol.items()}
    return pd.concat(frames, names=["symbol"]).reset_index()


def write_files(directory, frames_by_path):
    for relative_path, frame in frames_by_path.items():
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(path)
    return directory


def load_portfolio(data, default_positions=None, allow_missing=False, **values):
    """Load a path or a DataFrame. Without `symbol` or `symbols`, load all symbols."""
    source = data if isinstance(data, pd.DataFrame) else find_source(str(data))
    if "symbol" not in values:
        values.setdefault("symbols", "all")
    return load_symbols(source, parse_settings(values), default_positions, allow_missing)


def get_first_closes(results):
    return {symbol: result.bars.close[0] for symbol, result in results.items()}
