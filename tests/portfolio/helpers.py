"""Small simulated portfolios, and their backtests as tables."""

from functools import cache
from zlib import crc32

import numpy as np
import pandas as pd

from engine.evaluation.backtest import run_actions, run_policy
from engine.features.market_features import compute_lookback_horizons
from engine.features.panel_builder import build_panel, find_listings
from engine.market.actions import ACTION_COUNT, encode_action
from engine.settings import parse_settings
from tests.helpers import (
    build_fills_frame,
    convert_frame_to_bars,
    create_high_turnover_policy,
    create_test_environment,
)

BAR_COUNT = 120
WARM_UP_BAR_COUNT = 20
CAPITAL = 1e6
DAYS = pd.bdate_range("2023-01-02", periods=BAR_COUNT, tz="UTC")
STOCK = {"instrument": "stock", "spread_ticks": 1, "decision_interval": 1}
NO_COSTS = {"commission": 0, "spread_ticks": 0}


def create_frame(closes, timestamps=DAYS, opens=None):
    """Return bars indexed by position. By default each opens at the previous close."""
    closes = np.asarray(closes, float)
    if opens is None:
        opens = np.r_[closes[0], closes[:-1]]
    return pd.DataFrame(
        {
            "timestamp": timestamps[: len(closes)],
            "open": opens,
            "high": np.maximum(opens, closes) * 1.002,
            "low": np.minimum(opens, closes) * 0.998,
            "close": closes,
            "volume": 1000.0,
        }
    )


def simulate_frame(symbol, timestamps=DAYS, price=100):
    """Return a random walk, seeded by `symbol`, with a gap before each open."""
    rng = np.random.default_rng(crc32(symbol.encode()))
    prices = price * np.exp(rng.normal(0, 0.01, 2 * len(timestamps)).cumsum())
    return create_frame(prices[1::2], timestamps, prices[::2])


def create_alternating_closes(log_return=0.001):
    """Return closes whose volatility is `log_return` at every horizon: 100 at each even index."""
    return 100 * np.exp(log_return * (np.arange(BAR_COUNT) % 2))


def simulate_irregular_frames():
    """Return symbols of which one lists late, one ends and one halts."""
    return {
        "END": simulate_frame("END")[:70],
        "FULL": simulate_frame("FULL"),
        "HALT": simulate_frame("HALT").drop([50, 51, 52]),
        "LATE": simulate_frame("LATE")[40:],
    }


def create_portfolio_environment(frames, warm_up_bar_count=WARM_UP_BAR_COUNT, **overrides):
    """Return the environment of all `frames`, each of which is in its timestamps' time zone."""
    values = STOCK | {"symbols": sorted(frames)} | overrides
    settings = parse_settings(values)
    symbol_bars = {
        symbol: convert_frame_to_bars(frames[symbol], str(frames[symbol]["timestamp"].dt.tz))
        for symbol in sorted(frames)
    }
    horizons = compute_lookback_horizons(warm_up_bar_count)
    panel = build_panel(*find_listings(symbol_bars, settings), settings, horizons)
    return create_test_environment(panel, capital=CAPITAL, **values)


@cache
def create_portfolio_policy(temperature=0.01):
    return create_high_turnover_policy(symbols=("A", "B"), eval_softmax_temp=temperature)


def run_random_policy(frames, **overrides):
    return run_policy(create_portfolio_environment(frames, **overrides), create_portfolio_policy())


def run_random_actions(environment, seed, action_choices=range(ACTION_COUNT)):
    actions = np.random.default_rng(seed).choice(action_choices, len(environment.acting_rows))
    return run_actions(environment, actions)


def hold_exposure(frames, exposure_index, **overrides):
    environment = create_portfolio_environment(frames, **overrides)
    return run_actions(environment, encode_action(exposure_index))


def build_symbol_fills(backtest):
    """Return the fills with the name of each one's symbol."""
    fills = build_fills_frame(backtest)
    symbols = np.array(backtest.environment.panel.symbols)
    return fills.assign(symbol=symbols[fills["symbol"]])


def build_decisions(backtest):
    """Return the symbol, the bar's timestamp and the action of each decision."""
    frames = []
    for segment in backtest.environment.segments:
        bar_indices = segment.dataset.decisions[segment.acting_rows]
        times = segment.dataset.bars.timestamps[bar_indices].tz_convert("UTC")
        frames.append(pd.DataFrame({"symbol": segment.listing.symbol, "time": times}))
    return pd.concat(frames, ignore_index=True).assign(action=backtest.actions)


def build_close_table(frames):
    """Return each symbol's latest close at each timestamp after the first warm-up."""
    columns = {symbol: frame.set_index("timestamp")["close"] for symbol, frame in frames.items()}
    return pd.DataFrame(columns).ffill().fillna(0)[WARM_UP_BAR_COUNT:]


def sum_by_bar(fills, column, closes):
    """Return the total of the fills' `column` in each cell of the table `closes`."""
    totals = fills.groupby(["time", "symbol"])[column].sum().unstack()
    return totals.reindex_like(closes).fillna(0)


def compute_position_values(backtest, frames):
    """Return the value of each symbol's position at each close, from the fills alone."""
    closes = build_close_table(frames)
    return sum_by_bar(build_symbol_fills(backtest), "quantity", closes).cumsum() * closes
