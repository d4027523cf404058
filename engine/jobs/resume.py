"""Decide what resuming a run requires, and apply the repairs that need no job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.data_source import find_source
from engine.errors import InputError, build_write_error
from engine.jobs.data_relinking import store_source, verify_training_bars
from engine.jobs.job import Job
from engine.jobs.record_repair import RecordStatus, inspect_records, repair_records
from engine.jobs.requests import RunRequest, build_resume_request
from engine.schemas.manifest import StudyPlan
from engine.schemas.results import Result
from engine.storage.command_queue import has_commands
from engine.storage.file_lock import acquire_lock
from engine.storage.integrity import find_damaged_model_files, find_damaged_trial_files
from engine.storage.json_files import read_manifest
from engine.storage.run_directory import RunDirectory


@dataclass(frozen=True)
class ResumePlan:
    request: RunRequest | None  # None if the run is running or complete, and is only shown
    notices: list[str]


def prepare_resume(
    run_directory: RunDirectory, data: str | None = None, **plan_options: Any
) -> ResumePlan:
    """Store the moved bars `data`, repair the run's records, and return the job still needed.

    `plan_options` that are not None override the run's plan. Invalid arguments change no file, and
    neither does resuming an intact finished run without arguments.
    """
    request = build_resume_request(run_directory, **plan_options)
    if Job(run_directory).is_worker_alive:
        if data is not None or plan_options.get("trials") or plan_options.get("workers"):
            raise InputError(
                f"{run_directory.path} is running. Stop it first to change --data, --trials or "
                "--workers."
            )
        return ResumePlan(None, [])
    _require_manifest_if_trained(run_directory)

    source_name = None
    if data is not None:
        source_name = find_source(data).name
        verify_training_bars(run_directory, source_name)
        request = build_resume_request(run_directory, data=source_name, **plan_options)
    status = inspect_records(run_directory)
    notices = _update_files(run_directory, status, source_name)
    if status.result is None:
        return ResumePlan(request, notices)

    damaged_paths = _find_damaged_files(run_directory, status.result)
    if not damaged_paths and not _may_have_pending_trials(run_directory, request, status.result):
        return ResumePlan(None, notices)
    if source_name is None:
        # A job that failed on missing bars would replace the status "finished".
        verify_training_bars(run_directory)
    for path in damaged_paths:
        notices.append(f"Rebuilding {path.relative_to(run_directory.path)}: missing or damaged.")
    return ResumePlan(request, notices)


def _require_manifest_if_trained(run_directory: RunDirectory) -> None:
    """A new manifest could define other windows than the stored checkpoints were trained on."""
    if run_directory.manifest.exists() or not any(run_directory.path.glob("fold*.safetensors")):
        return
    raise InputError(
        f"{run_directory.manifest} is missing, so the run's checkpoints cannot be matched to their "
        "bars. Restore that file, or train a new run."
    )


def _update_files(
    run_directory: RunDirectory, status: RecordStatus, source_name: str | None
) -> list[str]:
    """Repair the records and store `source_name`, and return a notice of each change."""
    if not (status.needs_repair or source_name):
        return []
    try:
        with acquire_lock(run_directory.lock):
            notices = [f"Repaired {name}." for name in repair_records(run_directory, status)]
            if source_name:
                store_source(run_directory, source_name)
                notices.append(f"The run now reads its bars from {source_name}.")
    except OSError as error:
        raise build_write_error(run_directory.path, error) from None
    return notices


def _find_damaged_files(run_directory: RunDirectory, result: Result) -> list[Path]:
    """Return the damaged files of a finished run that only a job can rebuild."""
    if not run_directory.manifest.exists():
        return [run_directory.manifest]
    manifest = read_manifest(run_directory)
    if result.trials is None:
        return find_damaged_model_files(run_directory, manifest)
    if result.best_trial is None:
        return []
    damaged_paths = []
    for trial in result.trials:
        if trial.score:
            trial_directory = run_directory.get_trial_directory(trial.number)
            is_best_trial = trial.number == result.best_trial
            damaged_paths += find_damaged_trial_files(trial_directory, manifest, is_best_trial)
    if not run_directory.best_settings.exists():
        damaged_paths.append(run_directory.best_settings)
    return damaged_paths


def _may_have_pending_trials(
    run_directory: RunDirectory, request: RunRequest, result: Result
) -> bool:
    """Return whether a finished study's total may have grown since `result`."""
    plan = request.plan
    if not isinstance(plan, StudyPlan):
        return False
    if has_commands(run_directory):
        return True
    finished_count = sum(trial.counts_toward_total for trial in result.trials or [])
    # Another machine may have added trials to a shared study.
    return (plan.trials or 0) > finished_count or plan.storage is not None
