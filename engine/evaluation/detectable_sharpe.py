"""The smallest Sharpe ratio that test windows would confirm, by the power of the verdict's test."""

import math
from statistics import fmean

import numpy as np

from engine.evaluation.day_counts import compute_trading_days_per_year, list_return_days
from engine.evaluation.statistics import STANDARD_NORMAL, compute_critical_value
from engine.evaluation.verdict_reasons import ALPHA_CONFIDENCE_LEVEL
from engine.features.timeline import Timeline
from engine.schemas.results import MIN_TEST_DAYS

POWER = 0.8
# The bootstrap can only widen Student's bound, and its noise falls with the cube root of the day
# count. This coefficient is fitted to normal returns; benchmarks.detectable_sharpe checks it.
BOOTSTRAP_WIDENING = 0.17


def compute_detectable_sharpe(
    day_count: int, days_per_year: float, try_count: float = 1
) -> float | None:
    """Return the true annualised Sharpe ratio whose alpha bound is above 0 with probability POWER.

    Daily returns are taken to be normal, independent and uncorrelated with the market's. The
    result is None if `day_count` is too small for the verdict `edge`.
    """
    if day_count < MIN_TEST_DAYS:
        return None
    degrees_of_freedom = day_count - 2
    critical_value = compute_critical_value(ALPHA_CONFIDENCE_LEVEL, try_count, degrees_of_freedom)
    # The normal approximation of the noncentral t distribution (Abramowitz and Stegun, 26.7.10).
    threshold_mean = critical_value * (1 - 1 / (4 * degrees_of_freedom))
    margin_std = math.sqrt(1 + critical_value**2 / (2 * degrees_of_freedom))
    noncentrality = threshold_mean + STANDARD_NORMAL.inv_cdf(POWER) * margin_std
    widening_factor = 1 + BOOTSTRAP_WIDENING / math.cbrt(day_count)
    return widening_factor * noncentrality * math.sqrt(days_per_year / day_count)


def count_test_days(timeline: Timeline, step_ranges: list[slice]) -> tuple[int, float]:
    """Return the day count and days per year that the joined tests of `step_ranges` will have."""
    days_by_window = [list_return_days(timeline, step_range) for step_range in step_ranges]
    day_counts = [len(days) for days in days_by_window]
    days_per_year = [
        compute_trading_days_per_year(timeline, step_range) for step_range in step_ranges
    ]
    distinct_days = np.unique(np.concatenate(days_by_window))
    return len(distinct_days), fmean(days_per_year, weights=day_counts)
