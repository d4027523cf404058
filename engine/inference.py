"""The operations on a trained run: evaluate, explain and signal. None imports torch."""

import time
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from engine.data.csv_export import format_csv, prepare_trades_file
from engine.data_source import Source
from engine.diagnosis.commands import EvalArguments
from engine.diagnosis.diagnosis import diagnose_result
from engine.diagnosis.training_scan import scan_saved_run
from engine.errors import InputError, name_symbol_in_errors
from engine.evaluation.fills import collect_test_fills
from engine.explain.explanation_builder import build_explanation
from engine.explain.replay import Replay, replay_folds, replay_new_bars
from engine.runs.closed_bars import select_closed_bars
from engine.runs.evaluation_history import record_evaluation
from engine.runs.fold_scoring import score_fold, score_test_window
from engine.runs.result_builder import build_result
from engine.runs.saved_run import SavedRun
from engine.runs.signal import compute_latest_signal
from engine.runs.signal_accounts import Positions
from engine.runs.symbol_warnings import SURVIVORSHIP_WARNING, merge_symbol_warnings
from engine.runs.warning_collector import WarningCollector
from engine.schemas.diagnosis import TrainingScan
from engine.schemas.events import Emit
from engine.schemas.explanation import Explanation
from engine.schemas.results import Result
from engine.schemas.signal import PortfolioSignal, Signal
from engine.settings import DATA_LOADING_SETTINGS
from engine.storage.integrity import is_valid_document
from engine.storage.json_files import read_result
from engine.storage.run_directory import RunDirectory

Overrides = Mapping[str, object] | None


def _read_study_result(run_directory: RunDirectory) -> Result | None:
    """Return the result of the study in `run_directory`, or None if the run is not a study."""
    if not run_directory.study.exists():
        return None
    return read_result(run_directory)


def _open_saved_run(
    study_result: Result | None, run_directory: RunDirectory, emit: Emit, overrides: Overrides
) -> SavedRun:
    """Open the run in `run_directory`, or the best trial if `study_result` is not None."""
    if study_result is None:
        return SavedRun(run_directory, emit, overrides)
    if study_result.best_trial is None:
        raise InputError(
            f"The study in {run_directory.path} has no best trial to test: no trial qualified."
        )
    return SavedRun(run_directory.get_trial_directory(study_result.best_trial), emit, overrides)


def _read_saved_scans(run_directory: RunDirectory) -> list[TrainingScan]:
    """Return the scans in the run's result, so that `eval --data` needs no training bars."""
    if not is_valid_document(run_directory.result, Result):
        return []
    return read_result(run_directory).evidence.training_scans


def _reject_data_loading_overrides(overrides: Overrides) -> None:
    unused_names = sorted(set(overrides or ()) & set(DATA_LOADING_SETTINGS))
    if unused_names:
        raise InputError(
            f"The setting {unused_names[0]} controls how new bars are loaded, so it needs --data."
        )


def _describe_new_data(data: Source | pd.DataFrame | None) -> dict[str, object]:
    """Return the fields of a result that name `data` in place of the training data."""
    if data is None:
        return {}
    if isinstance(data, Source):
        return {"data": data.label, "simulated": data.simulated}
    return {"data": "a DataFrame", "simulated": False}


