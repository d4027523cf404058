"""Trials of one shape that train together: their number, their sampling and their isolation."""

import multiprocessing
import os

import pytest

from engine.errors import FoxhuntError
from engine.jobs.requests import build_study_request
from engine.processes.child_process import Descriptor
from engine.runs.saved_run import SavedRun
from engine.schemas.checkpoint import EpochRecord
from engine.schemas.events import Finished, Stopped
from engine.search.cohort_size import choose_cohort_size
from engine.search.cohort_training import TrialTask, build_trial_manifest, train_cohort
from engine.search.space import get_default_params
from engine.search.storage_backends import JournalBackend
from engine.search.trial_repository import TrialRepository, suppress_optuna_logging
from engine.storage.event_log import EventReader
from engine.storage.json_files import read_manifest, write_document
from engine.storage.run_directory import create_run_directory
from engine.training import epoch_loop
from engine.training.agent_task import SHAPE_SETTINGS
from engine.training.priors import PRIORS_WITHOUT_FORECAST
from engine.training.task_dispatch import share_panel


@pytest.mark.parametrize(
    ("max_size", "total", "remaining", "workers", "expected_size"),
    [
        (4, 40, 40, 2, 4),
        (4, 15, 15, 1, 1),
        (4, 16, 16, 2, 2),
        (4, 40, 40, 16, 1),
        (4, 40, 3, 1, 3),
        (4, 40, 4, 2, 2),
        (0, 40, 40, 1, 1),
        (256, 200, 200, 1, 50),
    ],
)
def test_cohort_size_respects_limits(max_size, total, remaining, workers, expected_size):
    assert choose_cohort_size(max_size, total, remaining, workers, workers) == expected_size


@pytest.fixture
def plan(bars_csv_path):
    return build_study_request(str(bars_csv_path), {}, {}).plan


@pytest.fixture
def repository(plan, trained_run, tmp_path):
    suppress_optuna_logging()
    backend = JournalBackend(create_run_directory(tmp_path / "study"))
    return TrialRepository(
        backend, plan, read_manifest(trained_run.directory), PRIORS_WITHOUT_FORECAST
    )


def get_shape(params):
    return tuple(params.get(name) for name in SHAPE_SETTINGS)


def test_cohort_shares_shape_and_samples_other_settings(repository, plan):
    first_cohort = repository.start_cohort(3)
    second_cohort = repository.start_cohort(3)
    assert first_cohort[0] == get_default_params(plan.space, {}, PRIORS_WITHOUT_FORECAST)
    assert len(set(map(get_shape, first_cohort.values()))) == 1
    assert len(set(map(get_shape, second_cohort.values()))) == 1
    assert get_shape(first_cohort[0]) != get_shape(second_cohort[3])
    assert len({params["gamma"] for params in (first_cohort | second_cohort).values()}) == 6


def test_queued_trial_of_other_shape_keeps_its_parameters(repository):
    repository.enqueue_trial({"hidden_dim": 41})
    assert list(repository.start_cohort(4)) == [0]
    assert repository.start_cohort(4)[1]["hidden_dim"] == 41


@pytest.mark.parametrize(("has_crashed", "expected_size"), [(True, 1), (False, 2)])
def test_retried_trials_run_alone_only_after_crash(repository, has_crashed, expected_size):
    cohort = repository.start_cohort(2)
    for number in cohort:
        repository.retry_trial(number, has_crashed)
    retried_params = list(repository.start_cohort(2).values())
    assert retried_params == list(cohort.values())[:expected_size]


def run_cohort(trained_run, tmp_path, stopped_number=None):
    """Train two short trials in this process, and return the last event of each."""
    run = SavedRun(trained_run.directory, lambda event: None)
    study_manifest = run.manifest.model_copy(update={"folds": run.manifest.folds[:1]})
    fold_norm_stats = {plan.fold: run.load_norm_stats(plan) for plan in study_manifest.folds}
    tasks = {}
    for number in (0, 1):
        manifest = build_trial_manifest(study_manifest, number, {"epochs": 1})
        directory = create_run_directory(tmp_path / str(number))
        lock = Descriptor(os.open(os.devnull, os.O_RDONLY))
        tasks[number] = TrialTask(manifest, directory, fold_norm_stats, lock)
    stop_reader, stop_writer = multiprocessing.Pipe(duplex=False)
    if stopped_number is not None:
        stop_writer.send(stopped_number)
    with share_panel(run.panel) as shared_panel:
        train_cohort(shared_panel, tasks, 4, stop_reader)
    return [EventReader(task.directory.events).read_all()[-1] for task in tasks.values()]


def test_stopping_one_trial_keeps_other(trained_run, tmp_path):
    last_events = run_cohort(trained_run, tmp_path, stopped_number=0)
    assert list(map(type, last_events)) == [Stopped, Finished]


def test_divergence_fails_only_its_trial(trained_run, tmp_path, monkeypatch):
    train_agents = epoch_loop.train_agents

    def diverge_last_agent(panel, tasks, emit):
        record = EpochRecord(sharpes=[], stopped_early=False, divergence="NaN")
        write_document(tasks[1].files.epochs, record)
        yield 1
        yield from train_agents(panel, tasks[:1], emit)

    monkeypatch.setattr(epoch_loop, "train_agents", diverge_last_agent)
    first_event, second_event = run_cohort(trained_run, tmp_path)
    assert isinstance(first_event, Finished)
    assert second_event.message == "NaN"
    assert not second_event.killed


def test_error_of_population_marks_each_trial_for_retry(trained_run, tmp_path, monkeypatch):
    def raise_error(*_arguments):
        raise FoxhuntError("out of memory")

    monkeypatch.setattr(epoch_loop, "train_agents", raise_error)
    assert [event.killed for event in run_cohort(trained_run, tmp_path)] == [True, True]
