"""Runs that the format 1 release stored must open, whole, in every later release.

The tests use the command line and `engine.api` only. create_fixtures.py wrote the runs.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from engine import api
from tests.helpers import run_cli
from tests.stored_runs.create_fixtures import ORIGINAL_ROOT

FIXTURE_DIRECTORY = Path(__file__).with_name("format1")
TEXT_SUFFIXES = (".json", ".jsonl", ".journal", ".toml")
FUTURES_FILE = "simulated_futures.csv.gz"
DATA_FILE_BY_RUN = {
    "finished": FUTURES_FILE,
    "two_seeds": "two_seeds/bars.parquet",
    "study": FUTURES_FILE,
}
FINISHED_RUNS = list(DATA_FILE_BY_RUN)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A copy of the fixtures and the user's state, as if they had been created in that location."""
    copy_root = tmp_path / "format1"
    shutil.copytree(FIXTURE_DIRECTORY, copy_root)
    for path in copy_root.rglob("*"):
        if path.suffix in TEXT_SUFFIXES:
            path.write_text(path.read_text().replace(str(ORIGINAL_ROOT), str(copy_root)))
    monkeypatch.setenv("XDG_STATE_HOME", str(copy_root / "state"))
    monkeypatch.setenv("FOXHUNT_RUNS", str(copy_root / "runs"))
    return copy_root


def run_cli_for_json(*arguments):
    process = run_cli("--json", *arguments)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def read_stored_result(run_directory):
    return json.loads((run_directory / "result.json").read_text())


def read_stored_fills(run_directory):
    folds = read_stored_result(run_directory)["folds"]
    frames = [pd.DataFrame(fold["sheet"]["fills"]).assign(fold=fold["fold"]) for fold in folds]
    fills = pd.concat(frames, ignore_index=True)
    fills["time"] = pd.to_datetime(fills["time"], utc=True)
    return fills


def read_file_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def assert_fills_equal(actual, expected):
    times = pd.to_datetime(actual["time"], utc=True).dt.as_unit("ns")
    comparable = actual.assign(time=times)[expected.columns]
    pd.testing.assert_frame_equal(comparable, expected, check_dtype=False, rtol=1e-12, atol=0)


def test_runs_lists_stored_runs_with_status_and_verdict(root):
    listed_runs = run_cli_for_json("runs")["runs"]
    actual = {Path(run["run"]).name: (run["status"], run["verdict"]) for run in listed_runs}
    assert actual == {
        "finished": ("finished", "no_evidence"),
        "two_seeds": ("finished", "edge"),
        "study": ("finished", "no_evidence"),
        "interrupted": ("interrupted", None),
    }


@pytest.mark.parametrize("run_name", FINISHED_RUNS)
def test_attach_prints_stored_result(root, run_name):
    actual = run_cli_for_json("attach", root / run_name)
    expected = read_stored_result(root / run_name)
    assert actual["verdict"] == expected["verdict"]
    assert expected["evidence"].items() <= actual["evidence"].items()
    assert expected["folds"][-1]["test"].items() <= actual["folds"][-1]["test"].items()
    assert actual["warnings"] == expected["warnings"]


def test_attach_replays_history_of_interrupted_run(root):
    process = run_cli("attach", root / "interrupted")
    assert process.returncode == 130
    assert "fold 2/2 epoch  1" in process.stderr
    assert "Warning" not in process.stderr


@pytest.mark.parametrize("run_name", FINISHED_RUNS)
def test_eval_reproduces_stored_fills_and_leaves_run_unchanged(root, run_name):
    run_directory = root / run_name
    contents_before = read_file_contents(run_directory)
    result = run_cli_for_json("eval", run_directory, "--trades", root / "fills.csv")

    assert_fills_equal(pd.read_csv(root / "fills.csv"), read_stored_fills(run_directory))
    stored_folds = read_stored_result(run_directory)["folds"]
    for actual, expected in zip(result["folds"], stored_folds, strict=True):
        assert actual["parity"]["identical"]
        assert actual["test"]["sharpe"] == pytest.approx(expected["test"]["sharpe"])
        assert actual["test"]["net_pnl"] == pytest.approx(expected["test"]["net_pnl"])
    assert read_file_contents(run_directory) == contents_before


def test_eval_reproduces_backtests_of_interrupted_run(root):
    folds = api.evaluate(root / "interrupted").result.folds
    assert [fold.parity.identical for fold in folds] == [True, True]


@pytest.mark.parametrize("run_name", FINISHED_RUNS)
def test_open_run_returns_stored_fills(root, run_name):
    assert_fills_equal(api.open_run(root / run_name).trades, read_stored_fills(root / run_name))


@pytest.mark.parametrize(
    ("run_name", "expected_time"),
    [
        ("finished", "2024-03-22 15:30-05:00"),
        ("two_seeds", "2021-09-06 00:00+00:00"),
        ("study", "2024-03-22 15:30-05:00"),
        ("interrupted", "2024-03-22 15:30-05:00"),
    ],
)
def test_signal_returns_order_for_last_bar(root, run_name, expected_time):
    data_path = root / DATA_FILE_BY_RUN.get(run_name, FUTURES_FILE)
    signal = api.signal(root / run_name, data_path, position=0)
    assert signal["time"] == pd.Timestamp(expected_time)
    assert signal["quantity"] == signal["target_position"]
    assert signal["exposures"]["mean"].abs().max() > 0


@pytest.mark.parametrize("run_name", FINISHED_RUNS)
def test_report_lists_stored_fills(root, run_name):
    report_path = Path(run_cli_for_json("report", root / run_name)["report"])
    fill_count = len(read_stored_fills(root / run_name))
    assert f"{fill_count} fills" in report_path.read_text()


@pytest.mark.parametrize("run_name", ["finished", "two_seeds"])
def test_resume_of_finished_run_changes_no_file(root, run_name):
    contents_before = read_file_contents(root / run_name)
    result = run_cli_for_json("resume", root / run_name)
    assert result["verdict"] == read_stored_result(root / run_name)["verdict"]
    assert read_file_contents(root / run_name) == contents_before


def test_resume_finishes_interrupted_run_and_keeps_finished_fold(root):
    checkpoint_path = root / "interrupted" / "fold1_best.safetensors"
    checkpoint_before = checkpoint_path.read_bytes()
    result = run_cli_for_json("resume", root / "interrupted")
    assert [fold["parity"]["identical"] for fold in result["folds"]] == [True, True]
    assert checkpoint_path.read_bytes() == checkpoint_before


def test_resume_extends_study_and_keeps_finished_trials(root):
    stored_trials = read_stored_result(root / "study")["trials"]
    result = run_cli_for_json("resume", root / "study", "--trials=3")
    for stored_trial, trial in zip(stored_trials, result["trials"][:2], strict=True):
        assert stored_trial.items() <= trial.items()
    assert result["trials"][2]["state"] == "COMPLETE"
