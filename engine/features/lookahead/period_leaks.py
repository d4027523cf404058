"""Test a column at the first bar of each hour, day, week or month against the period's prices.

A value that is joined on its period reveals little about any one bar, but it appears all at once
at the period's first bar. One observation per period also avoids overlapping returns.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.array_types import FloatArray
from engine.features.lookahead.column_sample import ColumnSample
from engine.features.lookahead.correlation import (
    CAUSAL_BAR_CORRELATION,
    MARGIN_STANDARD_ERRORS,
    Leak,
    compute_residuals,
    compute_seasonal_means,
    select_strongest_leak,
    shift_values,
    standardise_ranks,
)
from engine.features.lookahead.periods import Periods, generate_periods

MAX_LEAD_PERIODS = 25
MIN_PERIODS_PER_PARAMETER = 10
TRAILING_PERIOD_FRACTIONS = (1, 1 / 4, 4, 1 / 16, 16)

# The largest correlations that a causal predictor is assumed to have.
CAUSAL_INTRADAY_CORRELATION = 0.35  # with the return of a period shorter than a day
CAUSAL_DAILY_CORRELATION = 0.25  # with the return of a day or more
CAUSAL_EXTREME_CORRELATION = 0.8  # with the distance to the high or low, as volatility persists
# Two-sided p = 7e-6 for about 50 tests per column within a period, and 2e-7 for about 500 later.
MIN_STANDARD_ERRORS = 4.5
MIN_LEAD_STANDARD_ERRORS = 5.2


class _Target(NamedTuple):
    name: str
    ranks: FloatArray  # one per period
    causal_limit: float
    min_standard_errors: float = MIN_STANDARD_ERRORS


def find_period_leak(sample: ColumnSample) -> Leak | None:
    """Return the strongest leak over all the divisions of `sample` into periods, if any."""
    candidates: list[Leak] = []
    for periods in generate_periods(sample):
        candidates.extend(_test_periods(sample, periods))
    return select_strongest_leak(candidates)


def _test_periods(sample: ColumnSample, periods: Periods) -> Iterator[Leak]:
    first_indices = periods.first_indices
    period_count = len(first_indices)
    targets = _compute_targets(sample, periods)
    target_ranks = np.stack([target.ranks for target in targets])  # (targets, periods)
    price_controls = _compute_price_controls(sample, periods, targets[0].ranks)

    for name, predictor in sample.predictors.items():
        # The previous bar's value accounts for a persistent signal and for spurious regression.
        previous_values = sample.values if name == "change" else predictor
        all_controls = [standardise_ranks(previous_values[first_indices - 1]), *price_controls]
        controls = np.stack(all_controls[: period_count // MIN_PERIODS_PER_PARAMETER])
        innovations = compute_residuals(standardise_ranks(predictor[first_indices]), controls)
        products = compute_residuals(target_ranks, controls) * innovations
        correlations = products.mean(axis=1)

        # The denominator is the mean squared product under constant volatility.
        variance_inflations = (products**2).mean(axis=1) / (1 + 2 * correlations**2)
        sample_sizes = (period_count - len(controls) - 3) / np.maximum(variance_inflations, 1)
        for index, target in enumerate(targets):
            threshold = _compute_threshold(target, sample_sizes[index])
            predictor_name = f"{name} at the start of each {periods.name}"
            yield Leak(predictor_name, target.name, float(correlations[index]), threshold)


def _compute_targets(sample: ColumnSample, periods: Periods) -> list[_Target]:
    """Return the later prices to test. The first is the return over the rest of each period."""
    second_indices = periods.first_indices + 1
    stop_indices = periods.last_indices + 1
    # Starting at the second bar's open excludes the bid-ask bounce of the first bar's close.
    entry_prices = sample.log_opens[second_indices]
    bounds = np.column_stack([second_indices, stop_indices]).ravel()
    bounds = bounds[bounds < len(sample)]
    close_sums = np.add.reduceat(sample.log_closes, bounds)[::2]
    prices = {
        "close": sample.log_closes[periods.last_indices],
        "mean price": close_sums / (stop_indices - second_indices),
        "high": np.maximum.reduceat(sample.log_highs, bounds)[::2],
        "low": np.minimum.reduceat(sample.log_lows, bounds)[::2],
    }

    return_limit = _compute_causal_limit(sample, periods)
    targets = []
    for price_name, price in prices.items():
        causal_limit = CAUSAL_EXTREME_CORRELATION if price_name in ("high", "low") else return_limit
        ranks = standardise_ranks(price - entry_prices)
        targets.append(_Target(f"the return to that period's {price_name}", ranks, causal_limit))

    max_lead = min(MAX_LEAD_PERIODS, len(entry_prices) // MIN_PERIODS_PER_PARAMETER)
    for lead in range(1, max_lead + 1):
        ranks = shift_values(targets[0].ranks, -lead)
        name = f"the return {lead} period(s) later"
        targets.append(_Target(name, ranks - ranks.mean(), return_limit, MIN_LEAD_STANDARD_ERRORS))
    return targets


def _compute_causal_limit(sample: ColumnSample, periods: Periods) -> float:
    """Return the largest correlation with a period's return that needs no look-ahead."""
    bar_count = float(np.mean(periods.last_indices - periods.first_indices))
    is_intraday = np.median(np.diff(sample.trading_days[periods.first_indices])) < 1
    max_limit = CAUSAL_INTRADAY_CORRELATION if is_intraday else CAUSAL_DAILY_CORRELATION
    drift_limit = min(CAUSAL_BAR_CORRELATION * math.sqrt(bar_count), max_limit)
    # The bounce at entry has a fixed variance. The mean price adds that of a third of the bars.
    bounce_share = min(sample.open_bounce_share, 0.5)
    period_variance = bar_count / 3 * (1 - 2 * bounce_share) + 2 * bounce_share
    return math.sqrt(drift_limit**2 + bounce_share / period_variance)


def _compute_price_controls(
    sample: ColumnSample, periods: Periods, return_ranks: FloatArray
) -> list[FloatArray]:
    """Return causal forecasts of each period's return, with the most important first."""
    first_indices = periods.first_indices
    bar_count = float(np.median(periods.last_indices - first_indices + 1))
    windows = [math.ceil(bar_count * fraction) for fraction in TRAILING_PERIOD_FRACTIONS]
    controls = []
    for window in (*windows, 1):
        earlier_closes = sample.log_closes[np.maximum(first_indices - window, 0)]
        controls.append(standardise_ranks(sample.log_closes[first_indices] - earlier_closes))
    return controls + compute_seasonal_means(return_ranks, sample.seasons[first_indices])


def _compute_threshold(target: _Target, sample_size: float) -> float:
    """Return the smallest correlation that is significant and clearly above the causal limit."""
    # The likelihood-ratio statistic of a correlation r is -n log(1 - r^2).
    significant_correlation = math.sqrt(
        1 - math.exp(-(target.min_standard_errors**2) / sample_size)
    )
    fisher_margin = MARGIN_STANDARD_ERRORS / math.sqrt(sample_size)
    excessive_correlation = math.tanh(math.atanh(target.causal_limit) + fisher_margin)
    return max(significant_correlation, excessive_correlation)
