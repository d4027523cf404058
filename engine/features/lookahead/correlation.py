"""Rank correlation primitives that the look-ahead tests share."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.array_types import FloatArray, IntArray

# The largest correlation with the return of one bar that a causal predictor is assumed to have.
CAUSAL_BAR_CORRELATION = 0.08
# A leak exceeds the causal limit by this many standard errors.
MARGIN_STANDARD_ERRORS = 3.0
# Residuals of a unit-variance series with a smaller standard deviation are rounding error.
MIN_RESIDUAL_DEVIATION = 1e-6
RECENT_CYCLES = 6


class Leak(NamedTuple):
    """A correlation between a transform of a column and later prices, and its threshold."""

    predictor_name: str
    target_name: str
    correlation: float
    threshold: float


def select_strongest_leak(candidates: Iterable[Leak]) -> Leak | None:
    """Return the candidate that exceeds its threshold by the most, or None if none exceeds it."""
    leaks = [leak for leak in candidates if abs(leak.correlation) > leak.threshold]
    return max(leaks, key=lambda leak: abs(leak.correlation) - leak.threshold, default=None)


def standardise_ranks(values: FloatArray) -> FloatArray:
    """Return ranks with mean 0 and variance 1, so outliers neither mask nor imitate a leak."""
    ranks = np.asarray(pd.Series(values).rank(), np.float64)
    return (ranks - float(ranks.mean())) / float(ranks.std() or 1)


def compute_residuals(values: FloatArray, regressors: FloatArray) -> FloatArray:
    """Return the standardised least-squares residuals of `values` on the rows of `regressors`.

    `values` is one series with mean 0, or has one such series per row.
    """
    centred = regressors - regressors.mean(axis=1, keepdims=True)
    coefficients = np.linalg.lstsq(centred @ centred.T, centred @ values.T)[0]
    residuals = values - coefficients.T @ centred
    deviations = residuals.std(axis=-1, keepdims=True)
    scales = np.where(deviations > MIN_RESIDUAL_DEVIATION, deviations, np.inf)
    return np.asarray(residuals / scales, np.float64)


def shift_values(values: FloatArray, lag: int) -> FloatArray:
    """Return `values` delayed by `lag` elements (advanced if negative), padded with zeros."""
    return np.asarray(pd.Series(values).shift(lag, fill_value=0.0), np.float64)


def compute_seasonal_means(values: FloatArray, seasons: IntArray) -> list[FloatArray]:
    """Return a long-run and a recent mean of the earlier `values` in each element's season."""
    groups = pd.Series(values).groupby(seasons)
    earlier_sums = groups.cumsum() - values
    earlier_counts = groups.cumcount()
    recent_sums = earlier_sums - earlier_sums.groupby(seasons).shift(RECENT_CYCLES, fill_value=0.0)
    # Adding to the count shrinks the noisy means of the first cycles towards 0.
    long_run_means = earlier_sums / (earlier_counts + RECENT_CYCLES)
    recent_means = recent_sums / RECENT_CYCLES
    return [np.asarray(long_run_means, np.float64), np.asarray(recent_means, np.float64)]
