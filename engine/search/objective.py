"""A trial's objective value, and the constraints that it must satisfy to be selected."""

from statistics import fmean
from typing import NamedTuple

from engine.evaluation.criteria import MAX_SHARPE_GAP
from engine.schemas.results import FoldResult, TrialScore
from engine.search.paired_test import FoldReturns
from engine.settings import Settings

# Just below the entropy of a policy that is long half of the time and short otherwise.
MIN_EXPOSURE_ENTROPY = 0.4
# Makes a value equal to its limit a violation.
STRICT_LIMIT_EPSILON = 1e-9


class TrialEvaluation(NamedTuple):
    objective: float
    score: TrialScore
    constraints: dict[str, float]  # a value above 0 is a violation
    returns: FoldReturns


def compute_diversity_penalty(sharpe: float, diversity: float) -> float:
    """Return the penalty to subtract from `sharpe` when `diversity` is below the minimum.

    A constant-exposure policy scores at most -1, whatever its Sharpe ratio.
    """
    entropy_shortfall = max(0.0, 1 - diversity / MIN_EXPOSURE_ENTROPY)
    return entropy_shortfall * (1 + max(sharpe, 0.0))


def evaluate_trial(folds: list[FoldResult], settings: Settings) -> TrialEvaluation:
    """Return the objective value, score and constraint values of a trial's `folds`.

    Each fold contributes the lower Sharpe ratio of its greedy and epsilon-greedy backtests, so
    that random trades cannot raise the objective.
    """
    greedy_backtests = [fold.backtest for fold in folds if fold.backtest]
    epsilon_backtests = [fold.backtest_with_epsilon for fold in folds if fold.backtest_with_epsilon]
    fold_sharpes = []
    fold_penalties = []
    for greedy_backtest, epsilon_backtest in zip(greedy_backtests, epsilon_backtests, strict=True):
        sharpe = min(greedy_backtest.sharpe, epsilon_backtest.sharpe)
        fold_sharpes.append(sharpe)
        fold_penalties.append(compute_diversity_penalty(sharpe, greedy_backtest.diversity))
    diversity_penalty = fmean(fold_penalties)

    trades_per_quarter = max(metrics.trades_per_quarter for metrics in greedy_backtests)
    max_drawdown = max(metrics.max_drawdown for metrics in greedy_backtests)
    sharpe_gap = max(fold.parity.sharpe_gap for fold in folds if fold.parity)
    constraints = {
        "trades": trades_per_quarter / settings.trade_limit - 1 + STRICT_LIMIT_EPSILON,
        "drawdown": max_drawdown / settings.drawdown_limit - 1 + STRICT_LIMIT_EPSILON,
        "parity": sharpe_gap / MAX_SHARPE_GAP - 1,
    }
    score = TrialScore(
        sharpe=fmean(metrics.sharpe for metrics in greedy_backtests),
        sharpe_with_epsilon=fmean(metrics.sharpe for metrics in epsilon_backtests),
        diversity_penalty=diversity_penalty,
        trades_per_quarter=trades_per_quarter,
        max_drawdown=max_drawdown,
        sharpe_gap=sharpe_gap,
        broken=[name for name, violation in constraints.items() if violation > 0],
    )
    returns = [fold.validation_returns for fold in folds]
    return TrialEvaluation(fmean(fold_sharpes) - diversity_penalty, score, constraints, returns)
