"""Evaluate the five success criteria of a run."""

from statistics import median

from engine.schemas.results import Criterion, FoldResult, Metrics, Trial

MAX_SHARPE_GAP = 0.2
MIN_EARLY_STOP_FRACTION = 0.3
MAX_EARLY_STOP_FRACTION = 0.5
MIN_CONVERGENCE_TRIALS = 6  # required to compare the two halves of a study


def evaluate_criteria(
    folds: list[FoldResult], trials: list[Trial] | None, trade_limit: int
) -> list[Criterion]:
    """Return the five criteria. `trials` is None unless the run is a study.

    `Criterion.met` is None for a criterion that cannot be measured.
    """
    window_metrics: list[Metrics] = []
    for fold in folds:
        for metrics in (fold.backtest, fold.eval, fold.test):
            if metrics:
                window_metrics.append(metrics)
    scored_trials = [trial for trial in trials or [] if trial.score]
    unmeasured_reason = "needs a study" if trials is None else "too few trials"
    return [
        _evaluate_parity(folds),
        _evaluate_trade_count(window_metrics, trade_limit),
        _evaluate_drawdown(window_metrics, scored_trials),
        _evaluate_convergence(scored_trials, unmeasured_reason),
        _evaluate_early_stopping(scored_trials, unmeasured_reason),
    ]


def _evaluate_parity(folds: list[FoldResult]) -> Criterion:
    name = f"Eval within {MAX_SHARPE_GAP:.0%} of the backtest"
    sharpe_gaps = [fold.parity.sharpe_gap for fold in folds if fold.parity]
    if not sharpe_gaps:
        return Criterion(name=name, met=None, measured="no backtest")
    max_gap = max(sharpe_gaps)
    return Criterion(name=name, met=max_gap <= MAX_SHARPE_GAP, measured=f"gap {max_gap:.1%}")


def _evaluate_trade_count(window_metrics: list[Metrics], trade_limit: int) -> Criterion:
    name = f"Under {trade_limit:,} trades per 3 months"
    if not window_metrics:
        return Criterion(name=name, met=None, measured="no fold")
    max_trades = max(metrics.trades_per_quarter for metrics in window_metrics)
    return Criterion(name=name, met=max_trades < trade_limit, measured=f"most {max_trades:,.0f}")


def _evaluate_drawdown(window_metrics: list[Metrics], trials: list[Trial]) -> Criterion:
    name = "No drawdown of 100%"
    drawdowns = [metrics.max_drawdown for metrics in window_metrics]
    drawdowns.extend(trial.score.max_drawdown for trial in trials if trial.score)
    if not drawdowns:
        return Criterion(name=name, met=None, measured="no fold")
    max_drawdown = max(drawdowns)
    return Criterion(name=name, met=max_drawdown < 1, measured=f"deepest {max_drawdown:.1%}")


def _evaluate_convergence(scored_trials: list[Trial], unmeasured_reason: str) -> Criterion:
    """Compare the median objectives of the first and second halves of `scored_trials`.

    The running maximum is monotonic, so it cannot show convergence.
    """
    name = "The search converges"
    objectives = [trial.objective or 0.0 for trial in scored_trials]
    if len(objectives) < MIN_CONVERGENCE_TRIALS:
        return Criterion(name=name, met=None, measured=unmeasured_reason)
    midpoint = len(objectives) // 2
    first_median = median(objectives[:midpoint])
    second_median = median(objectives[midpoint:])
    return Criterion(
        name=name,
        met=second_median > first_median,
        measured=f"median objective {first_median:z.2f}, then {second_median:z.2f}",
    )


def _evaluate_early_stopping(scored_trials: list[Trial], unmeasured_reason: str) -> Criterion:
    name = "30 to 50% of trials stop early"
    if not scored_trials:
        return Criterion(name=name, met=None, measured=unmeasured_reason)
    stopped_count = sum(trial.early_stopped for trial in scored_trials)
    stopped_fraction = stopped_count / len(scored_trials)
    return Criterion(
        name=name,
        met=MIN_EARLY_STOP_FRACTION <= stopped_fraction <= MAX_EARLY_STOP_FRACTION,
        measured=f"{stopped_count} of {len(scored_trials)} ({stopped_fraction:.0%})",
    )
