import pytest

from engine.evaluation.criteria import evaluate_criteria
from engine.schemas.results import Trial
from engine.schemas.trial_selection import select_best_trial
from engine.search.objective import evaluate_trial
from engine.settings import Settings


@pytest.fixture
def create_fold(trained_run):
    def create_fold(sharpe, sharpe_with_epsilon, sharpe_gap=0.0, **metric_overrides):
        template_fold = trained_run.result.folds[0]
        metrics = {
            "sharpe": sharpe,
            "diversity": 0.9,
            "trades_per_quarter": 500,
            "max_drawdown": 0.1,
        }
        greedy_backtest = template_fold.backtest.model_copy(update=metrics | metric_overrides)
        epsilon_backtest = greedy_backtest.model_copy(update={"sharpe": sharpe_with_epsilon})
        return template_fold.model_copy(
            update={
                "backtest": greedy_backtest,
                "backtest_with_epsilon": epsilon_backtest,
                "parity": template_fold.parity.model_copy(update={"sharpe_gap": sharpe_gap}),
            }
        )

    return create_fold


def create_trial(number, *folds, **trial_fields):
    objective, score, *_ = evaluate_trial(list(folds), Settings())
    return Trial(
        number=number, state="COMPLETE", params={}, objective=objective, score=score, **trial_fields
    )


def test_objective_averages_the_lower_sharpe_of_each_fold(create_fold):
    trial = create_trial(0, create_fold(3, 2), create_fold(1, 5))
    assert trial.objective == (2 + 1) / 2


@pytest.mark.parametrize(("sharpe", "expected_objective"), [(0, -1), (4, -1), (-2, -3)])
def test_objective_is_at_most_minus_one_for_constant_exposure(
    create_fold, sharpe, expected_objective
):
    trial = create_trial(0, create_fold(sharpe, sharpe, diversity=0))
    assert trial.objective == expected_objective


@pytest.mark.parametrize(
    ("violating_values", "constraint_name"),
    [
        ({"trades_per_quarter": 1000}, "trades"),
        ({"max_drawdown": 0.5}, "drawdown"),
        ({"sharpe_gap": 0.21}, "parity"),
    ],
)
def test_select_best_trial_excludes_trial_with_violation_in_one_fold(
    create_fold, violating_values, constraint_name
):
    infeasible_trial = create_trial(0, create_fold(9, 9), create_fold(9, 9, **violating_values))
    feasible_trial = create_trial(1, create_fold(1, 1))
    assert infeasible_trial.score.broken == [constraint_name]
    assert select_best_trial([infeasible_trial, feasible_trial]) is feasible_trial
    assert select_best_trial([infeasible_trial]) is None


def test_evaluate_criteria_reports_measured_values(create_fold):
    trials = [
        create_trial(number, create_fold(number, number), early_stopped=number < 2)
        for number in range(6)
    ]
    criteria = evaluate_criteria([create_fold(1, 1, sharpe_gap=0.3)], trials, 10_000)
    parity, _, _, improvement, early_stopping = criteria
    assert parity.met is False
    assert parity.measured == "gap 30.0%"
    assert improvement.met is True
    assert improvement.measured == "median objective 1.00, then 4.00"
    assert early_stopping.met is True
    assert early_stopping.measured == "2 of 6 (33%)"
