"""The operations that train, behind the command line and the API: train and search."""

from engine.diagnosis.diagnosis import diagnose_result
from engine.diagnosis.training_scan import scan_saved_run
from engine.runs.evaluation_history import record_evaluation
from engine.runs.result_builder import build_result
from engine.runs.saved_run import SavedRun
from engine.runs.warning_collector import WarningCollector
from engine.schemas.events import Emit
from engine.schemas.manifest import TrainingPlan
from engine.schemas.results import Result
from engine.storage.json_files import write_document
from engine.storage.run_directory import RunDirectory
from engine.training.run_setup import load_or_create_manifest
from engine.training.walk_forward import train_folds
from engine.training.worker_count import choose_worker_count


def train(plan: TrainingPlan, run_directory: RunDirectory, emit: Emit) -> Result:
    """Train and score every walk-forward fold, resuming from the files in `run_directory`."""
    warning_collector = WarningCollector(emit)
    manifest, panel = load_or_create_manifest(
        plan.data, plan.settings, run_directory, warning_collector
    )
    worker_count = choose_worker_count(plan.workers, panel, manifest.settings.device)
    fold_results = train_folds(manifest, panel, run_directory, warning_collector, worker_count)
    prior_evaluations = record_evaluation(manifest, fold_results, manifest.settings, panel)
    result = build_result(
        run_directory, manifest, fold_results, warning_collector.warnings, prior_evaluations
    )
    run = SavedRun(run_directory, warning_collector)
    result = diagnose_result(result, run_directory, manifest, lambda: scan_saved_run(run, panel))
    write_document(run_directory.result, result)
    return result


def search(study_directory: RunDirectory, emit: Emit, password: str | None = None) -> Result:
    """Run the study planned in `study_directory` to its trial total, and test the best trial."""
    from engine.search.study import run_study  # Optuna is slow to import

    return run_study(study_directory, emit, password)
