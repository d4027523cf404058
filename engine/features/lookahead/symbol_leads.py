"""Reject a portfolio in which one symbol's bars reveal the later returns of others.

That happens when their clocks disagree: a wrong time zone, timestamps at opposite ends of the bar,
or markets that close at different times and report the previous close as the open.
"""

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import FloatArray
from engine.errors import InputError
from engine.features.listings import Listing
from engine.features.panel import Panel

MAX_CORRELATION = 0.2  # several times that of any lead that could be traded
MIN_T_STATISTIC = 7.0
MAX_LAG_DAYS = 3
MAX_RETURN = 4.0  # in mean absolute returns


def _scale_returns(prices: FloatArray) -> FloatArray:
    returns = np.diff(np.log(prices))
    scaled_returns = divide_or_zero(returns - returns.mean(), np.abs(returns).mean(keepdims=True))
    return scaled_returns.clip(-MAX_RETURN, MAX_RETURN)


def _build_return_series(listing: Listing, step_count: int) -> FloatArray:
    """Return, by step, the return that has just become known, and the one an order would earn."""
    bars = listing.bars.adjusted
    series = np.zeros((2, step_count))
    series[0, listing.bar_steps[1:]] = _scale_returns(bars.close)
    series[1, listing.bar_steps[:-2]] = _scale_returns(bars.open[1:])
    return series


def _find_peak_correlation(known: FloatArray, later: FloatArray, lag_count: int) -> float:
    """Return the highest correlation of `known` with `later`, at lags from 0 to `lag_count`."""
    size = 1 << (len(known) + lag_count).bit_length()
    spectrum = np.fft.rfft(known, size).conj() * np.fft.rfft(later, size)
    norm = np.linalg.norm(known) * np.linalg.norm(later)
    return float(np.abs(np.fft.irfft(spectrum)[: lag_count + 1]).max() / norm) if norm else 0.0


def check_symbol_leads(panel: Panel) -> None:
    """Raise InputError if a symbol leads or follows the sum of the others too closely."""
    if len(panel.listings) < 2:
        return
    step_count = len(panel.timeline)
    lag_count = MAX_LAG_DAYS * int(np.unique_counts(panel.timeline.trading_days).counts.max())
    totals = sum(_build_return_series(listing, step_count) for listing in panel.listings)
    findings = []
    for listing in panel.listings:
        own_series = _build_return_series(listing, step_count)
        steps = slice(listing.bar_steps[0], listing.bar_steps[-1] + 1)
        own_known, own_later = own_series[:, steps]
        other_known, other_later = (totals - own_series)[:, steps]
        for relation, known, later in (
            ("predict those of the other symbols", own_known, other_later),
            ("are predicted by those of the other symbols", other_known, own_later),
        ):
            correlation = _find_peak_correlation(known, later, lag_count)
            sample_size = max(min(int(np.count_nonzero(each)) for each in (known, later)), 1)
            threshold = max(MAX_CORRELATION, MIN_T_STATISTIC / sample_size**0.5)
            if correlation > threshold:
                findings.append((correlation, threshold, listing.symbol, relation))
    if findings:
        correlation, threshold, symbol, relation = max(findings)
        raise InputError(
            f"Look-ahead between symbols: the returns of {symbol} {relation}, with a correlation "
            f"of {correlation:.2f}; expected at most {threshold:.2f}. Their clocks disagree, or "
            "some opens are stale. Give each its timezone and timestamp_position in a config "
            f"file's [symbol_settings] tables, or leave {symbol} out."
        )
