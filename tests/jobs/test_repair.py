"""Resuming a finished training run whose files are damaged, or whose bars have moved."""

import json
import shutil
from pathlib import Path

import pytest

from engine import api
from engine.errors import InputError
from engine.jobs.job import Job
from engine.jobs.requests import build_training_request, read_plan
from engine.jobs.resume import ResumePlan, prepare_resume
from engine.storage.file_lock import acquire_lock, is_locked
from engine.storage.json_files import read_manifest, write_document
from engine.storage.run_directory import RunDirectory, create_run_directory
from engine.storage.run_index import list_runs, read_run_summary
from engine.storage.user_state import append_entry
from foxhunt_tui.tui.app import FoxhuntApp
from tests.helpers import train_small_run
from tests.jobs.helpers import (
    copy_run,
    read_attached_result,
    read_file_contents,
    resume_with_job,
    truncate_file,
)
from tests.tui.helpers import wait_for_text, wait_until

DAMAGE_FUNCTIONS = [Path.unlink, truncate_file]


@pytest.fixture
def run_directory(trained_run, runs_root):
    return copy_run(trained_run.directory, runs_root / "copy")


@pytest.fixture
def moved_bars_path(run_directory, bars_csv_path, tmp_path):
    """Make the stored path of the bars of `run_directory` stale, and return their new path."""
    for path in (run_directory.manifest, run_directory.training):
        path.write_text(path.read_text().replace(str(bars_csv_path), str(tmp_path / "old.csv")))
    return shutil.copy(bars_csv_path, tmp_path / "new.csv")


def test_resume_changes_no_file_of_intact_run(run_directory):
    contents_before = read_file_contents(run_directory)
    assert prepare_resume(run_directory) == ResumePlan(None, [])
    read_attached_result(run_directory)
    list_runs()
    assert read_file_contents(run_directory) == contents_before


@pytest.mark.parametrize("damage_file", DAMAGE_FUNCTIONS)
@pytest.mark.parametrize("file_name", ["result.json", "events.jsonl", "card.json"])
def test_resume_restores_record_without_bars(
    trained_run, run_directory, moved_bars_path, file_name, damage_file
):
    damage_file(run_directory.path / file_name)
    assert prepare_resume(run_directory) == ResumePlan(None, [f"Repaired {file_name}."])
    expected_result = trained_run.result.model_copy(update={"run": str(run_directory.path)})
    assert api.open_run(run_directory.path).result == expected_result
    assert read_attached_result(run_directory) == expected_result
    assert read_run_summary(run_directory).sharpe == expected_result.evidence.sharpe
    assert prepare_resume(run_directory) == ResumePlan(None, [])


@pytest.mark.parametrize("damage_file", DAMAGE_FUNCTIONS)
@pytest.mark.parametrize(
    "file_name", ["fold2_best.safetensors", "norm_stats_fold1.json", "fold1_epochs.json"]
)
def test_resume_requests_job_for_damaged_model_file(run_directory, file_name, damage_file):
    damage_file(run_directory.path / file_name)
    plan = prepare_resume(run_directory)
    assert plan.request.resume
    assert plan.notices == [f"Rebuilding {file_name}: missing or damaged."]


def test_resume_rebuilds_ensemble_files_byte_for_byte(bars_csv_path, tmp_path):
    run = train_small_run(bars_csv_path, tmp_path / "run", seeds=2, folds=1, epochs=1)
    file_names = ["fold1_best.safetensors", "fold1_agent1_best.safetensors"]
    file_names += ["fold1_agent1_epochs.json", "norm_stats_fold1.json"]
    paths = [run.directory.path / file_name for file_name in file_names]
    expected_contents = [path.read_bytes() for path in paths]
    for path in paths:
        truncate_file(path)
    assert resume_with_job(run.directory).folds == run.result.folds
    assert [path.read_bytes() for path in paths] == expected_contents


def test_resume_rejects_checkpoints_without_manifest(run_directory):
    run_directory.manifest.unlink()
    with pytest.raises(InputError, match=r"run\.json is missing"):
        prepare_resume(run_directory)


