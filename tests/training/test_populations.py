"""The division of agents into populations, and ensembles from which an agent has diverged."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import inference
from engine.errors import DivergedError
from engine.schemas.checkpoint import EpochRecord
from engine.schemas.manifest import TrainingPlan
from engine.setting_enums import Device
from engine.storage.integrity import find_damaged_model_files
from engine.storage.json_files import read_document, read_manifest, write_document
from engine.training import worker_count
from engine.training.task_dispatch import split_into_populations
from tests.helpers import train_small_run
from tests.jobs.helpers import copy_run, execute_plan


@pytest.mark.parametrize(
    ("agent_count", "workers", "expected_sizes"),
    [(0, 1, []), (1, 4, [1]), (8, 2, [4, 4]), (9, 1, [4, 5]), (20, 2, [5, 5, 5, 5])],
)
def test_split_gives_workers_equal_shares(agent_count, workers, expected_sizes):
    assert list(map(len, split_into_populations(agent_count, workers, 8))) == expected_sizes


@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 8))
def test_split_covers_each_agent_once_within_max_size(agent_count, workers, max_size):
    populations = split_into_populations(agent_count, workers, max_size)
    assert [index for indices in populations for index in indices] == list(range(agent_count))
    assert all(1 <= len(indices) <= max_size for indices in populations)


@pytest.mark.parametrize(("megabytes", "expected_size"), [(100, 1), (820, 3), (64_000, 8)])
def test_population_size_fits_available_memory(megabytes, expected_size, monkeypatch):
    memory = SimpleNamespace(available=megabytes * 2**20)
    monkeypatch.setattr(worker_count.psutil, "virtual_memory", lambda: memory)
    panel = SimpleNamespace(listings=[], datasets=[])
    assert worker_count.get_max_population_size(panel, Device.CPU, 2) == expected_size


@pytest.fixture(scope="module")
def ensemble_run(bars_csv_path, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("ensemble")
    return train_small_run(bars_csv_path, output_directory, workers=2, seeds=3, seed=5, epochs=1)


def resume_with_divergences(run_directory, agent_indices):
    """Record that `agent_indices` diverged before their first checkpoint, and finish the run."""
    for index in agent_indices:
        agent_files = run_directory.get_agent_files(1, 3)[index]
        record = EpochRecord(sharpes=[], stopped_early=False, divergence=f"NaN in agent {index}.")
        write_document(agent_files.epochs, record)
        agent_files.best.unlink()
    return execute_plan(read_document(run_directory.training, TrainingPlan), run_directory)


def test_diverged_agent_is_left_out_of_ensemble(ensemble_run, tmp_path):
    run_directory = copy_run(ensemble_run.directory, tmp_path / "copy")
    result = resume_with_divergences(run_directory, [1])
    first_seed, _, last_seed = ensemble_run.result.folds[0].seeds
    assert result.folds[0].seeds == [first_seed, last_seed]
    assert "Seed 6 is left out of the ensemble of fold 1. NaN in agent 1." in result.warnings
    assert find_damaged_model_files(run_directory, read_manifest(run_directory)) == []
    assert inference.evaluate(run_directory, lambda event: None).folds == result.folds


def test_train_raises_if_every_agent_of_fold_diverged(ensemble_run, tmp_path):
    run_directory = copy_run(ensemble_run.directory, tmp_path / "copy")
    with pytest.raises(DivergedError, match="NaN in agent 0"):
        resume_with_divergences(run_directory, [0, 1, 2])
