"""Correct a confidence level for the user's other evaluations on the same test days."""

import math
from dataclasses import dataclass

import numpy as np

from engine.array_types import FloatArray
from engine.evaluation.statistics import STANDARD_NORMAL, fit_alpha_and_beta

RESAMPLE_COUNT = 20_000
MAX_BLOCK_COUNT = 128
TRIES_PER_BATCH = 100  # limits the memory of the resampled statistics


@dataclass(frozen=True)
class PriorEvaluations:
    """The user's other evaluations that share test days with the current one."""

    count: int = 0  # includes identical reruns and evaluations that never traded
    # Per distinct try that traded: its return on each current test day, or NaN if not shared.
    returns: tuple[FloatArray, ...] = ()
    count_without_returns: int = 0

    @property
    def try_count(self) -> int:
        """The number of evaluations that the correction covers."""
        return len(self.returns) + self.count_without_returns


def estimate_effective_try_count(
    returns: FloatArray,
    market_returns: FloatArray,
    prior_evaluations: PriorEvaluations,
    confidence_level: float,
) -> float:
    """Return how many independent tries `returns` and `prior_evaluations` are equivalent to.

    That many independent t-statistics have the same maximum, at `confidence_level`, as the actual
    ones. An evaluation without stored returns counts as independent.
    """
    effective_count = 1.0
    if prior_evaluations.returns:
        tries = [returns, *prior_evaluations.returns]
        max_statistics = _resample_max_t_statistics(tries, market_returns)
        critical_value = float(np.quantile(max_statistics, confidence_level))
        level_per_try = STANDARD_NORMAL.cdf(critical_value)
        effective_count = math.log(confidence_level) / math.log(level_per_try)
        effective_count = min(max(effective_count, 1), len(tries))
    return effective_count + prior_evaluations.count_without_returns


def _resample_max_t_statistics(tries: list[FloatArray], market_returns: FloatArray) -> FloatArray:
    """Return resamples of the largest t-statistic of alpha among `tries`, if none has any alpha.

    This is the block multiplier bootstrap (Chernozhukov, Chetverikov and Kato, 2013): a resample
    weights each block of days by one normal variate, which all tries share. Every statistic is
    standard normal, so a try with heavy tails costs no more than any other independent try.
    """
    day_count = len(market_returns)
    block_starts = np.arange(0, day_count, math.ceil(day_count / MAX_BLOCK_COUNT))
    block_sums = np.empty((len(tries), len(block_starts)), np.float32)
    for index, returns in enumerate(tries):
        sums = np.add.reduceat(_compute_residuals(returns, market_returns), block_starts)
        block_sums[index] = sums / (np.linalg.norm(sums) or 1)

    rng = np.random.default_rng(0)
    multipliers = rng.standard_normal((len(block_starts), RESAMPLE_COUNT), np.float32)
    max_statistics = np.full(RESAMPLE_COUNT, -np.inf)
    for start in range(0, len(tries), TRIES_PER_BATCH):
        t_statistics = block_sums[start : start + TRIES_PER_BATCH] @ multipliers
        max_statistics = np.maximum(max_statistics, t_statistics.max(axis=0))
    return max_statistics


def _compute_residuals(returns: FloatArray, market_returns: FloatArray) -> FloatArray:
    """Return the residuals of the regression on `market_returns`, with 0 where `returns` is NaN."""
    is_known = ~np.isnan(returns)
    alpha, beta, _ = fit_alpha_and_beta(returns[None, is_known], market_returns[None, is_known])
    return np.where(is_known, returns - alpha - beta * market_returns, 0.0)
