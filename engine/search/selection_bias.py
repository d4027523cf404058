"""Estimates how much of the best trial's backtest is explained by selection bias."""

import numpy as np

from engine.array_types import FloatArray
from engine.evaluation.statistics import compute_deflated_sharpe, estimate_overfitting_probability
from engine.schemas.checkpoint import EpochRecord
from engine.schemas.manifest import Manifest
from engine.schemas.results import FoldResult, Result, Selection, Trial
from engine.storage.json_files import read_document
from engine.storage.run_directory import RunDirectory


def estimate_selection_bias(
    study_directory: RunDirectory,
    manifest: Manifest,
    trials: list[Trial],
    best_trial_folds: list[FoldResult],
) -> Selection:
    """Return the deflated Sharpe ratio and the probability of backtest overfitting.

    Every epoch of every trial was a candidate for selection, so the deflated Sharpe ratio counts
    each epoch as a separate trial.
    """
    trial_directories = _find_scored_trial_directories(study_directory, trials)
    backtest_count = 0
    candidate_sharpes = []
    trial_returns = []
    for trial_directory in trial_directories:
        sharpes_by_fold = [
            _read_epoch_sharpes(trial_directory, fold_plan.fold, manifest.settings.seeds)
            for fold_plan in manifest.folds
        ]
        backtest_count += sum(map(len, sharpes_by_fold))
        for epoch_sharpes in zip(*sharpes_by_fold, strict=False):
            candidate_sharpes.append(np.mean(epoch_sharpes))
        trial_result = read_document(trial_directory.result, Result)
        trial_returns.append(_concatenate_validation_returns(trial_result.folds))

    best_returns = np.array(_concatenate_validation_returns(best_trial_folds))
    days_per_year = next(fold.daily.days_a_year for fold in best_trial_folds if fold.daily)
    deflated_sharpe = None
    if best_returns.std():
        daily_sharpe_variance = float(np.var(candidate_sharpes)) / days_per_year
        deflated_sharpe = _compute_deflated_sharpe_from_returns(
            best_returns, daily_sharpe_variance, backtest_count
        )
    returns_matrix = np.array(trial_returns).T  # (days, trials)
    return Selection(
        trials=len(trial_directories),
        backtests=backtest_count,
        deflated_sharpe=deflated_sharpe,
        overfitting_probability=estimate_overfitting_probability(returns_matrix),
    )


def _find_scored_trial_directories(
    study_directory: RunDirectory, trials: list[Trial]
) -> list[RunDirectory]:
    trial_directories = []
    for trial in trials:
        trial_directory = study_directory.get_trial_directory(trial.number)
        if trial.score and trial_directory.result.exists():
            trial_directories.append(trial_directory)
    return trial_directories


def _read_epoch_sharpes(
    trial_directory: RunDirectory, fold_number: int, seed_count: int
) -> list[float]:
    sharpes: list[float] = []
    for agent_files in trial_directory.get_agent_files(fold_number, seed_count):
        sharpes.extend(read_document(agent_files.epochs, EpochRecord).sharpes)
    return sharpes


def _concatenate_validation_returns(folds: list[FoldResult]) -> list[float]:
    returns: list[float] = []
    for fold in folds:
        returns.extend(fold.validation_returns)
    return returns


def _compute_deflated_sharpe_from_returns(
    returns: FloatArray, daily_sharpe_variance: float, backtest_count: int
) -> float:
    standardised_returns = (returns - returns.mean()) / returns.std()
    return compute_deflated_sharpe(
        returns.mean() / returns.std(ddof=1),
        daily_sharpe_variance,
        backtest_count,
        len(returns),
        skew=float(np.mean(standardised_returns**3)),
        kurtosis=float(np.mean(standardised_returns**4)),
    )
