"""Complete a result's evidence with its break-even cost, its cause and its next steps."""

from collections.abc import Callable

from engine.diagnosis.causes import find_cause
from engine.diagnosis.commands import EvalArguments, create_command_builder
from engine.diagnosis.next_steps import list_next_steps
from engine.evaluation.verdict_reasons import LONGER_TEST_IS_FUTILE, MIN_TEST_TRADES
from engine.market.accounting import BASIS_POINT
from engine.schemas.diagnosis import TrainingScan
from engine.schemas.manifest import Manifest
from engine.schemas.results import Result, join_daily_returns
from engine.storage.run_directory import RunDirectory


def diagnose_result(
    result: Result,
    run_directory: RunDirectory,
    manifest: Manifest,
    get_scans: Callable[[], list[TrainingScan]],
    eval_arguments: EvalArguments | None = None,
) -> Result:
    """`get_scans` is called only for a `no_evidence`, and may return none."""
    scans = get_scans() if result.verdict == "no_evidence" else []
    result = _update_evidence(result, training_scans=scans, **_compute_cost_fields(result, scans))
    if result.verdict == "edge":
        return result
    tested_folds = result.get_tested_folds()
    daily_returns = join_daily_returns(tested_folds)
    cause, headline = find_cause(result.evidence, daily_returns, scans[-1] if scans else None)
    commands = create_command_builder(
        run_directory, manifest, eval_arguments or EvalArguments(), len(tested_folds) == 1
    )
    if cause in ("no_signal", "market_beta"):  # a positive alpha here is noise, and has no pace
        result = _update_evidence(result, would_settle=LONGER_TEST_IS_FUTILE)
    next_steps = list_next_steps(cause, result, manifest, commands)
    return _update_evidence(result, cause=cause, headline=headline, next_steps=next_steps)


def _update_evidence(result: Result, **fields: object) -> Result:
    return result.model_copy(update={"evidence": result.evidence.model_copy(update=fields)})


def _compute_cost_fields(result: Result, scans: list[TrainingScan]) -> dict[str, float]:
    """Return the cost per value traded at which the profit is 0, and the cost that was paid."""
    tests = [fold.test for fold in result.get_tested_folds() if fold.test]
    traded_value = sum(metrics.traded_value for metrics in tests)
    if traded_value and (result.evidence.trades >= MIN_TEST_TRADES or not scans):
        gross_profit = sum(metrics.gross_pnl for metrics in tests)
        return {
            "break_even_cost_bps": gross_profit / traded_value / BASIS_POINT,
            "cost_bps": sum(metrics.costs for metrics in tests) / traded_value / BASIS_POINT,
        }
    if not scans:
        return {}
    interval = scans[-1].intervals[0]
    return {
        "break_even_cost_bps": interval.break_even_cost_bps or 0.0,
        "cost_bps": interval.cost_bps,
    }
