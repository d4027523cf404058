"""Measure signal, costs and drift on a fold's training and validation bars. No test bar is read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.array_types import FloatArray
from engine.data.bars import YEAR_NS, format_bar_duration
from engine.evaluation.market_returns import compute_market_returns
from engine.evaluation.metrics import find_daily_steps
from engine.features.feature_table import FORECAST_FEATURES
from engine.features.panel import Panel
from engine.features.walk_forward_split import MIN_SCORED_DECISIONS, Window
from engine.market.accounting import BASIS_POINT
from engine.market.environment import TradingEnvironment, create_environment
from engine.runs.saved_run import SavedRun
from engine.schemas.diagnosis import IntervalCosts, TrainingScan
from engine.schemas.forecast import Effect
from engine.schemas.manifest import FoldPlan, NormStats
from engine.settings import MAX_DECISION_INTERVAL, Settings

INTERVAL_FACTORS = (1, 2, 4, 8, 16, 32, 64)
MIN_VALIDATION_DECISIONS = 3 * MIN_SCORED_DECISIONS
MIN_NET_GAIN = 0.1  # over that of the run's interval, or over 0
MIN_MOVE_PER_COST = 0.3  # at which the agent's hurdle is 1.5 deviations of the forecast
MAX_FORECAST = 2.0  # in standard deviations; an exposure is bounded too
MAX_RETURN = 5.0  # in volatilities


class _Trading(NamedTuple):
    """Means per decision of holding the forecast over each symbol's volatility."""

    move: float  # the absolute return
    gain: float  # before costs
    turnover: float


def scan_folds(
    panel: Panel,
    plans: list[FoldPlan],
    settings: Settings,
    get_norm_stats: Callable[[FoldPlan], NormStats],
) -> list[TrainingScan]:
    """Scan the last fold, which has the most bars.

    If it suggests another interval, the earliest fold that does so too comes before it, since that
    leaves more test windows unseen.
    """

    def scan_plan(plan: FoldPlan) -> TrainingScan:
        return _scan_fold(panel, plan, get_norm_stats(plan), settings, plan is not plans[0])

    last_scan = scan_plan(plans[-1])
    if find_better_interval(last_scan):
        for earlier_scan in map(scan_plan, plans[:-1]):
            if find_better_interval(earlier_scan):
                return [earlier_scan, last_scan]
    return [last_scan]


def find_better_interval(scan: TrainingScan) -> IntervalCosts | None:
    """Return the shortest longer interval that pays, and at which the agent would trade."""
    min_net_gain = MIN_NET_GAIN + max(scan.intervals[0].net_gain or 0.0, 0.0)
    candidates = [each for each in scan.intervals if (each.net_gain or 0.0) >= min_net_gain]
    for interval in candidates:
        if (interval.forecast_move_bps or 0.0) >= MIN_MOVE_PER_COST * interval.cost_bps:
            return interval
    return max(candidates, key=lambda interval: interval.net_gain or 0.0, default=None)


def scan_saved_run(run: SavedRun, panel: Panel) -> list[TrainingScan]:
    return scan_folds(panel, run.list_trained_folds(), run.settings, run.load_norm_stats)


