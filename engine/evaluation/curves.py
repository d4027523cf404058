"""A backtest's series, downsampled for charts."""

from itertools import groupby

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import IntArray
from engine.data.bars import SECOND_NS
from engine.evaluation.backtest import Backtest
from engine.evaluation.fills import build_fill_arrays
from engine.evaluation.market_returns import compute_market_prices, find_latest_bars
from engine.evaluation.metrics import compute_drawdowns
from engine.market.actions import ACTION_COUNT, FLAT, ORDER_STYLE_COUNT
from engine.market.environment import TradingEnvironment
from engine.schemas.results import Curve, ExposureCurve, TradeLog

CURVE_POINT_COUNT = 160
PRICE_POINT_COUNT = 1200
MAX_TOTAL_PRICE_POINTS = 60_000  # of all symbols, unless that leaves each under CURVE_POINT_COUNT


def sample_steps(step_count: int, point_count: int) -> IntArray:
    return np.unique(np.linspace(0, step_count - 1, point_count).astype(np.int64))


def _get_unix_seconds(environment: TradingEnvironment, steps: IntArray) -> list[int]:
    times_ns = environment.panel.timeline.times[environment.step_range.start + steps]
    return list((times_ns // SECOND_NS).tolist())


def build_equity_curve(backtest: Backtest) -> Curve:
    """Each point has the maximum drawdown since the previous point."""
    equity = backtest.equity
    steps = sample_steps(len(equity), CURVE_POINT_COUNT)
    max_drawdowns = np.maximum.reduceat(compute_drawdowns(equity), np.r_[0, steps[:-1] + 1])
    return Curve(
        times=_get_unix_seconds(backtest.environment, steps),
        equity=(equity[steps] / equity[0] - 1).round(6).tolist(),
        drawdown=max_drawdowns.round(6).tolist(),
    )


def build_exposure_curve(backtest: Backtest) -> ExposureCurve:
    steps = sample_steps(len(backtest.equity), CURVE_POINT_COUNT)
    equity = backtest.equity[steps]
    return ExposureCurve(
        times=_get_unix_seconds(backtest.environment, steps),
        gross=divide_or_zero(backtest.gross_values[steps], equity).round(4).tolist(),
        net=divide_or_zero(backtest.net_values[steps], equity).round(4).tolist(),
    )


def build_trade_log(backtest: Backtest) -> TradeLog:
    environment = backtest.environment
    is_portfolio = environment.panel.is_portfolio
    point_count = max(MAX_TOTAL_PRICE_POINTS // len(environment.segments), CURVE_POINT_COUNT)
    steps = sample_steps(len(backtest.equity), min(point_count, PRICE_POINT_COUNT))
    panel_steps = environment.step_range.start + steps
    is_first_row = np.isin(environment.acting_rows, environment.row_bounds)
    previous_exposure_indices = np.where(is_first_row, FLAT, np.roll(backtest.exposure_indices, 1))
    is_order = backtest.actions // ORDER_STYLE_COUNT != previous_exposure_indices
    return TradeLog(
        fills={name: column.tolist() for name, column in build_fill_arrays(backtest).items()},
        times=_get_unix_seconds(environment, steps),
        prices=compute_market_prices(environment, steps).tolist(),
        actions=np.bincount(backtest.actions, minlength=ACTION_COUNT).tolist(),
        orders=np.bincount(backtest.actions[is_order], minlength=ACTION_COUNT).tolist(),
        symbol_prices=_sample_symbol_prices(environment, panel_steps) if is_portfolio else {},
    )


def _sample_symbol_prices(
    environment: TradingEnvironment, steps: IntArray
) -> dict[str, list[float | None]]:
    prices_by_symbol = {}
    for symbol, segments in groupby(environment.segments, lambda segment: segment.listing.symbol):
        prices = np.full(len(steps), None)
        for segment in segments:
            listing = segment.listing
            first_step = listing.bar_steps[segment.bars.start]
            is_listed = (first_step <= steps) & (steps < listing.end_step)
            prices[is_listed] = listing.bars.close[find_latest_bars(listing, 0, steps[is_listed])]
        prices_by_symbol[symbol] = prices.tolist()
    return prices_by_symbol