@pytest.mark.parametrize(
    ("file_name", "damage_file", "open_run"),
    [
        ("result.json", Path.unlink, api.open_run),
        ("result.json", truncate_file, api.open_run),
        ("events.jsonl", Path.unlink, Job.open),
        ("fold1_best.safetensors", truncate_file, api.evaluate),
        ("norm_stats_fold1.json", truncate_file, api.evaluate),
    ],
)
def test_damaged_file_error_names_resume(run_directory, file_name, damage_file, open_run):
    damage_file(run_directory.path / file_name)
    with pytest.raises(InputError, match=f"foxhunt-tui resume {run_directory.path}$"):
        open_run(run_directory.path)


def test_resume_stores_moved_bars_for_eval(trained_run, run_directory, moved_bars_path):
    with pytest.raises(InputError, match=r"resume \S+ --data PATH"):
        api.evaluate(run_directory.path)
    assert prepare_resume(run_directory, str(moved_bars_path)).request is None
    assert read_plan(run_directory).data == str(moved_bars_path)
    assert api.evaluate(run_directory.path).result.folds == trained_run.result.folds


@pytest.mark.parametrize("row_slice", [slice(1, 3000), slice(-3000, None)])
def test_resume_changes_no_file_for_wrong_bars(run_directory, bars_frame, tmp_path, row_slice):
    run_directory.result.unlink()
    contents_before = read_file_contents(run_directory)
    bars_frame[row_slice].to_parquet(tmp_path / "wrong.parquet")
    with pytest.raises(InputError, match="does not hold the bars"):
        prepare_resume(run_directory, str(tmp_path / "wrong.parquet"))
    assert read_file_contents(run_directory) == contents_before


def test_resume_keeps_finished_status_if_repair_lacks_bars(run_directory, moved_bars_path):
    run_directory.get_checkpoint_path(1).unlink()
    with pytest.raises(InputError, match="--data PATH"):
        prepare_resume(run_directory)
    assert read_run_summary(run_directory).status == "finished"


def test_resume_accepts_data_for_run_without_manifest(bars_csv_path):
    run_directory = create_run_directory()
    write_document(run_directory.training, build_training_request("sample", {}).plan)
    plan = prepare_resume(run_directory, str(bars_csv_path))
    assert plan.request.plan.data == str(bars_csv_path)


@pytest.mark.parametrize("transfer_directory", [shutil.move, shutil.copytree])
def test_relocated_run_reads_its_own_bars(
    run_directory, bars_csv_path, tmp_path, transfer_directory
):
    inner_bars_path = shutil.copy(bars_csv_path, run_directory.path)
    prepare_resume(run_directory, str(inner_bars_path))
    new_directory = RunDirectory(transfer_directory(run_directory.path, tmp_path / "new"))
    expected_source = str(tmp_path / "new" / bars_csv_path.name)
    assert read_manifest(new_directory).data.source == expected_source
    assert read_plan(new_directory).data == expected_source


def test_job_is_running_while_lock_file_is_locked(run_directory):
    with acquire_lock(run_directory.lock):
        assert Job(run_directory).is_running
        assert not is_locked(run_directory.events)
    assert not Job(run_directory).is_running


def test_job_without_lock_file_is_running_while_event_log_is_locked(run_directory):
    with acquire_lock(run_directory.events):
        assert Job(run_directory).is_running


def test_list_runs_skips_invalid_index_entries(run_directory, runs_root):
    home = str(runs_root)
    for entry in ({}, {"home": home}, {"home": home, "run": None}, [1], 7, {"run": "x"}):
        append_entry("runs.jsonl", entry)
    assert [summary.run for summary in list_runs()] == [str(run_directory.path)]


def test_list_runs_reports_summary_with_wrong_type_as_damaged(run_directory):
    document = json.loads(run_directory.summary_file.read_text())
    run_directory.summary_file.write_text(json.dumps(document | {"created": None}))
    assert [summary.status for summary in list_runs()] == ["damaged"]


async def test_app_repairs_run_from_runs_screen_and_dashboard(run_directory):
    run_directory.summary_file.unlink()
    app = FoxhuntApp()
    async with app.run_test(size=(120, 40), notifications=True) as pilot:
        await wait_for_text(app, "damaged")
        await pilot.press("u")
        await wait_for_text(app, "Repaired card.json", "Q-value")
        await wait_until(lambda: app.monitor.state.result)
        run_directory.result.unlink()
        await pilot.press("u")
        await wait_until(run_directory.result.exists)