def _scan_fold(
    panel: Panel, plan: FoldPlan, norm_stats: NormStats, settings: Settings, overlaps_tests: bool
) -> TrainingScan:
    validation_window = panel.find_window(plan.validation)
    window = Window(panel.find_window(plan.train).start, validation_window.stop)
    environment = create_environment(panel, window, plan, norm_stats, settings)
    years = np.ptp(panel.timeline.times[environment.step_range]) / YEAR_NS
    market_returns = compute_market_returns(environment, find_daily_steps(environment))
    standard_error = market_returns.std() / np.sqrt(len(market_returns))

    current_effects = [effect for effect in norm_stats.effects if effect.stop is None]
    stop_times = [effect.stop for effect in norm_stats.effects if effect.stop]
    strongest_effect = max(
        current_effects or norm_stats.effects, key=lambda effect: effect.strength, default=None
    )
    validation_count = max(each.acting_count for each in panel.list_segments(validation_window))
    factors = [
        factor
        for factor in INTERVAL_FACTORS[1:]
        if validation_count >= factor * MIN_VALIDATION_DECISIONS
        and factor * panel.interval <= MAX_DECISION_INTERVAL
    ]
    return TrainingScan(
        fold=plan.fold,
        end=plan.validation.end,
        overlaps_tests=overlaps_tests,
        years=years,
        signal=strongest_effect and _get_driver_name(strongest_effect),
        signal_end=None if current_effects else max(stop_times, default=None),
        market_return=market_returns.sum() / years,
        market_t_statistic=market_returns.mean() / standard_error if standard_error else 0.0,
        intervals=_compare_intervals(environment, [1, *factors], bool(current_effects)),
    )


def _get_driver_name(effect: Effect) -> str:
    term = effect.terms[0]
    return " with ".join(filter(None, (term.signal, term.gate)))


def _compare_intervals(
    environment: TradingEnvironment, factors: list[int], has_forecast: bool
) -> list[IntervalCosts]:
    panel = environment.panel
    market = environment.market
    forecasts = np.zeros(len(market.decisions))
    if has_forecast:
        column = panel.feature_names.index(FORECAST_FEATURES[0])
        forecasts = environment.features[:, column].clip(-MAX_FORECAST, MAX_FORECAST)
    fill_prices = _list_fill_prices(environment)
    cost = float(np.median(environment.cost_ratios * market.volatilities))
    volatility = float(np.median(market.volatilities))
    results = [_trade_forecast(environment, forecasts, fill_prices, factor) for factor in factors]

    intervals = []
    full_gain = results[0].gain
    for factor, (move, gain, turnover) in zip(factors, results, strict=True):
        earns_gain = full_gain > 0 and turnover > 0
        interval = factor * panel.interval
        costs = IntervalCosts(
            decision_interval=interval,
            duration=format_bar_duration(interval * panel.timeline.bar_duration_ns),
            typical_move_bps=move / BASIS_POINT,
            cost_bps=cost / BASIS_POINT,
            forecast_move_bps=gain * volatility / BASIS_POINT if earns_gain else None,
            break_even_cost_bps=gain / turnover / BASIS_POINT if earns_gain else None,
            net_gain=(gain - cost * turnover) / factor / full_gain if earns_gain else None,
        )
        intervals.append(costs)
    return intervals


def _list_fill_prices(environment: TradingEnvironment) -> FloatArray:
    """Return the adjusted open after each row's decision, or the window's last."""
    prices = []
    for segment in environment.segments:
        bars = segment.dataset.bars
        fill_bars = (segment.dataset.decisions[segment.rows] + 1).clip(max=segment.bars.stop - 1)
        prices.append(bars.open[fill_bars] * bars.adjustment_factors[fill_bars])
    return np.concatenate(prices)


def _trade_forecast(
    environment: TradingEnvironment, forecasts: FloatArray, fill_prices: FloatArray, factor: int
) -> _Trading:
    """Average over every phase of deciding at each `factor`-th row."""
    market = environment.market
    rows = np.flatnonzero(market.listings[:-factor] == market.listings[factor:])
    if not len(rows):
        return _Trading(0.0, 0.0, 0.0)
    volatilities = market.volatilities[rows]
    max_returns = MAX_RETURN * np.sqrt(factor) * volatilities
    returns = np.log(fill_prices[rows + factor] / fill_prices[rows]).clip(-max_returns, max_returns)
    return _Trading(
        move=float(np.abs(returns).mean()),
        gain=float(np.mean(forecasts[rows] * returns / volatilities)),
        turnover=float(np.mean(np.abs(forecasts[rows + factor] - forecasts[rows]) / volatilities)),
    )
