"""Test a column against the returns of single later bars and of fixed horizons.

A persistent causal signal with a correlation of 0.08 per bar reaches 0.4 over a long horizon. Its
innovation, the part that neither its own past nor past prices explain, is serially uncorrelated,
so that stays within 0.08 at every lead and horizon. A leak's innovation does not.

Standard errors are those of a sum of martingale differences (Hodrick 1992, estimator 1B), which
hold under overlapping horizons, volatility clustering and persistent predictors.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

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

MAX_CHECKED_BARS = 400_000
MAX_LEAD_BARS = 10_000
HORIZON_COUNT = 16
AUTOREGRESSION_ORDER = 3
EMA_HALF_LIVES = (4, 16, 64, 256, 1024)
MIN_BARS_PER_WINDOW_BAR = 30

MIN_THRESHOLD = 0.1
# The limit for a predictor that is not reduced to its innovation, over any horizon.
CAUSAL_HORIZON_CORRELATION = 0.6
# Two-sided p = 4e-8, for up to 30,000 tests per column.
MIN_STANDARD_ERRORS = 5.5


def find_bar_leak(sample: ColumnSample) -> Leak | None:
    """Return the strongest leak in the last `MAX_CHECKED_BARS` bars of `sample`, if any."""
    return select_strongest_leak(_generate_candidates(sample[-MAX_CHECKED_BARS:]))


def _generate_candidates(sample: ColumnSample) -> Iterator[Leak]:
    return_ranks = standardise_ranks(sample.returns)
    body_ranks = standardise_ranks(sample.log_closes - sample.log_opens)
    range_offsets = 2 * sample.log_closes - sample.log_highs - sample.log_lows
    price_history = np.stack(  # (regressors, bars), known at each bar's close
        [return_ranks, body_ranks, standardise_ranks(range_offsets), *_compute_lags(return_ranks)]
    )

    # Trend, reversion and seasonality are predictable without look-ahead, so they are removed.
    seasonal_means = compute_seasonal_means(return_ranks, sample.seasons)
    lagged_history = [shift_values(row, 1) for row in price_history]
    forecasts = np.stack([*lagged_history, *seasonal_means])
    returns, body_returns = compute_residuals(np.stack([return_ranks, body_ranks]), forecasts)

    # Quotes reveal bid-ask bounce that bars do not. The bounce explains a share of the next
    # return's variance that equals the magnitude of the autocorrelation (Roll 1984).
    close_bounce_share = abs(float(return_ranks[:-1] @ return_ranks[1:])) / len(sample)
    next_bar_targets = (
        ("the next bar's return", returns, close_bounce_share),
        ("the next bar's open-to-close return", body_returns, sample.open_bounce_share),
    )

    # The regression carries part of a strong bounce over to the residuals of the following bars.
    later_bar_limit = math.sqrt(CAUSAL_BAR_CORRELATION**2 + 4 * close_bounce_share**3)

    for name, predictor in sample.predictors.items():
        ranks = standardise_ranks(predictor)
        innovations = compute_residuals(ranks, np.stack([*price_history, *_compute_lags(ranks)]))
        for target_name, target, bounce_share in next_bar_targets:
            causal_limit = math.sqrt(CAUSAL_BAR_CORRELATION**2 + bounce_share)
            correlation, threshold = _correlate(innovations[:-1], target[1:], causal_limit)
            yield Leak(name, target_name, correlation, threshold)
        yield _test_later_bars(name, innovations, returns, later_bar_limit)
        yield from _test_horizons(name, innovations, returns, later_bar_limit)
        # A centred window mixes past and later returns. Removing the past isolates the later ones.
        levels = compute_residuals(ranks, price_history)
        yield from _test_horizons(name, levels, returns, CAUSAL_HORIZON_CORRELATION)


def _compute_lags(values: FloatArray) -> list[FloatArray]:
    """Return lags and moving averages that summarise the `values` before each element."""
    lags = [shift_values(values, lag) for lag in range(1, AUTOREGRESSION_ORDER + 1)]
    previous_values = pd.Series(lags[0])
    for half_life in EMA_HALF_LIVES:
        if half_life * MIN_BARS_PER_WINDOW_BAR <= len(values):
            lags.append(previous_values.ewm(halflife=half_life, adjust=False).mean().to_numpy())
    return lags


def _test_later_bars(
    name: str, innovations: FloatArray, returns: FloatArray, causal_limit: float
) -> Leak:
    """Test the single bar, at a lead of 2 or more, whose return correlates most strongly."""
    max_lead = min(MAX_LEAD_BARS, len(returns) // 4)
    fft_size = 1 << (len(returns) + max_lead).bit_length()
    spectrum = np.fft.rfft(returns, fft_size) * np.fft.rfft(innovations, fft_size).conj()
    cross_products = np.fft.irfft(spectrum, fft_size)[2 : max_lead + 1]
    lead = int(np.abs(cross_products).argmax()) + 2
    correlation, threshold = _correlate(innovations[:-lead], returns[lead:], causal_limit)
    return Leak(name, f"the return of the bar {lead:,} bars later", correlation, threshold)


def _test_horizons(
    name: str, predictor: FloatArray, returns: FloatArray, causal_limit: float
) -> Iterator[Leak]:
    """Test cumulative returns. They start after the next bar, whose return contains the bounce."""
    max_horizon = min(MAX_LEAD_BARS, len(returns) // MIN_BARS_PER_WINDOW_BAR)
    if max_horizon < 2:
        return
    cumulative_sums = predictor.cumsum()
    for horizon in np.unique(np.geomspace(2, max_horizon, HORIZON_COUNT).astype(int)):
        # Summing the predictor backwards gives the same products as summing the returns forwards.
        window_sums = cumulative_sums - shift_values(cumulative_sums, horizon)
        weights = window_sums[:-2] / math.sqrt(horizon)
        correlation, threshold = _correlate(weights, returns[2:], causal_limit)
        yield Leak(name, f"the return over the next {horizon + 1:,} bars", correlation, threshold)


def _correlate(
    predictor: FloatArray, target: FloatArray, causal_limit: float
) -> tuple[float, float]:
    """Return the mean product of `predictor` and `target`, and the threshold for its magnitude."""
    products = predictor * target
    standard_error = float(products.std()) / math.sqrt(len(products))
    threshold = max(
        MIN_THRESHOLD,
        MIN_STANDARD_ERRORS * standard_error,
        causal_limit + MARGIN_STANDARD_ERRORS * standard_error,
    )
    return float(products.mean()), threshold
