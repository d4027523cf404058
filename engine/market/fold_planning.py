"""Derive a fold's capital, unit of reward and costs from its training window."""

import math

import numpy as np

from engine.array_types import FloatArray
from engine.data.outliers import compute_outlier_threshold
from engine.errors import InputError
from engine.features.panel import Panel, Segment
from engine.features.walk_forward_split import Fold, Window
from engine.instruments import resolve_instrument
from engine.market.cost_estimates import estimate_settings
from engine.market.market_arrays import check_flat_overnight
from engine.market.simulator_types import PRICE_TOLERANCE
from engine.schemas.manifest import FoldPlan
from engine.settings import Settings
from engine.text import format_names

DEFAULT_LOT_COUNT = 20
MIN_CAPITAL = 100_000
MIN_LOT_COUNT = 2  # at a 100% exposure, so that a 50% exposure is one lot


def build_fold_plans(panel: Panel, folds: list[Fold], settings: Settings) -> list[FoldPlan]:
    return [build_fold_plan(number, panel, fold, settings) for number, fold in enumerate(folds, 1)]


def build_fold_plan(fold_number: int, panel: Panel, fold: Fold, settings: Settings) -> FoldPlan:
    segments = panel.list_segments(fold.train)
    check_flat_overnight(segments[0].dataset.bars, settings)  # before the run is stored
    open_segments = _select_open_segments(panel, fold.train, segments)
    symbol_estimates = {}
    for segment in open_segments:
        symbol = segment.listing.symbol
        training_bars = segment.dataset.bars[segment.bars]
        symbol_estimates[symbol] = estimate_settings(training_bars, settings.for_symbol(symbol))
    lot_equities = _compute_lot_equities(open_segments, symbol_estimates, settings)
    log_returns = np.concatenate([_compute_log_returns(segment) for segment in segments])
    return FoldPlan(
        fold=fold_number,
        train=panel.get_time_range(fold.train),
        validation=panel.get_time_range(fold.validation),
        test=panel.get_time_range(fold.test),
        capital=choose_capital(settings, lot_equities),
        volatility=compute_decision_volatility(log_returns),
        drift=compute_decision_drift(log_returns),
        estimated_settings={} if panel.is_portfolio else symbol_estimates[panel.symbols[0]],
        symbol_estimates=symbol_estimates if panel.is_portfolio else {},
        ioc_tolerance=PRICE_TOLERANCE,
        enforces_trade_limit=True,
    )


def format_capital_warnings(panel: Panel, plan: FoldPlan, settings: Settings) -> list[str]:
    """Return a warning if the capital of `plan` is too small for some symbols of a portfolio."""
    if not panel.is_portfolio:
        return []
    window = panel.find_window(plan.train)
    segments = _select_open_segments(panel, window, panel.list_segments(window))
    return check_capital(
        plan.capital, _compute_lot_equities(segments, plan.symbol_estimates, settings)
    )


def _select_open_segments(panel: Panel, window: Window, segments: list[Segment]) -> list[Segment]:
    """Leave out the listings that end within `window`, unless they all do."""
    stop_step = panel.get_step_range(window).stop
    return [segment for segment in segments if segment.listing.end_step >= stop_step] or segments


def _get_closes(segment: Segment) -> FloatArray:
    return segment.dataset.bars.close[segment.dataset.decisions[segment.acting_rows]]


def _compute_log_returns(segment: Segment) -> FloatArray:
    dataset = segment.dataset
    adjustment_factors = dataset.bars.adjustment_factors[dataset.decisions[segment.acting_rows]]
    return np.diff(np.log(_get_closes(segment) * adjustment_factors))


def compute_decision_volatility(log_returns: FloatArray) -> float:
    """Return the deviation of the log return per decision, without outliers."""
    is_ordinary = np.abs(log_returns) <= compute_outlier_threshold(log_returns)
    volatility = float(log_returns[is_ordinary].std())
    if volatility == 0:
        raise InputError(
            "The volatility of close prices in a training window is 0; expected a value above 0. "
            "Train on data whose prices vary."
        )
    return volatility


def compute_decision_drift(log_returns: FloatArray) -> float:
    """Return the mean return per decision, with outliers clipped as rewards are."""
    threshold = compute_outlier_threshold(log_returns)
    return float(np.expm1(log_returns.clip(-threshold, threshold)).mean())


def _compute_lot_equities(
    segments: list[Segment], symbol_estimates: dict[str, dict[str, float]], settings: Settings
) -> dict[str, float]:
    """Return the most equity that each symbol's 100% exposure needs for one lot."""
    lot_equities = {}
    for segment in segments:
        symbol = segment.listing.symbol
        point_value = resolve_instrument(settings.for_symbol(symbol)).point_value
        lot_values = _get_closes(segment) * point_value * symbol_estimates[symbol]["lot_size"]
        weights = segment.weights[: segment.acting_count]
        lot_equities[symbol] = float((lot_values / weights).max() / settings.leverage)
    return lot_equities


def choose_capital(settings: Settings, lot_equities: dict[str, float]) -> float:
    """Return `settings.capital`, or a default. `lot_equities` is as in `check_capital`.

    The default buys DEFAULT_LOT_COUNT lots, is at least MIN_CAPITAL, and is rounded up to two
    significant digits.
    """
    if settings.capital is not None:
        check_capital(settings.capital, lot_equities)
        return settings.capital
    required_capital = max(MIN_CAPITAL, DEFAULT_LOT_COUNT * max(lot_equities.values()))
    rounding_unit = 10.0 ** (math.floor(math.log10(required_capital)) - 1)
    return math.ceil(required_capital / rounding_unit) * rounding_unit


def check_capital(
    capital: float, lot_equities: dict[str, float], parameter_name: str = "capital"
) -> list[str]:
    """Warn of each symbol whose 50% exposure rounds to no lot, or raise InputError if all do.

    `lot_equities` has the portfolio's equity at which a symbol's 100% exposure is one lot.
    """
    symbols = [name for name, equity in lot_equities.items() if capital < MIN_LOT_COUNT * equity]
    if not symbols:
        return []
    subject = f" in {format_names(symbols)}" if len(lot_equities) > 1 else ""
    message = (
        f"With {parameter_name}={capital:,.0f}, a 50% exposure{subject} rounds to no lot. "
        f"Expected at least {math.ceil(MIN_LOT_COUNT * max(lot_equities.values())):,}, more "
        "leverage or a smaller contract."
    )
    if len(symbols) == len(lot_equities):
        raise InputError(message)
    return [message]
