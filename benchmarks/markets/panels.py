"""Simulated panels of daily symbols. A bar's drift depends only on what is known before it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.markets.layouts import DAILY, Layout
from engine.array_types import FloatArray
from sample_data.portfolio_generator import BoolArray, compute_panel_ema

PANEL_LAYOUT = replace(DAILY, history_months=240, future_months=60)
MAX_TREND = 2
SECTOR_COUNT = 5


@dataclass(frozen=True)
class PanelInputs:
    """The first three have the shape (bars, symbols). Only `shocks` is unknown before its bar."""

    shocks: FloatArray  # the return less the drift, in units of the bar's volatility
    volatility: FloatArray  # as a fraction of the price
    has_bar: BoolArray
    correlation: FloatArray  # (symbols, symbols)


@dataclass(frozen=True)
class PanelMarket:
    # Returns the drift of each bar and symbol, in units of its volatility.
    compute_drift: Callable[[PanelInputs], FloatArray]
    # Maps a generator and the symbol count to loadings of shape (symbols, factors).
    build_loadings: Callable[[np.random.Generator, int], FloatArray]
    has_irregular_listings: bool = False
    symbol_count: int = 30
    layout: Layout = PANEL_LAYOUT


def _build_uniform_loadings(
    rng: np.random.Generator, symbol_count: int, correlation: float
) -> FloatArray:
    return np.full((symbol_count, 1), np.sqrt(correlation))


def _draw_sector_loadings(rng: np.random.Generator, symbol_count: int) -> FloatArray:
    """Return loadings on the market and on one sector. Symbols are assigned to sectors in turn."""
    market_loadings = rng.uniform(0.2, 0.6, size=(symbol_count, 1))
    memberships = np.eye(SECTOR_COUNT)[np.arange(symbol_count) % SECTOR_COUNT]
    sector_loadings = memberships * rng.uniform(0.65, 0.78, size=(symbol_count, 1))
    return np.hstack([market_loadings, sector_loadings])


def _compute_autoregressive_drift(shocks: FloatArray, gain: float, memory: float) -> FloatArray:
    """Return `gain` times the clipped moving average of earlier returns, drift included.

    The average has a time constant of `memory` bars, and unit variance at a `gain` of 0.
    """
    retention = 1 - 1 / memory
    return_weight = np.sqrt(1 - retention**2)
    drift = np.zeros_like(shocks)
    trend = np.zeros_like(shocks[0])
    for index in range(1, len(shocks)):
        previous_returns = drift[index - 1] + shocks[index - 1]
        trend = retention * trend + return_weight * previous_returns
        drift[index] = gain * np.clip(trend, -MAX_TREND, MAX_TREND)
    return drift


def _compute_own_trend(inputs: PanelInputs) -> FloatArray:
    return _compute_autoregressive_drift(inputs.shocks, gain=0.03, memory=60)


def _compute_relative_reversion(inputs: PanelInputs) -> FloatArray:
    relative_shocks = inputs.shocks - inputs.shocks.mean(axis=1, keepdims=True)
    relative_std = np.sqrt(1 - inputs.correlation.mean())
    return _compute_autoregressive_drift(relative_shocks / relative_std, gain=-0.03, memory=8)


def _compute_constant_drift(inputs: PanelInputs) -> FloatArray:
    return np.full_like(inputs.shocks, 0.02)


def _compute_market_trend(inputs: PanelInputs) -> FloatArray:
    """Return one trend for all symbols, from the mean of their shocks."""
    market_std = np.sqrt(inputs.correlation.mean())
    market_shocks = inputs.shocks.mean(axis=1, keepdims=True) / market_std
    trend = compute_panel_ema(market_shocks, half_life=15).clip(-MAX_TREND, MAX_TREND)
    return np.broadcast_to(0.063 * trend, inputs.shocks.shape)


def _compute_beta_premium(inputs: PanelInputs) -> FloatArray:
    """Return a drift in proportion to beta, so that the equal-weight market is optimal.

    With unequal betas, an equal drift would give the low-beta symbols a true alpha.
    """
    market_risks = inputs.volatility * inputs.has_bar
    market_covariances = market_risks @ inputs.correlation
    market_std = np.sqrt(np.sum(market_covariances * market_risks, axis=1, keepdims=True))
    return np.asarray(0.035 * market_covariances / market_std)


# The defaults are never tuned on market_panel and sector_null_panel.
PANELS = {
    "trend_panel": PanelMarket(
        _compute_own_trend, partial(_build_uniform_loadings, correlation=0.2)
    ),
    "relative_panel": PanelMarket(
        _compute_relative_reversion, partial(_build_uniform_loadings, correlation=0.6)
    ),
    "null_panel": PanelMarket(
        _compute_constant_drift, partial(_build_uniform_loadings, correlation=0.4)
    ),
    "market_panel": PanelMarket(
        _compute_market_trend, partial(_build_uniform_loadings, correlation=0.4)
    ),
    "sector_null_panel": PanelMarket(
        _compute_beta_premium, _draw_sector_loadings, has_irregular_listings=True
    ),
}
