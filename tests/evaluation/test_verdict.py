import numpy as np
import pytest

from engine.evaluation.multiple_testing import PriorEvaluations
from engine.evaluation.verdict import compute_verdict
from engine.schemas.results import DailyReturns, join_daily_returns
from engine.settings import Settings

NOISE, MARKET_RETURNS = np.random.default_rng(0).normal(size=(2, 250)) / 100
NOISE -= NOISE.mean()


@pytest.fixture
def evaluate_returns(trained_run):
    """Return a function that computes the verdict of a fold with synthetic daily returns."""

    def compute_synthetic_verdict(returns, market_returns=MARKET_RETURNS, **metric_overrides):
        fold = trained_run.result.folds[-1]
        day_count = len(returns)
        series = {name: list(returns) for name in fold.daily.returns}
        series["market"] = list(market_returns[:day_count])
        daily_returns = DailyReturns(
            days=range(day_count), closes=[1] * day_count, days_a_year=250, returns=series
        )
        metrics = fold.test.model_copy(update={"trades": 100, "diversity": 0.8} | metric_overrides)
        synthetic_fold = fold.model_copy(update={"daily": daily_returns, "test": metrics})
        return compute_verdict([synthetic_fold], None, PriorEvaluations(), Settings())

    return compute_synthetic_verdict


def test_verdict_is_edge_for_significant_alpha(evaluate_returns):
    verdict, evidence = evaluate_returns(NOISE + 0.003)
    assert verdict == "edge"
    assert evidence.would_settle is None
    assert evidence.alpha == pytest.approx(0.75, rel=0.02)
    assert evidence.sharpe_interval[0] < evidence.sharpe < evidence.sharpe_interval[1]


def test_verdict_is_no_evidence_for_returns_explained_by_beta(evaluate_returns):
    market_returns = MARKET_RETURNS + 0.005
    verdict, evidence = evaluate_returns(0.8 * market_returns + NOISE / 10, market_returns)
    assert verdict == "no_evidence"
    assert evidence.sharpe > 5
    assert evidence.beta == pytest.approx(0.8, abs=0.02)


def test_verdict_estimates_required_months_for_insignificant_alpha(evaluate_returns):
    # Half the critical t-statistic requires four times the days: 36 more months.
    _, reference_evidence = evaluate_returns(NOISE + 0.003)
    margin = 0.75 - reference_evidence.alpha_bound
    verdict, evidence = evaluate_returns(NOISE + margin / 2 / 250)
    assert verdict == "no_evidence"
    month_count = int(evidence.would_settle.split("about ")[1].split()[0])
    assert month_count == pytest.approx(36, abs=3)


@pytest.mark.parametrize(
    ("day_count", "metric_overrides", "expected_reason"),
    [
        (39, {}, "39 days"),
        (250, {"trades": 19}, "19 trades"),
        (250, {"trades": 0}, "stayed flat"),
        (250, {"diversity": 0, "time_in_market": 1}, "only holds"),
    ],
)
def test_verdict_is_no_evidence_if_any_other_condition_fails(
    evaluate_returns, day_count, metric_overrides, expected_reason
):
    verdict, evidence = evaluate_returns(NOISE[:day_count] + 0.02, **metric_overrides)
    assert verdict == "no_evidence"
    assert expected_reason in " ".join(evidence.reasons)


def test_joined_daily_returns_compound_to_fold_returns(trained_run):
    folds = trained_run.result.folds
    expected_return = np.prod([1 + fold.test.total_return for fold in folds]) - 1
    days = join_daily_returns(folds).days
    assert trained_run.result.evidence.total_return == pytest.approx(expected_return)
    assert days == sorted(set(days))


def test_baselines_and_scaled_costs_use_same_simulator_as_agent(trained_run):
    fold = trained_run.result.folds[-1]
    assert fold.baselines["flat"].trades == 0
    assert fold.baselines["flat"].net_pnl == 0
    assert fold.baselines["random"].trades == pytest.approx(fold.test.trades, abs=2)
    assert fold.baselines["trend"].time_in_market == 1

    zero_cost_return = fold.daily.compute_equity_curve("costs_0x")[-1] - 1
    double_cost_return = fold.daily.compute_equity_curve("costs_2x")[-1] - 1
    cost_fraction = fold.test.costs * fold.test.total_return / fold.test.net_pnl
    assert (zero_cost_return - double_cost_return) / 2 == pytest.approx(cost_fraction, rel=0.25)
