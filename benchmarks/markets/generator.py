"""Simulate a market's bars, and write its history, future, costs and truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from benchmarks.markets.layouts import FUTURE_START, Layout
from benchmarks.markets.signals import Market, SignalInputs
from benchmarks.markets.truth import Truth, save_truth
from engine.array_types import FloatArray
from engine.data.csv_export import format_csv
from sample_data.generator import (
    SimulatedMarket,
    build_bars,
    compound_trade_returns,
    compute_lagged_ema,
    draw_trade_shocks,
)

HISTORY_FILE_NAME = "history.csv"
FUTURE_FILE_NAME = "future.csv"
COSTS_FILE_NAME = "costs.toml"
WARM_UP_BAR_COUNT = 1500  # the last bars of the history, repeated at the start of the future
TYPICAL_VOLUME = 1000
PERSISTENT_LOG_VOLUME_STD = 0.5
TRANSIENT_LOG_VOLUME_STD = 0.3
CONTINUOUS_PRICE_DECIMALS = 7


def _zero_first_value(values: FloatArray) -> FloatArray:
    """Return `values` with a first value of 0, because a moving average gives it full weight."""
    return np.concatenate([[0.0], values[1:]])


def _draw_autoregression(rng: np.random.Generator, bar_count: int, half_life: float) -> FloatArray:
    return compute_lagged_ema(_zero_first_value(rng.normal(size=bar_count)), half_life).clip(-3, 3)


def round_prices(prices: FloatArray, layout: Layout) -> FloatArray:
    if layout.tick_size is None:
        return prices.round(CONTINUOUS_PRICE_DECIMALS)
    return layout.tick_size * np.rint(prices / layout.tick_size)


def generate_market(market: Market, seed: int) -> SimulatedMarket:
    """Return the bars of the history and the future, with each bar's drift and volatility."""
    rng = np.random.default_rng(seed)
    layout = market.layout
    timestamps, session_phase = layout.build_calendar()
    bar_count = len(timestamps)
    bars_per_year = 12 * bar_count / (layout.history_months + layout.future_months)

    intraday_factor = layout.compute_intraday_factor(session_phase)
    intraday_factor = intraday_factor / np.sqrt(np.mean(intraday_factor**2))
    log_volatility = np.zeros(bar_count)
    for half_life, deviation in layout.log_volatility_components.items():
        log_volatility += deviation * _draw_autoregression(rng, bar_count, half_life)
    typical_volatility = rng.uniform(*layout.annual_volatility_range) / np.sqrt(bars_per_year)
    volatility = typical_volatility * intraday_factor * np.exp(log_volatility)

    activity = _draw_autoregression(rng, bar_count, layout.volume_half_life)
    log_volume = log_volatility + PERSISTENT_LOG_VOLUME_STD * activity
    log_volume += rng.normal(scale=TRANSIENT_LOG_VOLUME_STD, size=bar_count)
    usual_volume = TYPICAL_VOLUME * intraday_factor**layout.intraday_volume_exponent
    volume = np.ceil(usual_volume * np.exp(log_volume)).astype(np.int64)

    trade_shocks = draw_trade_shocks(rng, bar_count)
    shocks = trade_shocks.sum(axis=1)
    inputs = SignalInputs(
        shocks=_zero_first_value(shocks),
        absolute_moves=np.abs(shocks) * np.exp(log_volatility),
        log_volume=_zero_first_value(log_volume),
        session_phase=session_phase,
        history_fraction=np.arange(bar_count) / timestamps.searchsorted(FUTURE_START),
    )
    drift = market.strength * market.compute_signal(inputs)

    relative_prices = compound_trade_returns(trade_shocks, drift, volatility)
    relative_opens = np.r_[1, relative_prices[:-1, -1]]
    prices = layout.initial_price * np.column_stack([relative_opens, relative_prices])
    bars = build_bars(timestamps, round_prices(prices, layout), volume)
    volatility_points = volatility * prices[:, 0]
    return SimulatedMarket(bars, drift * volatility_points, volatility_points)


def build_truth(simulation: SimulatedMarket, layout: Layout) -> Truth:
    is_future = (simulation.bars["timestamp"] >= FUTURE_START).to_numpy()
    bars = simulation.bars[is_future]
    opens = bars[["open"]].to_numpy()
    return Truth(
        times_ns=pd.DatetimeIndex(bars["timestamp"]).as_unit("ns").astype("int64").to_numpy(),
        opens=opens,
        closes=bars[["close"]].to_numpy(),
        drift=simulation.drift[is_future, None],
        volatility=simulation.volatility[is_future, None],
        costs=layout.costs.compute_points(opens),
        years=layout.future_months / 12,
    )


def write_market_files(bars: pd.DataFrame, truth: Truth, layout: Layout, directory: Path) -> None:
    """Split `bars`, which are in order of time, into the history and the future."""
    history = bars[bars["timestamp"] < FUTURE_START]
    warm_up_start = history["timestamp"].drop_duplicates().iloc[-WARM_UP_BAR_COUNT]
    future = bars[bars["timestamp"] >= warm_up_start]

    directory.mkdir(parents=True, exist_ok=True)
    (directory / HISTORY_FILE_NAME).write_bytes(format_csv(history))
    (directory / FUTURE_FILE_NAME).write_bytes(format_csv(future))
    (directory / COSTS_FILE_NAME).write_text(tomli_w.dumps(layout.costs.settings))
    save_truth(truth, directory)


def write_market(market: Market, seed: int, directory: Path) -> None:
    simulation = generate_market(market, seed)
    truth = build_truth(simulation, market.layout)
    write_market_files(simulation.bars, truth, market.layout, directory)
