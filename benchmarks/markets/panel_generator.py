"""Simulate a panel's bars, and write its history, future, costs and truth."""

from pathlib import Path

import numpy as np

from benchmarks.markets.generator import round_prices, write_market_files
from benchmarks.markets.layouts import FUTURE_START, Layout
from benchmarks.markets.panels import PanelInputs, PanelMarket
from benchmarks.markets.truth import Truth
from sample_data.portfolio_generator import (
    BoolArray,
    SimulatedPanel,
    compound_panel_returns,
    compute_correlation,
    draw_panel_shocks,
    draw_panel_volatility,
    draw_panel_volume,
)

# As fractions of all bars. Each symbol has bars both in the history and in the future's file.
LISTING_FRACTIONS = (0.1, 0.25, 0.4, 0.55, 0.7)
DELISTING_FRACTIONS = (0.66, 0.72, 0.78, 0.86, 0.94)


def _build_irregular_listings(bar_count: int, symbol_count: int) -> BoolArray:
    """Return `has_bar`: the first symbols end early, and the last ones list late."""
    has_bar = np.ones((bar_count, symbol_count), dtype=np.bool_)
    for index, fraction in enumerate(DELISTING_FRACTIONS):
        has_bar[round(fraction * bar_count) :, index] = False
    for index, fraction in enumerate(LISTING_FRACTIONS):
        has_bar[: round(fraction * bar_count), -1 - index] = False
    return has_bar


def generate_panel(market: PanelMarket, seed: int) -> SimulatedPanel:
    """Return the history and the future. Each bar opens at the previous close."""
    rng = np.random.default_rng(seed)
    layout = market.layout
    timestamps, _ = layout.build_calendar()
    shape = (len(timestamps), market.symbol_count)
    has_bar = np.ones(shape, dtype=np.bool_)
    if market.has_irregular_listings:
        has_bar = _build_irregular_listings(*shape)

    loadings = market.build_loadings(rng, market.symbol_count)
    correlation = compute_correlation(loadings)
    trade_shocks = draw_panel_shocks(rng, len(timestamps), loadings)
    volatility = draw_panel_volatility(rng, shape, layout.annual_volatility_range)
    inputs = PanelInputs(trade_shocks.sum(axis=2), volatility, has_bar, correlation)
    drift = market.compute_drift(inputs)

    relative_prices = compound_panel_returns(trade_shocks, drift, volatility)
    relative_opens = np.vstack([np.ones(market.symbol_count), relative_prices[:-1, :, -1]])
    prices = layout.initial_price * np.dstack([relative_opens, relative_prices])
    return SimulatedPanel(
        timestamps=timestamps,
        prices=round_prices(prices, layout),
        volume=draw_panel_volume(rng, volatility),
        has_bar=has_bar,
        drift=drift,
        volatility=volatility,
        correlation=correlation,
    )


def build_panel_truth(panel: SimulatedPanel, layout: Layout) -> Truth:
    is_future = panel.timestamps >= FUTURE_START
    has_bar = panel.has_bar[is_future]
    opens = panel.prices[is_future, :, 0]
    volatility_points = has_bar * panel.volatility[is_future] * opens
    return Truth(
        times_ns=panel.timestamps[is_future].as_unit("ns").astype("int64").to_numpy(),
        opens=opens,
        closes=np.where(has_bar, panel.prices[is_future, :, -1], opens),
        drift=panel.drift[is_future] * volatility_points,
        volatility=volatility_points,
        costs=layout.costs.compute_points(opens),
        years=layout.future_months / 12,
        symbols=np.array(panel.symbols),
        correlation=panel.correlation,
    )


def write_panel(market: PanelMarket, seed: int, directory: Path) -> None:
    panel = generate_panel(market, seed)
    truth = build_panel_truth(panel, market.layout)
    write_market_files(panel.build_long_bars(), truth, market.layout, directory)
