"""Resuming a run after a kill, a full disk or file corruption."""

import json
import os
import resource
import shutil
import signal

import psutil
import pytest

from engine import operations
from engine.schemas.events import EpochEnded, Progress
from engine.schemas.manifest import TrainingPlan
from engine.settings import Settings
from engine.storage.run_directory import RunDirectory, create_run_directory
from engine.storage.run_index import read_run_summary
from engine.training import epoch_loop, run_setup
from tests.helpers import SMALL_RUN_FLAGS, SMALL_RUN_SETTINGS, run_cli, train_small_run
from tests.search.helpers import start_cli, wait_until

RUN_OVERRIDES = {
    "epochs": 4,
    "curiosity_fade": 1,
    "trade_limit": 50,
    "replay_capacity": 300,
    "folds": 2,
}
REMAINING_EPOCHS = [(1, 3), (2, 3), (1, 4), (2, 4)]  # the folds train in one population
RUN_FLAGS = SMALL_RUN_FLAGS + [f"--set={name}={value}" for name, value in RUN_OVERRIDES.items()]


@pytest.fixture(scope="module")
def reference_result(bars_csv_path, tmp_path_factory):
    """The result of an uninterrupted run."""
    output_directory = tmp_path_factory.mktemp("reference")
    return train_small_run(bars_csv_path, output_directory, **RUN_OVERRIDES).result


@pytest.fixture
def training_plan(bars_csv_path):
    settings = Settings(**SMALL_RUN_SETTINGS | RUN_OVERRIDES)
    return TrainingPlan(data=str(bars_csv_path), settings=settings, workers=1)


@pytest.fixture
def interrupted_directory(training_plan, tmp_path, monkeypatch):
    """The directory of a run that was interrupted in epoch 3."""
    monkeypatch.setattr(epoch_loop, "MAX_CHECKPOINT_TIME_FRACTION", 1e9)
    run_directory = create_run_directory(tmp_path / "run")

    def interrupt_training(event):
        if isinstance(event, Progress) and event.fold == 2 and event.epoch == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        operations.train(training_plan, run_directory, interrupt_training)
    return run_directory


def resume_training(training_plan, run_directory):
    """Return the result, and the (fold, epoch) pairs that this call trained."""
    events = []
    result = operations.train(training_plan, run_directory, events.append)
    epoch_events = [event for event in events if isinstance(event, EpochEnded)]
    return result, [(event.fold, event.epoch) for event in epoch_events]


def parse_folds(result_json):
    return json.loads(result_json)["folds"]


def has_exited(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_resume_continues_from_last_epoch_and_matches_uninterrupted_run(
    reference_result, training_plan, interrupted_directory
):
    result, trained_epochs = resume_training(training_plan, interrupted_directory)
    assert result.folds == reference_result.folds
    assert trained_epochs == REMAINING_EPOCHS


def test_resume_falls_back_to_cpu_without_gpu(
    reference_result, training_plan, interrupted_directory, monkeypatch
):
    monkeypatch.setattr(run_setup, "has_gpu", lambda: False)
    manifest = json.loads(interrupted_directory.manifest.read_text())
    manifest["settings"]["device"] = "cuda"
    interrupted_directory.manifest.write_text(json.dumps(manifest))
    result, trained_epochs = resume_training(training_plan, interrupted_directory)
    assert result.folds == reference_result.folds
    assert trained_epochs == REMAINING_EPOCHS
    assert "began on a GPU" in result.warnings[0]


@pytest.mark.parametrize("file_name", ["fold2_trainer.safetensors", "fold1_best.safetensors"])
def test_resume_retrains_fold_with_corrupt_file(
    reference_result, training_plan, interrupted_directory, file_name
):
    path = interrupted_directory.path / file_name
    path.write_bytes(path.read_bytes()[:-5] + b"12345")
    result, _ = resume_training(training_plan, interrupted_directory)
    assert result.folds == reference_result.folds
    assert f"{file_name} is damaged" in result.warnings[0]


def test_resume_after_sigkill_matches_uninterrupted_run(reference_result, bars_csv_path, tmp_path):
    data_path = shutil.copy(bars_csv_path, tmp_path / "bars.csv")
    run_directory = RunDirectory(tmp_path / "run")
    with start_cli("train", "--data", data_path, "--out", run_directory.path, *RUN_FLAGS) as client:
        wait_until(run_directory.get_checkpoint_path(1).exists)
        client.kill()
        worker = psutil.Process(int(run_directory.pid.read_text()))
        worker.suspend()
        child_processes = worker.children(recursive=True)
        assert read_run_summary(run_directory).status == "running"
        os.kill(worker.pid, signal.SIGKILL)
    wait_until(lambda: read_run_summary(run_directory).status == "interrupted")
    wait_until(lambda: all(has_exited(process) for process in child_processes))
    with run_directory.events.open("a") as event_log:
        event_log.write('{"type":"prog')
    assert "Interrupted" in run_cli("attach", run_directory.path).stderr

    data_path.write_text(bars_csv_path.read_text()[:-1] + "0\n")
    rejected_process = run_cli("resume", run_directory.path)
    assert rejected_process.returncode == 2
    assert "has changed since" in rejected_process.stderr

    shutil.copy(bars_csv_path, data_path)
    resumed_process = run_cli("resume", run_directory.path, "--json")
    assert parse_folds(resumed_process.stdout) == parse_folds(reference_result.to_summary_json())
    assert read_run_summary(run_directory).status == "finished"


def test_train_reports_full_disk_and_remains_resumable(reference_result, bars_csv_path, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    failed_process = run_cli(
        "train", "--data", bars_csv_path, "--out", tmp_path, *RUN_FLAGS, preexec_fn=limit_file_size
    )
    assert failed_process.returncode == 1
    assert "Traceback" not in failed_process.stderr
    assert "Cannot write" in failed_process.stderr

    resumed_process = run_cli("resume", tmp_path, "--json")
    assert parse_folds(resumed_process.stdout) == parse_folds(reference_result.to_summary_json())
