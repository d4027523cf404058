from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from engine.evaluation.multiple_testing import PriorEvaluations
from engine.evaluation.verdict import compute_verdict
from engine.schemas.results import DailyReturns, FoldResult, Metrics, join_daily_returns
from engine.settings import Settings
from foxhunt_tui.formatting.result_text import format_evidence_notes

DAY_COUNT = 100
DAYS = np.arange(DAY_COUNT)
NOISE, MARKET_RETURNS = np.random.default_rng(0).normal(size=(2, DAY_COUNT)) / 100
NOISE -= NOISE.mean()
MARKET_RETURNS -= MARKET_RETURNS.mean()
PROFITABLE_RETURNS = NOISE + 0.005


def create_fold(test, market=MARKET_RETURNS, jump_days=(), first_day=0, **optional_series):
    series = {"test": test, "market": market, "costs_0x": test, "costs_2x": test}
    daily_returns = DailyReturns(
        days=range(first_day, first_day + len(test)),
        closes=[1] * len(test),
        days_a_year=250,
        returns={name: list(values) for name, values in (series | optional_series).items()},
        jump_days=jump_days,
    )
    start = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(first_day)
    metrics = Metrics.model_construct(start=start, trades=100, diversity=0.8, time_in_market=0.5)
    return FoldResult(fold=1, best_epoch=1, test=metrics, daily=daily_returns)


def evaluate_fold(fold, prior_evaluations=None, **settings):
    prior_evaluations = prior_evaluations or PriorEvaluations()
    return compute_verdict([fold], None, prior_evaluations, Settings(**settings))


def format_notes(evidence):
    return format_evidence_notes(
        SimpleNamespace(evidence=evidence, symbols=[], get_tested_folds=list)
    )


def test_verdict_is_corrected_for_earlier_tries():
    fold = create_fold(NOISE + 0.0032)
    first_verdict, first_evidence = evaluate_fold(fold)
    verdict, evidence = evaluate_fold(fold, PriorEvaluations(101, (), 99))
    assert first_verdict == "edge"
    assert verdict == "no_evidence"
    assert evidence.earlier_looks == 101
    assert evidence.uncorrected_alpha_bound == first_evidence.alpha_bound
    assert "corrected for 99 earlier tries" in evidence.reasons[0]
    assert f"uncorrected, it is {first_evidence.alpha_bound:.1%}" in format_notes(evidence)[-1]


@pytest.mark.parametrize(("mean", "expected"), [(0.0001, "edge"), (-0.0001, "no_evidence")])
def test_verdict_requires_positive_market_order_alpha(mean, expected):
    verdict, evidence = evaluate_fold(create_fold(PROFITABLE_RETURNS, market_orders=NOISE + mean))
    assert verdict == expected
    assert evidence.market_order_alpha == pytest.approx(250 * mean)


def test_verdict_names_passive_fills_and_promises_no_settlement():
    _, evidence = evaluate_fold(create_fold(PROFITABLE_RETURNS, market_orders=NOISE - 0.001))
    assert "passive fills" in evidence.reasons[0]
    assert "cannot settle" in evidence.would_settle


def test_verdict_is_no_evidence_if_gain_comes_from_jump_days():
    is_jump_day = DAYS % 5 == 0
    fold = create_fold(NOISE + 0.05 * is_jump_day, jump_days=DAYS[is_jump_day].tolist())
    verdict, evidence = evaluate_fold(fold)
    assert verdict == "no_evidence"
    assert evidence.alpha_bound > 0
    assert evidence.alpha_bound_without_jumps < 0
    assert "20 days with a price jump" in evidence.reasons[0]
    assert "more month" not in evidence.would_settle


@pytest.mark.parametrize(("jump_count", "expected"), [(2, "edge"), (DAY_COUNT, "no_evidence")])
def test_verdict_rests_on_days_without_jumps(jump_count, expected):
    verdict, _ = evaluate_fold(create_fold(PROFITABLE_RETURNS, jump_days=range(jump_count)))
    assert verdict == expected


def test_unexplained_jump_does_not_hide_edge():
    jump = -0.5 * (DAYS == 30)
    fold = create_fold(
        PROFITABLE_RETURNS + jump,
        MARKET_RETURNS + jump,
        jump_days=[30],
        test_without_jumps=PROFITABLE_RETURNS,
        market_without_jumps=MARKET_RETURNS,
    )
    verdict, evidence = evaluate_fold(fold)
    assert verdict == "edge"
    assert evidence.alpha == pytest.approx(250 * 0.005)
    assert evidence.total_return == pytest.approx(np.prod(1 + PROFITABLE_RETURNS + jump) - 1)
    assert "unexplained jumps" in evidence.reasons[0]


def test_join_daily_returns_fills_series_that_only_some_folds_have():
    optional_series = {
        "test_without_jumps": [0.5],
        "market_without_jumps": [0.6],
        "market_orders": [0.7],
    }
    folds = [create_fold([0.1], [0.2]), create_fold([0.3], [0.4], first_day=1, **optional_series)]
    returns = join_daily_returns(folds).returns
    assert returns["test_without_jumps"] == [0.1, 0.5]
    assert returns["market_without_jumps"] == [0.2, 0.6]
    assert returns["market_orders"] == [0.1, 0.7]


@pytest.mark.parametrize("leverage", [1, 10])
@pytest.mark.parametrize(
    "market_returns",
    [
        pytest.param(np.full(DAY_COUNT, 0.0002), id="constant"),
        pytest.param(np.where(DAYS % 5 == 0, 0.0006, 0.0002), id="weekend_accrual"),
        pytest.param(0.003 + MARKET_RETURNS / 5, id="steep_drift"),
    ],
)
def test_holding_near_riskless_market_is_not_edge(market_returns, leverage):
    is_long = market_returns <= np.median(market_returns)
    fold = create_fold(leverage * is_long * market_returns, market_returns)
    verdict, evidence = evaluate_fold(fold, leverage=leverage)
    assert verdict == "no_evidence"
    assert "cash fund" in evidence.reasons[0]


def test_intraday_gain_in_market_with_constant_closes_is_edge():
    verdict, _ = evaluate_fold(create_fold(PROFITABLE_RETURNS, np.full(DAY_COUNT, 0.0002)))
    assert verdict == "edge"


def test_notes_distinguish_checked_from_trusted_columns():
    fold = create_fold(NOISE)
    _, evidence = evaluate_fold(fold, extra_features="news,flow", trusted_features="flow")
    checked_note, trusted_note = format_notes(evidence)[-2:]
    assert evidence.trusted_columns == ["news", "flow"]
    assert checked_note.endswith("every leak: news.")
    assert trusted_note.endswith("skips the look-ahead check: flow.")
