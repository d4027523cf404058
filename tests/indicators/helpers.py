"""Evaluate one expression on bars that a test makes."""

import numpy as np
import pandas as pd

from engine.data.bars import Bars
from engine.data.joins.join_loader import load_joins
from engine.features.indicators.evaluation import IndicatorSet
from engine.features.panel_builder import find_listings
from engine.settings import parse_settings


def create_bars(closes, start="2024-01-01", frequency="h", timezone="UTC", **fields):
    """Return bars that range from 1 below their close to 1 above it."""
    closes = np.asarray(closes, float)
    timestamps = pd.date_range(start, periods=len(closes), freq=frequency, tz=timezone)
    times = timestamps.as_unit("ns").asi8.copy()
    volumes = np.full(len(closes), 100.0)
    return Bars(times, closes, closes + 1, closes - 1, closes, volumes, timezone, **fields)


def evaluate_by_symbol(expression, symbol_bars, loaded_joins=None, **setting_values):
    if len(symbol_bars) > 1:
        setting_values["symbols"] = list(symbol_bars)
    indicators = setting_values.pop("indicators", {}) | {"x": expression}
    settings = parse_settings(setting_values | {"indicators": indicators})
    _, listings = find_listings(symbol_bars, settings)
    tables = IndicatorSet(settings, loaded_joins or load_joins(settings)).compute_values(listings)
    return {listing.symbol: table["x"] for listing, table in zip(listings, tables, strict=True)}


def evaluate_expression(expression, bars, **setting_values):
    return evaluate_by_symbol(expression, {"": bars}, **setting_values)[""]


def write_file(directory, text, name="series.csv"):
    path = directory / name
    path.write_text(text)
    return path
