"""Find the steps in the ratio of the adjusted close to the close. Each one is an action."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray

# Relative errors to allow beyond rounding to decimals: float32, then 6 and 5 significant digits.
RELATIVE_ERRORS = (4e-6, 2e-5, 2e-4)
MAX_DECIMAL_COUNT = 10
SAMPLE_SIZE = 2000
MAX_NOISE_FRACTION = 0.003  # of the rows; more decreases than this show that the bound is too low
MAX_DECREASE_FRACTION = 0.02
MEDIAN_RADIUS = 2  # a deviation of up to this many rows is a bad value rather than two actions
MAX_MISSING_ROW_COUNT = 5


@dataclass(frozen=True)
class AdjustmentSteps:
    """Per-bar changes in the logarithm of the adjusted close divided by the close."""

    log_steps: FloatArray  # 0 within the rounding error, and NaN where the step is unknown
    errors: FloatArray  # the bound on each step's rounding error


def find_adjustment_steps(
    closes: FloatArray,
    adjusted_closes: FloatArray,
    bases: FloatArray,
    has_stated_action: NDArray[np.bool_],
) -> AdjustmentSteps | None:
    """Return the steps, or None if `adjusted_closes` is not a stepwise multiple of `closes`.

    `bases` is the scale of each adjusted close, which differs between downloads.
    """
    rows = np.flatnonzero(np.isfinite(adjusted_closes) & (adjusted_closes > 0))
    if len(rows) < 2:
        return None
    if np.ptp(adjusted_closes[rows]) == 0 and np.ptp(closes[rows]) > 0:
        return None
    log_ratios = np.log(adjusted_closes[rows] / closes[rows] / bases[rows])
    errors = _estimate_errors(closes[rows], adjusted_closes[rows], np.diff(log_ratios))
    if errors is None:
        return None
    log_steps = np.diff(_replace_outliers(log_ratios, errors))
    log_steps[np.abs(log_steps) <= errors] = 0

    # A step across empty cells has no exact date, so the other columns take precedence.
    row_distances = np.diff(rows)
    spans_stated_action = np.diff(has_stated_action.cumsum()[rows]) > 0
    log_steps[(row_distances > 1) & spans_stated_action] = np.nan
    log_steps[row_distances > MAX_MISSING_ROW_COUNT + 1] = np.nan
    steps = AdjustmentSteps(np.full(len(closes), np.nan), np.zeros(len(closes)))
    steps.log_steps[rows[1:]] = log_steps
    steps.errors[rows[1:]] = errors
    return steps


def _estimate_errors(
    closes: FloatArray, adjusted_closes: FloatArray, log_steps: FloatArray
) -> FloatArray | None:
    """Return the lowest bound on rounding errors that explains the decreases among `log_steps`.

    Only a reverse split lowers the ratio, so the other decreases measure its noise.
    """
    adjusted_errors = _compute_rounding_errors(adjusted_closes)
    # The vendor may have computed the adjusted close from an unrounded close.
    combined_errors = adjusted_errors + _compute_rounding_errors(closes)
    price_drops = -np.diff(np.log(closes))
    is_reverse_split = (log_steps < -0.1) & (np.abs(price_drops - log_steps) < -log_steps / 3)
    if is_reverse_split.sum() > max(3, MAX_DECREASE_FRACTION * len(closes)):
        return None
    decreases = np.where(is_reverse_split, 0, -log_steps)

    bounds = [(adjusted_errors, RELATIVE_ERRORS[0])]
    bounds += [(combined_errors, relative_error) for relative_error in RELATIVE_ERRORS]
    # A decrease beyond every bound is a bad value or a join of two downloads, and not noise.
    is_outlier = decreases > combined_errors + RELATIVE_ERRORS[-1]
    if is_outlier.sum() > max(1, MAX_DECREASE_FRACTION * len(closes)):
        return None
    decreases[is_outlier] = 0
    for rounding_errors, relative_error in bounds:
        errors = rounding_errors + relative_error
        if np.mean(decreases > errors) <= MAX_NOISE_FRACTION:
            break
    return errors


def _compute_rounding_errors(prices: FloatArray) -> FloatArray:
    """Return the bound on the error of each log return that comes from rounding `prices`."""
    sample = prices[:SAMPLE_SIZE]
    for decimal_count in range(MAX_DECIMAL_COUNT + 1):
        is_rounded = np.isclose(sample, sample.round(decimal_count), rtol=1.2e-7, atol=0)
        if is_rounded.mean() > 0.95:
            half_units = 0.5 * 10.0**-decimal_count / prices
            return half_units[1:] + half_units[:-1]
    return np.zeros(len(prices) - 1)


def _replace_outliers(log_ratios: FloatArray, errors: FloatArray) -> FloatArray:
    """Replace each value that departs from the median of its neighbours. Steps are unchanged."""
    step_indices = np.flatnonzero(np.abs(np.diff(log_ratios)) > errors)
    indices = np.union1d(step_indices, step_indices + 1)
    windows = indices[:, None] + np.arange(-MEDIAN_RADIUS, MEDIAN_RADIUS + 1)
    medians = np.median(log_ratios.take(windows, mode="clip"), axis=1)
    is_outlier = np.abs(log_ratios[indices] - medians) > errors.take(indices, mode="clip")
    cleaned_ratios = log_ratios.copy()
    cleaned_ratios[indices[is_outlier]] = medians[is_outlier]
    return cleaned_ratios
