import json
import os
import signal
import tomllib

import pandas as pd
import pytest

from engine.data.bars import OHLCV_COLUMNS
from engine.schemas.results import Trial
from engine.schemas.trial_selection import select_best_trial
from engine.storage.json_files import read_manifest
from engine.storage.run_directory import RunDirectory
from tests.helpers import run_cli
from tests.search.helpers import (
    STUDY_FLAGS,
    get_worker_process,
    read_journal_trials,
    start_cli,
    wait_until,
)

TWO_FOLD_STUDY_FLAGS = ("--trials=4", "--workers=1", "--set=folds=2")


def run_hyperopt(data_path, output_directory, *flags):
    process = run_cli(
        "hyperopt", "--data", data_path, "--out", output_directory, *STUDY_FLAGS, *flags
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.fixture(scope="module")
def finished_study(bars_csv_path, tmp_path_factory):
    """Return the run directory and the JSON result of a four-trial, two-fold study."""
    run_path = tmp_path_factory.mktemp("study")
    result = run_hyperopt(bars_csv_path, run_path, *TWO_FOLD_STUDY_FLAGS)
    return RunDirectory(run_path), result


def test_study_tests_only_best_trial_on_bars_after_all_validation(finished_study):
    run_directory, result = finished_study
    best_trial = select_best_trial([Trial(**trial) for trial in result["trials"]]).model_dump()
    assert len(result["trials"]) == 4
    assert result["best_trial"] == best_trial["number"]
    validation_end = result["folds"][-1]["backtest"]["end"]
    assert all(fold["test"]["start"] >= validation_end for fold in result["folds"])
    for trial_number in {0, 1, 2, 3} - {best_trial["number"]}:
        trial_directory = run_directory.get_trial_directory(trial_number)
        folds = json.loads(trial_directory.result.read_text())["folds"]
        assert [fold["test"] for fold in folds] == [None, None]


def test_selection_bias_counts_every_compared_epoch(finished_study):
    _, result = finished_study
    selection = result["evidence"]["selection"]
    assert selection["trials"] == 4
    assert selection["backtests"] == 4 * 2 * 2  # trials * folds * epochs
    assert 0 <= selection["deflated_sharpe"] <= 1
    assert result["evidence"]["days"] == result["folds"][-1]["test"]["days"]


def test_trials_are_independent_of_test_bars(finished_study, bars_csv_path, tmp_path):
    run_directory, result = finished_study
    bars = pd.read_csv(bars_csv_path, parse_dates=["timestamp"])
    test_mask = bars["timestamp"] > read_manifest(run_directory).folds[-1].validation.end
    columns = list(OHLCV_COLUMNS)
    bars.loc[test_mask, columns] = bars.loc[test_mask, columns].to_numpy()[::-1]
    modified_path = tmp_path / "modified.csv"
    bars.to_csv(modified_path, index=False)
    modified_result = run_hyperopt(modified_path, tmp_path / "run", *TWO_FOLD_STUDY_FLAGS)
    assert modified_result["trials"] == result["trials"]
    assert modified_result["folds"][-1]["test"] != result["folds"][-1]["test"]


def test_train_reproduces_best_trial_from_best_settings(finished_study, bars_csv_path):
    run_directory, result = finished_study
    config_path = run_directory.best_settings
    assert "tuned_until" in tomllib.loads(config_path.read_text())
    process = run_cli("train", "--data", bars_csv_path, "--config", config_path, "--json")
    retrained_folds = json.loads(process.stdout)["folds"]
    for actual_fold, expected_fold in zip(retrained_folds, result["folds"], strict=True):
        assert actual_fold["backtest"] == expected_fold["backtest"]
        assert actual_fold["test"] == expected_fold["test"]


def test_eval_reports_setting_and_bar_of_first_parity_mismatch(finished_study):
    run_directory, _ = finished_study
    stdout = run_cli("eval", run_directory.path, "--set=eval_softmax_temp=5").stdout
    unwrapped_output = " ".join(stdout.split())
    assert "eval and backtest part at the bar of 2021-" in unwrapped_output
    assert "They differ in eval_softmax_temp" in unwrapped_output
    assert "30 to 50% of trials stop early" in unwrapped_output


def test_study_has_no_best_trial_when_all_violate_constraints(bars_csv_path, tmp_path):
    overtrading_flags = ("--set=trade_limit=1", "--set=eval_softmax_temp=9")
    result = run_hyperopt(bars_csv_path, tmp_path, "--trials=2", *overtrading_flags)
    assert result["folds"] == []
    assert result["best_trial"] is None
    assert not (tmp_path / "best.toml").exists()
    assert "there is no winner" in run_cli("eval", tmp_path).stdout


def test_study_retries_trial_whose_process_is_killed(bars_csv_path, tmp_path):
    command = ["hyperopt", "--data", bars_csv_path, "--out", tmp_path, *STUDY_FLAGS]
    with start_cli(*command, "--trials=2", "--workers=1", "--set=updates_per_epoch=400") as process:
        wait_until((tmp_path / "trials/0/run.json").exists)
        (fork_server,) = [
            child for child in get_worker_process(tmp_path).children() if child.children()
        ]
        fork_server.children()[0].kill()
        result = json.load(process.stdout)
    killed_trial, retried_trial, next_trial = result["trials"]
    assert killed_trial["state"] == "FAIL"
    assert retried_trial["params"] == killed_trial["params"]
    assert retried_trial["state"] == "COMPLETE"
    assert next_trial["state"] == "COMPLETE"
    assert "may have run out of memory" in result["warnings"][-1]


def test_resume_reaches_trial_count_after_stop_sigint_and_sigkill(bars_csv_path, tmp_path):
    result_paths = set()

    def run_stop_command(process):
        run_cli("stop", tmp_path)

    def send_sigint(process):
        process.send_signal(signal.SIGINT)

    def kill_and_corrupt_journal(process):
        os.killpg(get_worker_process(tmp_path).pid, signal.SIGKILL)
        process.wait()
        with (tmp_path / "study.journal").open("a") as journal_file:
            journal_file.write('{"op_code": 4, "worker')

    def has_two_new_results():
        return len(set(tmp_path.glob("trials/*/result.json")) - result_paths) >= 2

    interruptions = [(run_stop_command, 130), (send_sigint, 130), (kill_and_corrupt_journal, 1)]
    command = ["hyperopt", "--data", bars_csv_path, "--out", tmp_path, "--trials=16", *STUDY_FLAGS]
    for interrupt, expected_exit_status in interruptions:
        with start_cli(*command) as process:
            wait_until(has_two_new_results)
            interrupt(process)
            process.communicate()
        assert process.returncode == expected_exit_status
        result_paths.update(tmp_path.glob("trials/*/result.json"))
        command = ["resume", tmp_path, "--json"]
    trials = json.loads(run_cli(*command).stdout)["trials"]
    completed_numbers = {trial["number"] for trial in trials if trial["state"] == "COMPLETE"}
    assert len(completed_numbers) == 16
    assert {int(path.parent.name) for path in result_paths} <= completed_numbers
    assert {trial.state.name for trial in read_journal_trials(tmp_path)} <= {"COMPLETE", "FAIL"}
    distinct_params = {str(trials[number]["params"]) for number in completed_numbers}
    assert len(distinct_params) == 16
