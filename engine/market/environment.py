"""One window of a fold, as the simulator and the agent see it: prices, costs and features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.features.feature_table import PORTFOLIO_FEATURES
from engine.features.normalisation import normalise_features
from engine.features.panel import Panel, Segment
from engine.features.walk_forward_split import Window
from engine.instruments import resolve_instrument
from engine.market.accounting import compute_relative_costs
from engine.market.cost_estimates import get_listing_settings
from engine.market.fold_planning import check_capital
from engine.market.market_arrays import build_bar_arrays
from engine.market.order_sizing import PortfolioRules
from engine.market.simulator_types import CONFIG_DTYPE, MarketArrays
from engine.schemas.manifest import FoldPlan, NormStats
from engine.settings import Settings

COST_FEATURE_GAIN = 4.0  # the feature saturates where a trade costs half a decision's volatility


@dataclass(frozen=True)
class TradingEnvironment:
    """The arrays hold `segments` end to end. Steps count from the window's first."""

    panel: Panel
    window: Window
    segments: list[Segment]
    market: MarketArrays
    rules: PortfolioRules
    features: Float32Matrix  # by row
    cost_ratios: FloatArray  # by row: the cost of a market order, in units of reward

    @cached_property
    def step_range(self) -> slice:
        return self.panel.get_step_range(self.window)

    @cached_property
    def bar_bounds(self) -> IntArray:
        """The first bar of each segment, and then the bar count."""
        return _compute_bounds(segment.bars for segment in self.segments)

    @cached_property
    def row_bounds(self) -> IntArray:
        return _compute_bounds(segment.rows for segment in self.segments)

    @cached_property
    def bar_steps(self) -> IntArray:
        steps = [segment.listing.bar_steps[segment.bars] for segment in self.segments]
        return np.asarray(np.concatenate(steps) - self.step_range.start)

    @cached_property
    def acting_rows(self) -> IntArray:
        """The rows at which an order is submitted. The others end the window."""
        rounds = np.concatenate([segment.rounds for segment in self.segments])
        return np.flatnonzero(rounds < self.window.stop)

    def get_feature(self, name: str) -> FloatArray:
        """Return a market feature of every row, not normalised."""
        columns = [segment.dataset.get_feature(name)[segment.rows] for segment in self.segments]
        return np.concatenate(columns)

    def check_capital(self, capital: float, rows: IntArray, parameter_name: str) -> list[str]:
        """Apply `fold_planning.check_capital` at the prices and weights of `rows`."""
        market = self.market
        lot_equities = {}
        for row in rows:
            config = market.configs[market.listings[row]]
            lot_value = (
                market.close[market.decisions[row]] * config["point_value"] * config["lot_size"]
            )
            symbol = self.segments[market.listings[row]].listing.symbol
            lot_equities[symbol] = lot_value / (market.weights[row] * self.rules.leverage)
        return check_capital(capital, lot_equities, parameter_name)

    def replace_configs(self, **values: Any) -> "TradingEnvironment":
        """Return a copy in which the listings' configurations have `values`."""
        configs = self.market.configs.copy()
        for field_name, value in values.items():
            configs[field_name] = value
        return replace(self, market=self.market._replace(configs=configs))


def _compute_bounds(ranges: Iterable[slice]) -> IntArray:
    return np.cumsum([0, *(each.stop - each.start for each in ranges)])


def _join_arrays(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """One array is not copied, so that workers keep sharing its memory."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def build_simulator_config(settings: Settings, interval: int, ioc_tolerance: float) -> NDArray[Any]:
    """Return an array of one record of CONFIG_DTYPE."""
    values = vars(settings) | vars(resolve_instrument(settings))
    values |= {"interval": interval, "ioc_tolerance": ioc_tolerance, "reinvests_dividends": False}
    return np.array([tuple(values[name] for name in CONFIG_DTYPE.names or ())], CONFIG_DTYPE)


def _build_market_arrays(
    panel: Panel, segments: list[Segment], plan: FoldPlan, settings: Settings
) -> MarketArrays:
    parts = []
    first_bars = _compute_bounds(segment.bars for segment in segments)
    for index, segment in enumerate(segments):
        own_settings = get_listing_settings(panel, segment, plan, settings)
        bar_arrays = build_bar_arrays(segment.dataset.bars, own_settings)
        volatilities = segment.volatilities
        if not panel.is_portfolio:  # its positions are not sized by trailing volatility either
            volatilities = np.full(len(volatilities), plan.volatility)
        part = MarketArrays(
            **{name: values[segment.bars] for name, values in bar_arrays.items()},
            decisions=segment.dataset.decisions[segment.rows]
            + (first_bars[index] - segment.bars.start),
            listings=np.full(len(volatilities), index),
            weights=segment.weights,
            volatilities=volatilities,
            configs=build_simulator_config(own_settings, panel.interval, plan.ioc_tolerance),
        )
        parts.append(part)
    # Concatenation would drop the alignment of a record type.
    configs = np.array([part.configs[0] for part in parts], CONFIG_DTYPE)
    return MarketArrays(*map(_join_arrays, zip(*parts, strict=True)))._replace(configs=configs)


def create_environment(
    panel: Panel, window: Window, plan: FoldPlan, norm_stats: NormStats, settings: Settings
) -> TradingEnvironment:
    segments = panel.list_segments(window)
    market = _build_market_arrays(panel, segments, plan, settings)
    row_bounds = _compute_bounds(segment.rows for segment in segments)
    column_count = len(panel.feature_names) + (len(PORTFOLIO_FEATURES) if panel.is_portfolio else 0)
    features = np.empty((row_bounds[-1], column_count), np.float32)
    cost_ratios = np.empty(row_bounds[-1])
    for index, inputs in enumerate(normalise_features(panel, window, norm_stats)):
        rows = slice(row_bounds[index], row_bounds[index + 1])
        features[rows, : inputs.shape[1]] = inputs
        costs = compute_relative_costs(market.configs[index], market.close[market.decisions[rows]])
        cost_ratios[rows] = costs / market.volatilities[rows]
    if panel.is_portfolio:
        features[:, -1] = np.tanh(COST_FEATURE_GAIN * cost_ratios)
    rules = PortfolioRules(
        capital=float(plan.capital),
        leverage=settings.leverage,
        drawdown_limit=settings.drawdown_limit,
        market_neutral=settings.market_neutral,
        rebalances=panel.is_portfolio,
    )
    return TradingEnvironment(panel, window, segments, market, rules, features, cost_ratios)
