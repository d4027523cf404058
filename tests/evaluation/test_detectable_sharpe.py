"""The Sharpe ratio that test windows can confirm, in the verdict and in the data summary."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.detectable_sharpe import DAYS_PER_YEAR, measure_power
from engine.data_source import find_source
from engine.evaluation.detectable_sharpe import compute_detectable_sharpe
from engine.evaluation.multiple_testing import PriorEvaluations
from engine.evaluation.verdict import compute_verdict
from engine.runs.data_inspection import inspect_source
from engine.schemas.results import DailyReturns, Evidence
from engine.settings import Settings
from engine.storage.json_files import read_manifest
from foxhunt_tui.formatting.result_text import format_verdict_explanation

FOLD_DAY_COUNT = 244  # 11.6 months


@pytest.mark.parametrize("try_count", [1, 10])
def test_detectable_sharpe_is_confirmed_four_times_in_five(try_count):
    sharpe = compute_detectable_sharpe(60, DAYS_PER_YEAR, try_count)
    assert measure_power(sharpe, 60, 150, try_count) == pytest.approx(0.8, abs=0.07)


def test_detectable_sharpe_approaches_normal_limit():
    # The 99% and 80% normal quantiles, over the square root of 10,000 years.
    expected = (2.3263 + 0.8416) / 100
    assert compute_detectable_sharpe(2_520_000, 252) == pytest.approx(expected, rel=0.005)


def test_detectable_sharpe_is_none_below_minimum_days():
    assert compute_detectable_sharpe(39, 252) is None


@given(st.integers(40, 10_000), st.floats(1, 1000))
def test_detectable_sharpe_falls_with_days_and_rises_with_tries(day_count, try_count):
    sharpe = compute_detectable_sharpe(day_count, 252, try_count)
    assert compute_detectable_sharpe(day_count + 1, 252, try_count) < sharpe
    assert compute_detectable_sharpe(day_count, 252, try_count + 1) > sharpe


def test_data_summary_has_detectable_sharpe_of_verdict(trained_run, bars_csv_path, monkeypatch):
    monkeypatch.setattr("engine.evaluation.detectable_sharpe.MIN_TEST_DAYS", 3)
    settings = read_manifest(trained_run.directory).settings
    folds = trained_run.result.get_tested_folds()
    _, evidence = compute_verdict(folds, None, PriorEvaluations(), settings)
    summary = inspect_source(find_source(str(bars_csv_path)), settings)
    assert evidence.detectable_sharpe is not None
    assert summary.detectable_sharpe == evidence.detectable_sharpe


def create_folds(template_fold, fold_sharpes):
    """Return one fold for each realised Sharpe ratio. None gives a fold without trades."""
    rng = np.random.default_rng(0)
    folds = []
    for index, sharpe in enumerate(fold_sharpes):
        noise, market_returns = rng.normal(size=(2, FOLD_DAY_COUNT)) / 100
        returns = np.zeros(FOLD_DAY_COUNT)
        metric_overrides = {"trades": 0, "diversity": 0, "time_in_market": 0}
        if sharpe is not None:
            returns = noise - noise.mean() + sharpe / 100 / math.sqrt(DAYS_PER_YEAR)
            metric_overrides = {"trades": 10, "diversity": 0.4, "time_in_market": 0.8}
        series = dict.fromkeys(template_fold.daily.returns, returns.tolist())
        daily_returns = DailyReturns(
            days=range(index * FOLD_DAY_COUNT, (index + 1) * FOLD_DAY_COUNT),
            closes=[1] * FOLD_DAY_COUNT,
            days_a_year=DAYS_PER_YEAR,
            returns=series | {"market": market_returns.tolist()},
        )
        metrics = template_fold.test.model_copy(update=metric_overrides)
        folds.append(template_fold.model_copy(update={"daily": daily_returns, "test": metrics}))
    return folds


def test_verdict_is_edge_with_flat_and_losing_folds(trained_run):
    folds = create_folds(trained_run.result.folds[-1], [None, None, 2, -0.5, 3, 1, 2.5, 2])
    verdict, evidence = compute_verdict(folds, None, PriorEvaluations(), Settings())
    assert verdict == "edge"
    assert evidence.detectable_sharpe == pytest.approx(3.168 / math.sqrt(7.75), rel=0.02)


def test_verdict_corrects_detectable_sharpe_for_earlier_tries(trained_run):
    folds = create_folds(trained_run.result.folds[-1], [1])
    prior_evaluations = PriorEvaluations(count=9, count_without_returns=9)
    _, evidence = compute_verdict(folds, None, prior_evaluations, Settings())
    assert evidence.detectable_sharpe == compute_detectable_sharpe(FOLD_DAY_COUNT, 252, 10)


@pytest.mark.parametrize(("fold_count", "expected"), [(1, "eval --data."), (2, "train again.")])
def test_verdict_advises_step_that_keeps_every_test_window(trained_run, fold_count, expected):
    folds = create_folds(trained_run.result.folds[-1], [1.2] * fold_count)
    _, evidence = compute_verdict(folds, None, PriorEvaluations(), Settings())
    assert evidence.would_settle.endswith(expected)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"days": 63, "detectable_sharpe": 6.74}, "only a Sharpe of 6.7 or more"),
        ({"days": 39}, "too short to confirm any"),
    ],
)
def test_verdict_explanation_states_detectable_sharpe(fields, expected):
    assert expected in format_verdict_explanation(Evidence(**fields))


@pytest.mark.parametrize("day_count", [0, 63])
def test_verdict_explanation_omits_unknown_detectable_sharpe(day_count):
    assert format_verdict_explanation(Evidence(reasons=["Reason."], days=day_count)) == "Reason."
