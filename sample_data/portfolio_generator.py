"""Seeded, simulated daily bars of several fictitious stocks, with a known drift."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sample_data.generator import (
    TRADES_PER_BAR,
    FloatArray,
    build_bars,
    compound_trade_returns,
    compute_lagged_ema,
    draw_trade_shocks,
)

BoolArray = NDArray[np.bool_]

END_DATE = "2024-12-31"
BARS_PER_YEAR = 261  # weekdays, without holidays
CORRELATION = 0.35  # between any two symbols, through the market factor
MARKET_DRIFT = 0.02  # of every symbol in every bar, as a fraction of its volatility
DEFAULT_STRENGTH = 0.052  # with 12 symbols, the ideal trader's Sharpe ratio is about 3.5
EDGE_HALF_LIFE = 30  # in bars
ANNUAL_VOLATILITY_RANGE = (0.15, 0.35)
VOLATILITY_HALF_LIFE = 25  # in bars
INITIAL_PRICE_RANGE = (60, 200)
TICK_SIZE = 0.01
TYPICAL_VOLUME = 2_000_000
ROUND_LOT_SIZE = 100
HALT_BAR_COUNT = 3


@dataclass(frozen=True)
class SimulatedPanel:
    """The arrays have the shape (bars, symbols), except where another is stated."""

    timestamps: pd.DatetimeIndex
    prices: FloatArray  # (bars, symbols, trades); a bar's first trade is its open
    volume: NDArray[np.int64]
    has_bar: BoolArray  # false before a listing, in a halt and after a delisting
    drift: FloatArray  # the expected return, as a fraction of the volatility
    volatility: FloatArray  # as a fraction of the price
    correlation: FloatArray  # (symbols, symbols)

    @property
    def symbols(self) -> list[str]:
        return [f"SIM_{number:02}" for number in range(1, self.has_bar.shape[1] + 1)]

    def build_long_bars(self) -> pd.DataFrame:
        """Return one row for each bar of each symbol, in order of time and then of symbol."""
        bar_indices, symbol_indices = np.nonzero(self.has_bar)
        timestamps = self.timestamps[bar_indices]
        bars = build_bars(timestamps, self.prices[self.has_bar], self.volume[self.has_bar])
        bars.insert(1, "symbol", pd.Index(self.symbols)[symbol_indices])
        return bars


def compute_correlation(loadings: FloatArray) -> FloatArray:
    """Return the correlation matrix of the shocks that `draw_panel_shocks` draws."""
    correlation = loadings @ loadings.T
    np.fill_diagonal(correlation, 1)
    return correlation


def draw_panel_shocks(rng: np.random.Generator, bar_count: int, loadings: FloatArray) -> FloatArray:
    """Return shocks of shape (bars, symbols, trades), whose sum in a bar has unit variance.

    `loadings`, of shape (symbols, factors), is each symbol's correlation with each factor.
    """
    shape = (bar_count, -1, TRADES_PER_BAR)
    symbol_count, factor_count = loadings.shape
    factor_shocks = draw_trade_shocks(rng, bar_count * factor_count).reshape(shape)
    specific_shocks = draw_trade_shocks(rng, bar_count * symbol_count).reshape(shape)
    specific_loadings = np.sqrt(1 - np.sum(loadings**2, axis=1, keepdims=True))
    return np.asarray(loadings @ factor_shocks + specific_loadings * specific_shocks)


def compute_panel_ema(shocks: FloatArray, half_life: float) -> FloatArray:
    """Apply `compute_lagged_ema` to each column of `shocks`, starting from an average of 0."""
    padded_shocks = np.pad(shocks, ((1, 0), (0, 0)))
    return np.apply_along_axis(compute_lagged_ema, 0, padded_shocks, half_life)[1:]


def draw_panel_volatility(
    rng: np.random.Generator, shape: tuple[int, int], annual_range: tuple[float, float]
) -> FloatArray:
    """Return each bar's volatility, which varies around a level from `annual_range` by symbol."""
    typical_volatility = rng.uniform(*annual_range, size=shape[1]) / np.sqrt(BARS_PER_YEAR)
    regime = compute_panel_ema(rng.normal(size=shape), VOLATILITY_HALF_LIFE).clip(-2.5, 2.5)
    return np.asarray(typical_volatility * np.exp(0.25 * regime))


