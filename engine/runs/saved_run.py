"""A run loaded from its directory: its training data and each fold's model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from engine.data.bars import SECOND_NS, SymbolBars, format_bar_duration, to_unix_nanoseconds
from engine.data.joins.joined_series import Joins
from engine.data.loading.portfolio_loader import load_symbols
from engine.data_source import Source
from engine.errors import InputError
from engine.evaluation.agent_setup import create_policy
from engine.features.feature_table import FEATURE_TABLE, MARKET_FEATURES
from engine.features.indicators.join_checks import check_joins
from engine.features.indicators.value_checks import format_missing_value_warnings
from engine.features.lookahead.symbol_leads import check_symbol_leads
from engine.features.normalisation import fit_norm_stats
from engine.features.panel import Panel
from engine.features.panel_builder import build_panel, check_symbols_for_lookahead, find_listings
from engine.features.walk_forward_split import Window
from engine.instruments import choose_instrument
from engine.market.account import get_state_feature_names
from engine.market.environment import TradingEnvironment
from engine.runs.data_checks import collect_data_warnings, format_instrument_warnings
from engine.runs.fold_model import FoldModel
from engine.runs.stored_joins import load_current_joins, load_training_joins, override_joins
from engine.runs.symbol_warnings import format_listing_warnings, merge_symbol_warnings
from engine.runs.training_bars import load_training_bars
from engine.schemas.events import Emit, WarningEvent
from engine.schemas.manifest import FoldPlan, Manifest, NormStats
from engine.settings import DATA_LOADING_SETTINGS, Settings, parse_settings
from engine.storage.checkpoints import load_checkpoint
from engine.storage.json_files import read_manifest, read_repairable_document
from engine.storage.run_directory import RunDirectory

EVAL_OVERRIDABLE_SETTINGS = (
    "seed",
    "eval_softmax_temp",
    "use_cvar_action_selection",
    "cvar_alpha",
    "commission",
    "commission_bps",
    "spread_ticks",
    "slippage_bps",
    "borrow_rate",
    "funding_rate",
    "leverage",
    "drawdown_limit",
)


def _override_settings(settings: Settings, overrides: Mapping[str, object]) -> Settings:
    """An override applies to every symbol."""
    tables = {
        symbol: {name: value for name, value in table.items() if name not in overrides}
        for symbol, table in settings.symbol_settings.items()
    }
    return parse_settings({**settings.model_dump(), "symbol_settings": tables, **overrides})


def _apply_overrides(settings: Settings, overrides: Mapping[str, object]) -> Settings:
    # Parse first, so that an unknown name or invalid value is reported as such.
    updated_settings = _override_settings(settings, overrides)
    for name in overrides:
        if name not in EVAL_OVERRIDABLE_SETTINGS:
            raise InputError(
                f"{name} is fixed by training and cannot be overridden. "
                f"Eval can change {', '.join(EVAL_OVERRIDABLE_SETTINGS)}."
            )
    return updated_settings


def _remove_estimated_spreads(manifest: Manifest) -> Manifest:
    def remove_spread(estimates: dict[str, float]) -> dict[str, float]:
        return {name: value for name, value in estimates.items() if name != "spread_ticks"}

    plans = []
    for plan in manifest.folds:
        estimates = {
            "estimated_settings": remove_spread(plan.estimated_settings),
            "symbol_estimates": {
                symbol: remove_spread(values) for symbol, values in plan.symbol_estimates.items()
            },
        }
        plans.append(plan.model_copy(update=estimates))
    return manifest.model_copy(update={"folds": plans})


class SavedRun:
    """A trained run. `overrides` of DATA_LOADING_SETTINGS apply only to new bars."""

    def __init__(
        self, directory: RunDirectory, emit: Emit, overrides: Mapping[str, object] | None = None
    ) -> None:
        self.directory = directory
        self.manifest = read_manifest(directory)
        self._emit = emit

        eval_overrides = dict(overrides or {})
        self._loading_overrides: dict[str, object] = {}
        for name in DATA_LOADING_SETTINGS:
            if name in eval_overrides:
                self._loading_overrides[name] = eval_overrides.pop(name)
        self._joins = override_joins(
            self.manifest.settings.joins, eval_overrides.pop("joins", None)
        )
        self.settings = _apply_overrides(self.manifest.settings, eval_overrides)
        if eval_overrides.get("spread_ticks") is not None:
            self.manifest = _remove_estimated_spreads(self.manifest)

        features = self.manifest.features
        self._built_in_names = tuple(name for name in features if name in FEATURE_TABLE)
        expected_names = get_state_feature_names(self.settings)
        expected_state_dim = len(expected_names)
        other_names = set(expected_names) - set(MARKET_FEATURES)
        different_names = sorted(set(features) ^ {*self._built_in_names, *other_names})
        if different_names or len(features) != expected_state_dim:
            raise InputError(
                f"{directory.path} was trained on other features than this version of Foxhunt "
                f"computes: its state_dim is {len(features)}, expected {expected_state_dim}; the "
                f"names that differ are {different_names}."
            )

    def warn(self, text: str) -> None:
        self._emit(WarningEvent(text=text))

    def _build_panel(self, symbol_bars: SymbolBars, joins: Joins) -> Panel:
        timeline, listings = find_listings(symbol_bars, self.settings)
        horizons = self.manifest.horizons
        return build_panel(timeline, listings, self.settings, horizons, self._built_in_names, joins)

    def list_trained_folds(self) -> list[FoldPlan]:
        """Return the plans of the folds that have a checkpoint, and warn if any fold has none."""
        all_plans = self.manifest.folds
        trained_plans = [
            plan for plan in all_plans if self.directory.get_checkpoint_path(plan.fold).exists()
        ]
        advice = self.directory.format_repair_advice()
        if not trained_plans:
            raise InputError(f"{self.directory.path} has no checkpoint. {advice}")
        if len(trained_plans) < len(all_plans):
            warning = f"Only {len(trained_plans)} of {len(all_plans)} folds have a checkpoint."
            self.warn(f"{warning} {advice}")
        return trained_plans

    @cached_property
    def panel(self) -> Panel:
        """The panel used in training. Bars added to the file since then are excluded."""
        symbol_bars = load_training_bars(self.directory, self.manifest)
        return self._build_panel(symbol_bars, load_training_joins(self.manifest, self._joins))

    def load_new_bars(self, source: Source | pd.DataFrame) -> SymbolBars:
        """Load and validate the run's symbols from `source`, each in its time zone."""
        manifest = self.manifest
        loading_settings = _override_settings(self.settings, self._loading_overrides)
        records = {"": manifest.data, **manifest.symbol_data}
        positions = {symbol: record.timestamp_position for symbol, record in records.items()}
        load_results = load_symbols(source, loading_settings, positions, allow_missing=True)
        if len(load_results) > 1 and not self.settings.is_portfolio:
            raise InputError("The run trades one instrument. Choose one symbol with --symbol.")
        expected_duration_ns = round(manifest.data.bar_seconds * SECOND_NS)
        symbol_bars = {}
        warnings_by_symbol = {}
        for symbol, load_result in load_results.items():
            settings = self.settings.for_symbol(symbol)
            bars = replace(load_result.bars, timezone=settings.timezone)
            if bars.bar_duration_ns != expected_duration_ns:
                raise InputError(
                    f"The data has {format_bar_duration(bars.bar_duration_ns)} bars, but the run "
                    f"was trained on {format_bar_duration(expected_duration_ns)} bars."
                )
            symbol_bars[symbol] = bars
            warnings_by_symbol[symbol] = [
                *load_result.repairs,
                *choose_instrument(settings, bars.symbol)[1],
                *format_instrument_warnings(bars, manifest),
            ]
        warnings = merge_symbol_warnings(warnings_by_symbol, self.settings.is_portfolio)
        for warning in (*warnings, *collect_data_warnings(symbol_bars, self.settings)):
            self.warn(warning)
        check_symbols_for_lookahead(symbol_bars, loading_settings)
        return symbol_bars

    def load_norm_stats(self, plan: FoldPlan) -> NormStats:
        """Read the statistics of `plan`, or refit them on its training window if they are missing.

        They are never fitted on the bars being scored, which would be data leakage.
        """
        path = self.directory.get_norm_stats_path(plan.fold)
        if path.exists():
            return read_repairable_document(path, NormStats)
        try:
            window = self.panel.find_window(plan.train)
            norm_stats = fit_norm_stats(self.panel, window, self.settings.market_neutral)
        except InputError as error:
            raise InputError(f"{path.name} is missing and cannot be recomputed. {error}") from None
        warning = f"{path.name} is missing; recomputed it from the training bars."
        self.warn(warning)
        return norm_stats

    def load_fold_model(self, plan: FoldPlan) -> FoldModel:
        checkpoint = load_checkpoint(self.directory.get_checkpoint_path(plan.fold))
        norm_stats = self.load_norm_stats(plan)
        policy = create_policy(checkpoint.weights, self.settings)
        return FoldModel(plan, checkpoint, norm_stats, self.settings, policy)

    def prepare_inference(self, symbol_bars: SymbolBars) -> tuple[FoldModel, TradingEnvironment]:
        """Return the latest fold's model, and the decisions after validation and tuning."""
        plan = self.list_trained_folds()[-1]
        panel = self._build_panel(symbol_bars, load_current_joins(self.manifest, self._joins))
        check_symbol_leads(panel)
        cutoff_time = plan.validation.end
        if self.settings.tuned_until:
            cutoff_time = max(cutoff_time, self.settings.tuned_until, key=to_unix_nanoseconds)
        # A decision exactly at the cutoff is included, because it trades only on later bars.
        start_round = int(np.searchsorted(panel.round_times, to_unix_nanoseconds(cutoff_time)))
        if not len(panel.round_steps):
            raise InputError(
                f"There are no bars left for a decision: the data has {panel.timeline.bar_count:,} "
                f"bars, but the first {panel.warm_up_bar_count:,} are used only as warm-up."
            )
        if start_round == len(panel.round_steps):
            raise InputError(
                "There are no bars left for a decision: the data ends at "
                f"{panel.timeline.get_timestamp(-1):%Y-%m-%d %H:%M}, expected bars after the end "
                f"of validation and tuning ({cutoff_time:%Y-%m-%d %H:%M})."
            )
        window = Window(start_round, len(panel.round_steps))
        for warning in (*check_joins(panel), *format_missing_value_warnings(panel, window)):
            self.warn(warning)
        model = self.load_fold_model(plan)
        environment = model.create_environment(panel, window)
        capital_warnings = environment.check_capital(
            plan.capital, environment.row_bounds[:-1], "capital"
        )
        for warning in (*format_listing_warnings(panel), *capital_warnings):
            self.warn(warning)
        return model, environment
