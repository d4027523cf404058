"""Check that the files of a trained model can be read. Does not import torch."""

from pathlib import Path

from pydantic import BaseModel

from engine.errors import InputError
from engine.schemas.checkpoint import EpochRecord
from engine.schemas.manifest import Manifest, NormStats
from engine.schemas.results import Result
from engine.storage.checkpoints import load_checkpoint
from engine.storage.json_files import read_document
from engine.storage.run_directory import AgentFiles, RunDirectory


def find_damaged_model_files(run_directory: RunDirectory, manifest: Manifest) -> list[Path]:
    """Return the missing or corrupt checkpoints, normalisation statistics and epoch records."""
    damaged_paths = _find_damaged_epoch_records(run_directory, manifest)
    for fold_plan in manifest.folds:
        norm_stats_path = run_directory.get_norm_stats_path(fold_plan.fold)
        if not _is_valid_norm_stats(norm_stats_path, manifest):
            damaged_paths.append(norm_stats_path)
        all_agent_files = run_directory.get_agent_files(fold_plan.fold, manifest.settings.seeds)
        checkpoint_paths = {files.best for files in all_agent_files if not _has_diverged(files)}
        checkpoint_paths.add(run_directory.get_checkpoint_path(fold_plan.fold))
        damaged_paths += [path for path in checkpoint_paths if not _is_valid_checkpoint(path)]
    return sorted(damaged_paths)


def find_damaged_trial_files(
    trial_directory: RunDirectory, study_manifest: Manifest, is_best_trial: bool
) -> list[Path]:
    """Return the damaged files that a study needs from one of its completed trials.

    Other trials than the best contribute only their results and epoch records, to the estimate of
    selection bias, and are skipped if their directory is absent.
    """
    if is_best_trial:
        damaged_paths = find_damaged_model_files(trial_directory, study_manifest)
        if not is_valid_document(trial_directory.manifest, Manifest):
            damaged_paths.append(trial_directory.manifest)
        if not trial_directory.events.exists():
            damaged_paths.append(trial_directory.events)
    elif trial_directory.path.exists():
        damaged_paths = _find_damaged_epoch_records(trial_directory, study_manifest)
    else:
        return []
    if not is_valid_document(trial_directory.result, Result):
        damaged_paths.append(trial_directory.result)
    return damaged_paths


def is_valid_document(path: Path, document_type: type[BaseModel]) -> bool:
    try:
        read_document(path, document_type)
    except InputError:
        return False
    return True


def _find_damaged_epoch_records(run_directory: RunDirectory, manifest: Manifest) -> list[Path]:
    damaged_paths = []
    for fold_plan in manifest.folds:
        for agent_files in run_directory.get_agent_files(fold_plan.fold, manifest.settings.seeds):
            if not is_valid_document(agent_files.epochs, EpochRecord):
                damaged_paths.append(agent_files.epochs)
    return damaged_paths


def _has_diverged(agent_files: AgentFiles) -> bool:
    try:
        return read_document(agent_files.epochs, EpochRecord).divergence is not None
    except InputError:
        return False


def _is_valid_norm_stats(path: Path, manifest: Manifest) -> bool:
    try:
        feature_names = read_document(path, NormStats).features
    except InputError:
        return False
    return bool(feature_names) and set(feature_names) <= set(manifest.features)


def _is_valid_checkpoint(path: Path) -> bool:
    try:
        load_checkpoint(path)
    except InputError:
        return False
    return True
