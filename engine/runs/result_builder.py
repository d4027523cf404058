"""Build the Result of a job from its scored folds. This module does no I/O."""

from engine.evaluation.criteria import evaluate_criteria
from engine.evaluation.multiple_testing import PriorEvaluations
from engine.evaluation.verdict import compute_verdict
from engine.instruments import describe_instruments
from engine.schemas.manifest import Manifest
from engine.schemas.results import (
    FoldResult,
    Result,
    Selection,
    Trial,
    select_tested_folds,
)
from engine.schemas.trial_selection import explain_best_trial, select_best_trial
from engine.storage.run_directory import RunDirectory


def build_result(
    run_directory: RunDirectory,
    manifest: Manifest,
    folds: list[FoldResult],
    warnings: list[str],
    prior_evaluations: PriorEvaluations | None = None,
    trials: list[Trial] | None = None,
    selection: Selection | None = None,
) -> Result:
    """Compute the verdict and criteria of `folds`. Only a study has `trials` and `selection`."""
    settings = manifest.settings
    verdict, evidence = compute_verdict(
        select_tested_folds(folds), selection, prior_evaluations or PriorEvaluations(), settings
    )
    best_trial = select_best_trial(trials or [])
    if trials is not None and best_trial is None:
        evidence = evidence.model_copy(update={"reasons": [_explain_missing_best_trial(trials)]})
    instrument, costs = describe_instruments(settings)
    return Result(
        run=str(run_directory.path),
        data=manifest.data.label,
        simulated=manifest.data.simulated,
        timezone=settings.timezone,
        instrument=instrument,
        costs=costs,
        trade_limit=settings.trade_limit,
        verdict=verdict,
        evidence=evidence,
        folds=folds,
        warnings=warnings,
        criteria=evaluate_criteria(folds, trials, settings.trade_limit),
        symbols=list(settings.symbols),
        market_neutral=settings.market_neutral,
        trials=trials,
        best_trial=best_trial.number if best_trial else None,
        best_trial_reason=explain_best_trial(trials or [], best_trial) if best_trial else None,
        best_settings=str(run_directory.best_settings) if best_trial else None,
    )


def _explain_missing_best_trial(trials: list[Trial]) -> str:
    if any(trial.score for trial in trials):
        return "No trial met the trade, drawdown and parity limits, so there is no winner to test."
    return "No trial finished training, so there is no winner to test."
