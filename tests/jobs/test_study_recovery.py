"""Retrying killed trials, and resuming a finished study that is damaged or has moved."""

import os
import shutil
import signal

import pytest

from engine import api
from engine.jobs.requests import build_study_request
from engine.jobs.resume import ResumePlan, prepare_resume
from engine.search import cohort_process
from engine.search.storage_backends import JournalBackend
from engine.search.trial_repository import TrialRepository
from engine.storage.json_files import read_manifest, write_document
from engine.storage.run_directory import create_run_directory
from engine.storage.run_index import update_run_summary
from engine.training.priors import PRIORS_WITHOUT_FORECAST
from tests.helpers import SMALL_RUN_SETTINGS
from tests.jobs.helpers import (
    copy_run,
    execute_plan,
    read_attached_result,
    read_file_contents,
    resume_with_job,
    truncate_file,
)

STUDY_SETTINGS = SMALL_RUN_SETTINGS | {"trade_limit": 9000, "folds": 1, "epochs": 1}


def create_study(data_path, output_directory):
    """Return the plan and the directory of a two-trial study that has not started."""
    plan = build_study_request(str(data_path), STUDY_SETTINGS, {}, trials=2, workers=1).plan
    run_directory = create_run_directory(output_directory)
    write_document(run_directory.study, plan)
    update_run_summary(run_directory, kind="study")
    return plan, run_directory


@pytest.fixture(scope="module")
def original_directory(bars_csv_path, tmp_path_factory):
    plan, run_directory = create_study(bars_csv_path, tmp_path_factory.mktemp("study"))
    execute_plan(plan, run_directory)
    return run_directory


@pytest.fixture
def study_directory(original_directory, tmp_path):
    return copy_run(original_directory, tmp_path / "copy")


def test_resume_changes_no_file_of_intact_study(study_directory):
    contents_before = read_file_contents(study_directory)
    assert prepare_resume(study_directory) == ResumePlan(None, [])
    assert read_file_contents(study_directory) == contents_before


def test_copied_study_reports_new_paths(study_directory):
    results = [
        read_attached_result(study_directory),
        api.open_run(study_directory.path).result,
        api.evaluate(study_directory.path).result,
    ]
    assert {result.run for result in results} == {str(study_directory.path)}
    assert {result.best_settings for result in results} == {str(study_directory.best_settings)}


def test_resume_rebuilds_trial_files_with_same_result(study_directory):
    expected_result = api.open_run(study_directory.path).result
    best_directory = study_directory.get_trial_directory(expected_result.best_trial)
    other_directory = study_directory.get_trial_directory(1 - expected_result.best_trial)
    truncate_file(best_directory.get_checkpoint_path(1))
    other_directory.result.unlink()
    result = resume_with_job(study_directory)
    assert result.folds == expected_result.folds
    assert result.trials == expected_result.trials
    assert result.evidence.selection == expected_result.evidence.selection
    assert prepare_resume(study_directory).request is None


def test_resume_stores_moved_bars_in_every_trial(study_directory, bars_csv_path, tmp_path):
    moved_path = str(shutil.copy(bars_csv_path, tmp_path / "moved.csv"))
    prepare_resume(study_directory, moved_path)
    trial_directories = [study_directory.get_trial_directory(number) for number in (0, 1)]
    assert {read_manifest(directory).data.source for directory in trial_directories} == {moved_path}


def kill_process(*_arguments):
    os.kill(os.getpid(), signal.SIGKILL)


def test_study_fails_trial_after_two_retries(bars_csv_path, tmp_path, monkeypatch):
    monkeypatch.setattr(cohort_process, "train_cohort", kill_process)
    trials = execute_plan(*create_study(bars_csv_path, tmp_path / "run")).trials
    assert [trial.counts_toward_total for trial in trials] == [False, False, True] * 2
    assert [trial.params for trial in trials] == [trials[0].params] * 3 + [trials[3].params] * 3
    assert trials[0].params != trials[3].params
    assert "SIGKILL" in trials[2].error


def test_interrupted_trial_keeps_parameters_and_retries(study_directory):
    plan = prepare_resume(study_directory, trials=3).request.plan
    backend = JournalBackend(study_directory)
    repository = TrialRepository(
        backend, plan, read_manifest(study_directory), PRIORS_WITHOUT_FORECAST
    )
    trial_number, expected_params = repository.start_trial()
    repository.retry_trial(trial_number)
    assert repository.count_remaining_trials() == 1
    retry_number, actual_params = repository.start_trial()
    assert actual_params == expected_params
    assert repository.count_crashes(retry_number) == 0
