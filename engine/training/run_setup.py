"""Resolution of a run's data, folds, capital and costs into a manifest before training."""

import platform
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version

from engine.data.bars import to_unix_nanoseconds
from engine.data_source import Source, resolve_stored_source
from engine.features.indicators.join_checks import check_joins
from engine.features.panel import Panel
from engine.features.panel_builder import build_panel_and_folds
from engine.features.walk_forward_split import exclude_tuning_period
from engine.instruments import describe_instruments, resolve_instrument
from engine.market.account import get_state_feature_names
from engine.market.cost_estimates import ESTIMATED_SETTINGS
from engine.market.fold_planning import build_fold_plans
from engine.runs.data_records import build_data_record, combine_data_records
from engine.runs.new_run_data import NewRunData, format_plan_warnings, load_new_run_data
from engine.runs.saved_run import SavedRun
from engine.runs.stored_joins import build_join_records
from engine.schemas.events import Emit, Started, WarningEvent
from engine.schemas.manifest import FoldPlan, Manifest
from engine.setting_enums import Device
from engine.settings import Settings
from engine.storage.run_directory import RunDirectory
from engine.training.device_selection import choose_device, has_gpu
from engine.training.priors import GAMMA_RANGE

RECORDED_PACKAGES = ("foxhunt-tui", "torch", "numpy", "numba", "pandas", "pyarrow", "safetensors")


def load_or_create_manifest(
    source_name: str,
    settings: Settings,
    run_directory: RunDirectory,
    emit: Emit,
    concurrent_trial_count: int | None = None,
) -> tuple[Manifest, Panel]:
    """Return the manifest in `run_directory`, or a new one if there is none, and its panel.

    A saved manifest is accepted only if its bars are unchanged.
    """
    if run_directory.manifest.exists():
        run = SavedRun(run_directory, emit)
        for warning in run.manifest.warnings:
            emit(WarningEvent(text=warning))
        return _resolve_saved_device(run.manifest, emit), run.panel
    source = resolve_stored_source(source_name)
    return create_manifest(source, settings, emit, concurrent_trial_count)


def _resolve_saved_device(manifest: Manifest, emit: Emit) -> Manifest:
    """Return `manifest`, with device=cpu if it has device=cuda and this machine has no GPU."""
    if manifest.settings.device != Device.CUDA or has_gpu():
        return manifest
    emit(WarningEvent(text="This run began on a GPU. There is none here, so the CPU takes over."))
    settings = manifest.settings.model_copy(update={"device": Device.CPU})
    return manifest.model_copy(update={"settings": settings})


def create_manifest(
    source: Source, settings: Settings, emit: Emit, concurrent_trial_count: int | None
) -> tuple[Manifest, Panel]:
    """Load `source`, resolve `settings`, and return the new run's manifest and panel.

    `concurrent_trial_count` is None except for a study, in which every validation window is used
    to select hyperparameters, so all test windows start after the last validation window.
    """
    data = load_new_run_data(source, settings)
    settings = data.settings
    panel, folds = build_panel_and_folds(data.symbol_bars, settings, data.joins)
    if concurrent_trial_count:
        tuned_until = panel.get_time_range(folds[-1].validation).end
        if settings.tuned_until:
            tuned_until = max(tuned_until, settings.tuned_until, key=to_unix_nanoseconds)
        settings = settings.model_copy(update={"tuned_until": tuned_until})
        folds = exclude_tuning_period(folds, panel.round_times, tuned_until)
    fold_plans = build_fold_plans(panel, folds, settings)
    warnings = [*data.repairs, *data.warnings, *format_plan_warnings(panel, fold_plans, settings)]
    warnings.extend(check_joins(panel))
    for warning in warnings:
        emit(WarningEvent(text=warning))

    agent_count = len(folds) * settings.seeds * (concurrent_trial_count or 1)
    resolved_settings = {
        "decision_interval": panel.interval,
        "folds": len(folds),
        "device": choose_device(settings, agent_count),
        **_resolve_instrument_settings(data, fold_plans[-1]),
    }
    records = {
        symbol: build_data_record(source, load_result)
        for symbol, load_result in data.load_results.items()
    }
    manifest = Manifest(
        created=datetime.now(UTC),
        seed=settings.seed,
        settings=settings.model_copy(update=resolved_settings),
        data=combine_data_records(records),
        symbol_data=records if settings.is_portfolio else {},
        joins=build_join_records(panel),
        features=list(get_state_feature_names(settings)),
        horizons=panel.horizons,
        folds=fold_plans,
        warnings=warnings,
        versions=_collect_versions(),
    )
    return manifest, panel


def _resolve_instrument_settings(data: NewRunData, last_plan: FoldPlan) -> dict[str, object]:
    """Return the values of the presets, so that a later change of a preset leaves the run alone."""
    settings = data.settings
    tables = {}
    for symbol, bars in data.symbol_bars.items():
        values = asdict(resolve_instrument(settings.for_symbol(symbol)))
        values["session_start"] = bars.session_start  # the preset's, unless breaks contradict it
        if not settings.is_portfolio:
            return values | last_plan.estimated_settings
        for name in ESTIMATED_SETTINGS:  # a listing that starts later still needs its estimates
            del values[name]
        tables[symbol] = settings.symbol_settings[symbol] | values
    return {"symbol_settings": tables}


def _collect_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package_name in RECORDED_PACKAGES:
        versions[package_name] = version(package_name)
    return versions


def build_started_event(manifest: Manifest) -> Started:
    settings = manifest.settings
    instrument, costs = describe_instruments(settings)
    return Started(
        data=manifest.data.label,
        bars=manifest.data.bars,
        timezone=settings.timezone,
        instrument=instrument,
        costs=costs,
        folds=len(manifest.folds),
        seeds=settings.seeds,
        epochs=settings.epochs,
        updates_per_epoch=settings.updates_per_epoch,
        trade_limit=settings.trade_limit,
        symbols=list(settings.symbols),
        cvar_alpha=settings.cvar_alpha,
        gamma=GAMMA_RANGE[1] if settings.gamma is None else settings.gamma,
    )