def draw_panel_volume(rng: np.random.Generator, volatility: FloatArray) -> NDArray[np.int64]:
    """Return volumes in round lots, which are higher while a symbol's `volatility` is high."""
    activity = volatility / volatility[0] * rng.lognormal(sigma=0.3, size=volatility.shape)
    lot_counts = np.ceil(TYPICAL_VOLUME / ROUND_LOT_SIZE * activity)
    return np.asarray(ROUND_LOT_SIZE * lot_counts, dtype=np.int64)


def compound_panel_returns(
    trade_shocks: FloatArray, drift: FloatArray, volatility: FloatArray
) -> FloatArray:
    """Return each trade's price over its symbol's initial price, in the shape of `trade_shocks`."""
    relative_prices = np.empty_like(trade_shocks)
    for index in range(trade_shocks.shape[1]):
        relative_prices[:, index] = compound_trade_returns(
            trade_shocks[:, index], drift[:, index], volatility[:, index]
        )
    return relative_prices


def _build_irregular_listings(bar_count: int, symbol_count: int) -> BoolArray:
    """Return `has_bar`: the last symbol lists late, the one before it ends, and the first halts."""
    if symbol_count < 2:
        raise ValueError(f"Irregular listings need symbol_count >= 2; found {symbol_count}.")
    has_bar = np.ones((bar_count, symbol_count), dtype=np.bool_)
    listing_index = round(0.3 * bar_count)
    halt_index = round(0.75 * bar_count)
    delisting_index = round(0.85 * bar_count)
    has_bar[:listing_index, -1] = False
    has_bar[halt_index : halt_index + HALT_BAR_COUNT, 0] = False
    has_bar[delisting_index:, -2] = False
    return has_bar


def _compute_relative_trend(shocks: FloatArray, has_bar: BoolArray) -> FloatArray:
    """Return the trend, at about unit variance, of each symbol's shocks less the panel's mean."""
    listed_counts = has_bar.sum(axis=1, keepdims=True)
    mean_shocks = np.sum(shocks * has_bar, axis=1, keepdims=True) / listed_counts
    relative_shocks = has_bar * (shocks - mean_shocks) / np.sqrt(1 - CORRELATION)
    return compute_panel_ema(relative_shocks, EDGE_HALF_LIFE)


def simulate_panel(
    seed: int, symbol_count: int, years: float, strength: float, has_irregular_listings: bool
) -> SimulatedPanel:
    """Return the simulation behind `simulate_portfolio`, with its true drift and volatility."""
    rng = np.random.default_rng(seed)
    bar_count = round(years * BARS_PER_YEAR)
    shape = (bar_count, symbol_count)
    has_bar = np.ones(shape, dtype=np.bool_)
    if has_irregular_listings:
        has_bar = _build_irregular_listings(bar_count, symbol_count)

    loadings = np.full((symbol_count, 1), np.sqrt(CORRELATION))
    trade_shocks = draw_panel_shocks(rng, bar_count, loadings)
    volatility = draw_panel_volatility(rng, shape, ANNUAL_VOLATILITY_RANGE)
    drift = MARKET_DRIFT + strength * _compute_relative_trend(trade_shocks.sum(axis=2), has_bar)
    initial_prices = rng.uniform(*INITIAL_PRICE_RANGE, size=(symbol_count, 1))
    prices = initial_prices * compound_panel_returns(trade_shocks, drift, volatility)
    return SimulatedPanel(
        timestamps=pd.bdate_range(end=END_DATE, periods=bar_count, tz="UTC"),
        prices=prices.round(2).clip(min=TICK_SIZE),
        volume=draw_panel_volume(rng, volatility),
        has_bar=has_bar,
        drift=drift,
        volatility=volatility,
        correlation=compute_correlation(loadings),
    )


def simulate_portfolio(
    seed: int,
    symbol_count: int = 12,
    years: float = 12,
    strength: float = DEFAULT_STRENGTH,
    has_irregular_listings: bool = True,
) -> pd.DataFrame:
    """Return daily bars with the columns timestamp, symbol, open, high, low, close and volume.

    A symbol's return relative to the others tends to continue. `strength` is the typical drift
    from that edge in a bar, as a fraction of its volatility. At 0, all symbols only drift upward.
    """
    panel = simulate_panel(seed, symbol_count, years, strength, has_irregular_listings)
    return panel.build_long_bars()
