"""Seeded, simulated minute bars of an ES-like contract, with a known drift."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]

TICK_SIZE = 0.25
INITIAL_PRICE = 4000
SESSION_HOURS = (7, 21)  # UTC, Monday to Friday
TRADES_PER_BAR = 8
MINUTES_PER_MONTH = 43_830
BASE_VOLATILITY = 2.8e-4  # per bar, as a fraction of the price


def compute_lagged_ema(shocks: FloatArray, half_life: float) -> FloatArray:
    """Return the exponential moving average of the `shocks` before each bar, at unit variance."""
    ema = pd.Series(shocks).ewm(halflife=half_life, adjust=False).mean()
    lagged_ema = ema.shift(fill_value=0.0)
    smoothing_factor = 1 - 0.5 ** (1 / half_life)
    scale = np.sqrt((2 - smoothing_factor) / smoothing_factor)
    return np.asarray(lagged_ema * scale, dtype=np.float64)


def _compute_two_factor_signal(shocks: FloatArray, session_phase: FloatArray) -> FloatArray:
    """Return a trend in the first half of each session and mean reversion in the second."""
    direction = np.sign(np.sin(2 * np.pi * session_phase))
    return compute_lagged_ema(shocks, 60) * direction


def _compute_expiring_signal(shocks: FloatArray, session_phase: FloatArray) -> FloatArray:
    """Return a trend for the first 40% of the bars, and zero afterwards."""
    bar_count = len(shocks)
    is_active = np.arange(bar_count) < 0.4 * bar_count
    return compute_lagged_ema(shocks, 45) * is_active


def _compute_exogenous_signal(shocks: FloatArray, session_phase: FloatArray) -> FloatArray:
    """Return a signal that is independent of the price `shocks`, as news would be."""
    bar_count = len(shocks)
    exogenous_shocks = np.random.default_rng(bar_count).normal(size=bar_count)
    return compute_lagged_ema(exogenous_shocks, 45)


# Each function maps the bars' price shocks and session phases (0 at the open, 1 at the close) to
# a drift signal of about unit variance.
EDGES: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "trend": lambda shocks, session_phase: compute_lagged_ema(shocks, 45),
    "slow_trend": lambda shocks, session_phase: compute_lagged_ema(shocks, 150),
    "reversion": lambda shocks, session_phase: -compute_lagged_ema(shocks, 30),
    "cycle": lambda shocks, session_phase: np.sqrt(2) * np.sin(4 * np.pi * session_phase + 1),
    "two_factors": _compute_two_factor_signal,
    "ending": _compute_expiring_signal,
    "outside": _compute_exogenous_signal,
    "rising": lambda shocks, session_phase: np.ones_like(shocks),
    "none": lambda shocks, session_phase: np.zeros_like(shocks),
}


@dataclass(frozen=True)
class SimulatedMarket:
    bars: pd.DataFrame
    drift: FloatArray  # expected price change of each bar, in points
    volatility: FloatArray  # in points


def _generate_session_timestamps(months: float) -> pd.DatetimeIndex:
    open_hour, close_hour = SESSION_HOURS
    minute_count = round(months * MINUTES_PER_MONTH)
    timestamps = pd.date_range("2021-01-04", periods=minute_count, freq="min", tz="UTC")
    is_weekday = timestamps.day_of_week < 5
    is_in_session = (timestamps.hour >= open_hour) & (timestamps.hour < close_hour)
    return timestamps[is_weekday & is_in_session]


def compute_intraday_volatility(session_phase: FloatArray) -> FloatArray:
    """Return a factor of volatility that peaks at the open and the close."""
    return 0.8 + 2.4 * (session_phase - 0.5) ** 2


def draw_trade_shocks(rng: np.random.Generator, bar_count: int) -> FloatArray:
    """Return heavy-tailed shocks of shape (bars, trades), whose sum in a bar has unit variance."""
    return rng.laplace(scale=(2 * TRADES_PER_BAR) ** -0.5, size=(bar_count, TRADES_PER_BAR))


def compound_trade_returns(
    trade_shocks: FloatArray, drift: FloatArray, volatility: FloatArray
) -> FloatArray:
    """Return each trade's price over the initial price. `drift` is in units of `volatility`."""
    gross_returns = 1 + volatility[:, None] * (trade_shocks + drift[:, None] / TRADES_PER_BAR)
    return gross_returns.cumprod().reshape(trade_shocks.shape)


def build_bars(
    timestamps: pd.DatetimeIndex, prices: FloatArray, volume: NDArray[np.int64]
) -> pd.DataFrame:
    """Aggregate `prices`, of shape (bars, trades), into OHLCV bars."""
    return pd.DataFrame(
        {
            "timestamp": timestamps,
            "open": prices[:, 0],
            "high": prices.max(axis=1),
            "low": prices.min(axis=1),
            "close": prices[:, -1],
            "volume": volume,
        }
    )


def simulate_market(
    edge: str, seed: int, months: float = 18, strength: float = 0.03
) -> SimulatedMarket:
    """Simulate `months` of bars with the drift signal `EDGES[edge]`.

    `strength` is the typical drift of a bar, as a fraction of its volatility.
    """
    rng = np.random.default_rng(seed)
    timestamps = _generate_session_timestamps(months)
    bar_count = len(timestamps)
    open_hour, close_hour = SESSION_HOURS
    hours_since_open = timestamps.hour + timestamps.minute / 60 - open_hour
    session_phase = np.asarray(hours_since_open / (close_hour - open_hour))

    intraday_seasonality = compute_intraday_volatility(session_phase)
    volatility_regime = compute_lagged_ema(rng.normal(size=bar_count), 2500).clip(-3, 3)
    volatility = BASE_VOLATILITY * intraday_seasonality * np.exp(0.2 * volatility_regime)
    trade_shocks = draw_trade_shocks(rng, bar_count)
    drift = strength * EDGES[edge](trade_shocks.sum(axis=1), session_phase)
    relative_prices = compound_trade_returns(trade_shocks, drift, volatility)
    prices = TICK_SIZE * np.rint(INITIAL_PRICE / TICK_SIZE * relative_prices)
    volume_rate = volatility * 1e5 * rng.gamma(4, 0.25, bar_count)

    bars = build_bars(timestamps, prices, 1 + rng.poisson(volume_rate))
    volatility_points = volatility * prices[:, 0]
    return SimulatedMarket(bars, drift * volatility_points, volatility_points)
