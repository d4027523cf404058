"""Runs a study from its plan to its result. Starting and resuming share one code path."""

import tomli_w

from engine.diagnosis.diagnosis import diagnose_result
from engine.diagnosis.training_scan import scan_folds
from engine.features.panel import Panel
from engine.market.environment import create_environment
from engine.processes.signal_handlers import defer_stop_signals
from engine.runs.evaluation_history import record_evaluation
from engine.runs.fold_scoring import score_fold
from engine.runs.result_builder import build_result
from engine.runs.saved_run import SavedRun
from engine.runs.warning_collector import WarningCollector
from engine.schemas.diagnosis import TrainingScan
from engine.schemas.events import Emit, Finished
from engine.schemas.forecast import Priors
from engine.schemas.manifest import Manifest, StudyPlan
from engine.schemas.results import FoldResult, Result, Trial
from engine.schemas.trial_selection import select_best_trial
from engine.search.cohort_size import get_max_running_trials
from engine.search.cohort_training import build_trial_manifest, repair_trial
from engine.search.selection_bias import estimate_selection_bias
from engine.search.space import DEFAULT_TRIAL_COUNT, convert_params_to_settings, get_trial_overrides
from engine.search.storage_backends import Backend, JournalBackend, PostgresBackend
from engine.search.trial_repository import TrialRepository, suppress_optuna_logging
from engine.search.trial_scheduler import TrialScheduler
from engine.settings import parse_settings
from engine.storage.atomic_write import write_atomically
from engine.storage.event_log import append_event
from engine.storage.integrity import find_damaged_trial_files
from engine.storage.json_files import read_document, write_document
from engine.storage.run_directory import RunDirectory
from engine.training.priors import derive_priors
from engine.training.run_setup import build_started_event, load_or_create_manifest
from engine.training.walk_forward import FoldNormStats, fit_fold_norm_stats
from engine.training.worker_count import choose_worker_count


def run_study(run_directory: RunDirectory, emit: Emit, password: str | None) -> Result:
    """Run the remaining trials of the study in `run_directory`, then test the best trial."""
    suppress_optuna_logging()
    warning_collector = WarningCollector(emit)
    plan = read_document(run_directory.study, StudyPlan)
    database_backend = None
    if plan.storage:
        database_backend = PostgresBackend(
            plan.storage, password, plan.artifacts, run_directory.path
        )
    user_settings = parse_settings(plan.given)
    concurrent_trial_count = get_max_running_trials(plan.trials or DEFAULT_TRIAL_COUNT)
    manifest, panel = load_or_create_manifest(
        plan.data, user_settings, run_directory, warning_collector, concurrent_trial_count
    )
    backend: Backend = database_backend or JournalBackend(run_directory)
    # Truncation guarantees that no trial can read the test window.
    trial_panel = panel.truncate_after(manifest.folds[-1].validation)
    worker_count = choose_worker_count(plan.workers, panel, manifest.settings.device)
    fold_norm_stats = fit_fold_norm_stats(manifest, trial_panel, worker_count)
    priors = _derive_last_fold_priors(manifest, trial_panel, fold_norm_stats)

    with defer_stop_signals() as is_stop_requested:  # Optuna's writes are not interrupt-safe
        repository = TrialRepository(backend, plan, manifest, priors)
        write_document(run_directory.manifest, manifest)
        warning_collector(build_started_event(manifest))
        scheduler = TrialScheduler(
            repository,
            manifest,
            trial_panel,
            fold_norm_stats,
            worker_count,
            run_directory,
            warning_collector,
        )
        trials = scheduler.run(is_stop_requested)

    folds = []
    selection = None
    best_trial = select_best_trial(trials)
    if best_trial:
        _repair_damaged_trials(
            run_directory, manifest, trial_panel, fold_norm_stats, trials, best_trial
        )
        manifest = build_trial_manifest(
            manifest, best_trial.number, get_trial_overrides(best_trial), include_test_windows=True
        )
        trial_directory = run_directory.get_trial_directory(best_trial.number)
        folds = _evaluate_best_trial(manifest, panel, trial_directory, warning_collector)
        selection = estimate_selection_bias(run_directory, manifest, trials, folds)
        _write_best_settings(run_directory, plan, manifest, best_trial)
    prior_evaluations = record_evaluation(manifest, folds, manifest.settings, panel)
    result = build_result(
        run_directory,
        manifest,
        folds,
        warning_collector.warnings,
        prior_evaluations,
        trials,
        selection,
    )

    def scan_trial_bars() -> list[TrainingScan]:
        return scan_folds(
            trial_panel, manifest.folds, manifest.settings, lambda each: fold_norm_stats[each.fold]
        )

    result = diagnose_result(result, run_directory, manifest, scan_trial_bars)
    write_document(run_directory.result, result)
    return result


def _derive_last_fold_priors(
    manifest: Manifest, panel: Panel, fold_norm_stats: FoldNormStats
) -> Priors:
    fold_plan = manifest.folds[-1]
    norm_stats = fold_norm_stats[fold_plan.fold]
    window = panel.find_window(fold_plan.train)
    environment = create_environment(panel, window, fold_plan, norm_stats, manifest.settings)
    return derive_priors(environment, norm_stats.effects, manifest.settings)


def _repair_damaged_trials(
    run_directory: RunDirectory,
    manifest: Manifest,
    trial_panel: Panel,
    fold_norm_stats: FoldNormStats,
    trials: list[Trial],
    best_trial: Trial,
) -> None:
    """Rebuild the trial files that the study's result needs, without access to the test window."""
    for trial in trials:
        trial_directory = run_directory.get_trial_directory(trial.number)
        is_best_trial = trial.number == best_trial.number
        if trial.score and find_damaged_trial_files(trial_directory, manifest, is_best_trial):
            trial_manifest = build_trial_manifest(
                manifest, trial.number, get_trial_overrides(trial)
            )
            repair_trial(trial_manifest, trial_panel, fold_norm_stats, trial_directory)


def _evaluate_best_trial(
    manifest: Manifest, panel: Panel, trial_directory: RunDirectory, emit: Emit
) -> list[FoldResult]:
    """Score the best trial on the test window, and save the result in `trial_directory` too."""
    write_document(trial_directory.manifest, manifest)
    saved_run = SavedRun(trial_directory, emit)
    folds = [score_fold(saved_run, fold_plan, panel) for fold_plan in manifest.folds]
    prior_evaluations = record_evaluation(manifest, folds, manifest.settings, panel)
    result = build_result(trial_directory, manifest, folds, [], prior_evaluations)
    result = diagnose_result(result, trial_directory, manifest, list)
    write_document(trial_directory.result, result)
    append_event(trial_directory.events, Finished(result=result))
    return folds


def _write_best_settings(
    run_directory: RunDirectory, plan: StudyPlan, manifest: Manifest, best_trial: Trial
) -> None:
    overrides = convert_params_to_settings(get_trial_overrides(best_trial))
    best_settings = parse_settings(plan.given | overrides)
    setting_values = best_settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    setting_values["train_months"] = manifest.settings.train_months or "auto"
    setting_values["test_months"] = manifest.settings.test_months or "auto"
    setting_values["tuned_until"] = manifest.settings.tuned_until
    write_atomically(run_directory.best_settings, tomli_w.dumps(setting_values))