def evaluate(
    run_directory: RunDirectory,
    emit: Emit,
    data: Source | pd.DataFrame | None = None,
    trades: Path | None = None,
    overrides: Overrides = None,
) -> Result:
    """Score a run, or a study's best trial, on its own windows or on `data`.

    `run_directory` is not modified. If `trades` is a path, the test fills are written to it as CSV.
    """
    warning_collector = WarningCollector(emit)
    study_result = _read_study_result(run_directory)
    trades_file = prepare_trades_file(trades) if trades else None
    if study_result and study_result.best_trial is None and data is None and not trades:
        return study_result

    run = _open_saved_run(study_result, run_directory, warning_collector, overrides)
    if data is None:
        _reject_data_loading_overrides(overrides)
        panel = run.panel
        fold_results = [score_fold(run, plan, panel) for plan in run.list_trained_folds()]
    else:
        model, environment = run.prepare_inference(run.load_new_bars(data))
        panel = environment.panel
        fold_results = [score_test_window(run, model, environment)]
    if panel.is_portfolio:
        run.warn(SURVIVORSHIP_WARNING)

    trials = study_result.trials if study_result else None
    selection = study_result.evidence.selection if study_result else None
    prior_evaluations = record_evaluation(run.manifest, fold_results, run.settings, panel)
    manifest = run.manifest.model_copy(update={"settings": run.settings})
    result = build_result(
        run_directory,
        manifest,
        fold_results,
        warning_collector.warnings,
        prior_evaluations,
        trials,
        selection,
    )

    def get_scans() -> list[TrainingScan]:
        return scan_saved_run(run, panel) if data is None else _read_saved_scans(run_directory)

    source_name = data.name if isinstance(data, Source) else None
    eval_arguments = EvalArguments(data is not None, source_name, overrides or {})
    result = diagnose_result(result, run_directory, manifest, get_scans, eval_arguments)
    result = result.model_copy(update=_describe_new_data(data))

    if trades_file:
        if not result.get_tested_folds():
            raise InputError(
                f"--trades needs a test window, but {run_directory.path} has no test window: "
                "a study tests only its best trial."
            )
        trades_file.write(format_csv(collect_test_fills(result)))
    return result


def replay_run(
    run_directory: RunDirectory,
    emit: Emit,
    data: Source | pd.DataFrame | None = None,
    overrides: Overrides = None,
) -> tuple[SavedRun, list[Replay]]:
    """Repeat the tests that `evaluate` scores with the same arguments, and record each bar."""
    run = _open_saved_run(_read_study_result(run_directory), run_directory, emit, overrides)
    if data is None:
        _reject_data_loading_overrides(overrides)
        return run, replay_folds(run)
    return run, [replay_new_bars(run, run.load_new_bars(data))]


def explain(
    run_directory: RunDirectory,
    emit: Emit,
    data: Source | pd.DataFrame | None = None,
    overrides: Overrides = None,
) -> Explanation:
    """Explain a run, or a study's best trial. `run_directory` is not modified."""
    warning_collector = WarningCollector(emit)
    run, replays = replay_run(run_directory, warning_collector, data, overrides)
    warnings = warning_collector.warnings
    explanation = build_explanation(run_directory, run.manifest, replays, warnings)
    return explanation.model_copy(update=_describe_new_data(data))


def compute_signal(
    run_directory: RunDirectory,
    data: Source | pd.DataFrame,
    position: Positions = None,
    overrides: Overrides = None,
    equity: float | None = None,
) -> Signal | PortfolioSignal:
    """Return the action for each symbol's latest closed bar in `data`."""
    warning_collector = WarningCollector(lambda _: None)
    study_result = _read_study_result(run_directory)
    run = _open_saved_run(study_result, run_directory, warning_collector, overrides)
    symbol_bars = run.load_new_bars(data)
    clock_warnings = {}
    now_ns = time.time_ns()
    for symbol, bars in symbol_bars.items():
        with name_symbol_in_errors(symbol, run.settings.is_portfolio):
            settings = run.settings.for_symbol(symbol)
            symbol_bars[symbol], clock_warnings[symbol] = select_closed_bars(bars, settings, now_ns)
    signal = compute_latest_signal(run, symbol_bars, position, equity)
    if isinstance(signal, PortfolioSignal):  # a symbol that has ended is not stale
        clock_warnings = {order.symbol: clock_warnings[order.symbol] for order in signal.orders}
    for warning in merge_symbol_warnings(clock_warnings, run.settings.is_portfolio):
        run.warn(warning)
    saved_result = None
    if run_directory.result.exists():
        saved_result = read_result(run_directory)
    else:
        advice = run_directory.format_repair_advice()
        warning_collector.warnings.append(f"This run has no result.json. {advice}")
    if saved_result is None or saved_result.verdict != "edge":
        warning_collector.warnings.append("This run has shown no evidence of an edge.")
    return signal.model_copy(update={"warnings": warning_collector.warnings})
