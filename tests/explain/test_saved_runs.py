"""Explanations, positions and action values of trained runs, through the Python API."""

import json

import numpy as np
import pytest

from engine import api
from engine.explain.frames import EXPOSURE_COLUMNS
from tests.jobs.helpers import read_file_contents
from tests.stored_runs.test_format1 import root  # noqa: F401


@pytest.fixture(scope="module")
def run(trained_run):
    return api.Run(trained_run.result)


def sum_test_profits(run):
    return sum(fold.test.net_pnl for fold in run.result.get_tested_folds())


def test_explain_reconciles_with_the_result_and_writes_nothing(run, trained_run):
    contents = read_file_contents(trained_run.directory)
    explanation = api.explain(run)
    net_profit = pytest.approx(sum_test_profits(run))
    assert len(explanation.round_trips) > 0
    assert explanation.round_trips["profit"].sum() == net_profit
    assert explanation.profit_by["hour"]["net_profit"].sum() == net_profit
    assert explanation.feature_importance.index[0].startswith(("trend", "stretch"))
    assert explanation.exposure_grid.index.name == explanation.exposure_by_feature.index[0][0]
    assert explanation.calibration["observed"].between(0, 1).all()
    assert "trips" not in json.loads(explanation.result.to_summary_json())["round_trips"]
    assert read_file_contents(trained_run.directory) == contents


def test_positions_agree_with_the_fills(run):
    expected = run.trades.groupby("time")["position"].last()
    assert run.positions.index.is_unique
    assert list(run.positions["position"][expected.index]) == list(expected)
    assert run.positions["profit"].sum() == pytest.approx(sum_test_profits(run))


def test_action_values_rank_the_chosen_exposure_first(run):
    greedy_run = api.evaluate(run, eval_softmax_temp=1e-9, commission=5)
    values = greedy_run.action_values
    best_indices = values[list(EXPOSURE_COLUMNS)].to_numpy().argmax(axis=1)
    assert np.mean(best_indices / 2 - 1 == values["exposure"]) > 0.99
    assert greedy_run.positions["profit"].sum() == pytest.approx(sum_test_profits(greedy_run))


def test_run_on_new_bars_replays_those_bars(run, bars_frame):
    later_run = api.evaluate(run, bars_frame)
    signal = api.signal(run, bars_frame)
    last_values = later_run.action_values[list(EXPOSURE_COLUMNS)].loc[signal["decided_at"]]
    assert list(last_values) == pytest.approx(list(signal["exposures"]["mean"]), abs=1e-4)
    assert api.explain(later_run).result.net_profit == pytest.approx(sum_test_profits(later_run))


@pytest.mark.parametrize("name", ["two_seeds", "study"])
def test_explain_reconciles_with_format_1(root, name):  # noqa: F811
    run = api.open_run(root / name)
    explanation = api.explain(run).result
    assert explanation.round_trips.net_profit == pytest.approx(sum_test_profits(run))
    assert explanation.trial == run.result.best_trial


def test_trial_without_a_test_explains_its_validation(root):  # noqa: F811
    study_directory = root / "study"
    trial_number = int(api.open_run(study_directory).result.best_trial == 0)
    explanation = api.explain(study_directory / "trials" / str(trial_number)).result
    assert explanation.window == "validation"
    assert "no test window" in explanation.notes[0]
