"""Load the data of a new run, and resolve its symbols and presets. `data` does so too."""

from dataclasses import dataclass

from engine.data.bars import SymbolBars
from engine.data.joins.join_loader import load_joins
from engine.data.joins.joined_series import Joins
from engine.data.loading.loader import LoadResult
from engine.data.loading.portfolio_loader import load_symbols
from engine.data_source import Source
from engine.errors import InputError
from engine.features.fold_schedule import format_schedule_warnings
from engine.features.indicators.evaluation import IndicatorSet
from engine.features.indicators.join_checks import format_definition_warnings
from engine.features.indicators.value_checks import format_training_warnings
from engine.features.panel import Panel
from engine.instruments import choose_instrument
from engine.market.cost_estimates import format_spread_warnings
from engine.market.fold_planning import format_capital_warnings
from engine.runs.data_checks import collect_data_warnings
from engine.runs.symbol_warnings import (
    SURVIVORSHIP_WARNING,
    format_listing_warnings,
    merge_symbol_warnings,
)
from engine.schemas.manifest import FoldPlan
from engine.settings import Settings


@dataclass(frozen=True)
class NewRunData:
    settings: Settings  # with each symbol and its preset named
    load_results: dict[str, LoadResult]
    repairs: list[str]
    warnings: list[str]
    joins: Joins

    @property
    def symbol_bars(self) -> SymbolBars:
        return {symbol: result.bars for symbol, result in self.load_results.items()}


def load_new_run_data(source: Source, settings: Settings) -> NewRunData:
    if settings.instrument is None:
        settings = settings.model_copy(update={"instrument": source.default_instrument})
    load_results = load_symbols(source, settings)
    symbol_settings = {}
    warnings_by_symbol = {}
    for symbol, result in load_results.items():
        own_settings, warnings = choose_instrument(settings.for_symbol(symbol), result.bars.symbol)
        symbol_settings[symbol] = own_settings
        warnings_by_symbol[symbol] = warnings

    settings = _name_symbols(settings, symbol_settings)
    repairs_by_symbol = {symbol: result.repairs for symbol, result in load_results.items()}
    repairs = merge_symbol_warnings(repairs_by_symbol, settings.is_portfolio)
    warnings = merge_symbol_warnings(warnings_by_symbol, settings.is_portfolio)
    if settings.is_portfolio and warnings:
        warnings[-1] += " A [symbol_settings.NAME] table in --config sets one symbol's costs."
    symbol_bars = {symbol: result.bars for symbol, result in load_results.items()}
    warnings += collect_data_warnings(symbol_bars, settings)
    if settings.is_portfolio:
        warnings.append(SURVIVORSHIP_WARNING)
    joins = load_joins(settings)
    bar_duration_ns = next(iter(load_results.values())).bars.bar_duration_ns
    warnings.extend(format_definition_warnings(IndicatorSet(settings, joins), bar_duration_ns))
    return NewRunData(settings, load_results, repairs, warnings, joins)


def _name_symbols(settings: Settings, symbol_settings: dict[str, Settings]) -> Settings:
    """Return settings that select exactly these symbols. One symbol's values become the run's."""
    if len(symbol_settings) > 1:
        tables = {
            symbol: {
                name: value for name, value in own_settings if value != getattr(settings, name)
            }
            for symbol, own_settings in symbol_settings.items()
        }
        return settings.model_copy(update={"symbols": tuple(tables), "symbol_settings": tables})
    if settings.market_neutral:
        raise InputError(
            "market_neutral=true needs at least 2 symbols, found 1. Select several with --symbols."
        )
    ((symbol, own_settings),) = symbol_settings.items()
    selected_symbol = symbol if settings.symbols else settings.symbol
    values: dict[str, object] = {
        "symbol": selected_symbol or None,
        "symbols": (),
        "symbol_settings": {},
    }
    return own_settings.model_copy(update=values)


def format_plan_warnings(panel: Panel, plans: list[FoldPlan], settings: Settings) -> list[str]:
    spread_warnings = {}
    for symbol in panel.symbols:
        fold_estimates = [
            plan.symbol_estimates.get(symbol, plan.estimated_settings) for plan in plans
        ]
        own_settings = settings.for_symbol(symbol)
        spread_warnings[symbol] = format_spread_warnings(
            list(filter(None, fold_estimates)), own_settings
        )
    return [
        *format_schedule_warnings(panel.timeline, panel.interval, settings),
        *merge_symbol_warnings(spread_warnings, panel.is_portfolio),
        *format_capital_warnings(panel, plans[-1], settings),
        *format_listing_warnings(panel),
        *format_training_warnings(panel, [panel.find_window(plan.train) for plan in plans]),
    ]
