"""Significance tests for trading returns. All inputs are per period, not annualised."""

import math
from itertools import combinations
from statistics import NormalDist

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import FloatArray, IntArray

MIN_RESAMPLE_COUNT = 1000
MAX_RESAMPLE_COUNT = 4000
MAX_RESAMPLED_VALUES = 8_000_000  # reduces the resample count for long histories
MAX_CROSS_VALIDATION_BLOCKS = 16
STANDARD_NORMAL = NormalDist()
QUADRATURE_POINT_COUNT = 20_001
MIN_RELATIVE_MARKET_STD = 1e-9  # below this fraction of its mean, variation is rounding error


def compute_t_quantile(probability: float, degrees_of_freedom: int) -> float:
    """Return the quantile of Student's t distribution, for a `probability` of at least 0.5."""
    # With t = sqrt(degrees_of_freedom) / tan(angle), the density is a power of sin(angle).
    angles = np.linspace(0, np.pi / 2, QUADRATURE_POINT_COUNT)
    midpoints = (angles[:-1] + angles[1:]) / 2
    tail_areas = np.r_[0, np.cumsum(np.sin(midpoints) ** (degrees_of_freedom - 1))]
    angle = np.interp(2 * (1 - probability) * tail_areas[-1], tail_areas, angles)
    return math.sqrt(degrees_of_freedom) / math.tan(angle)


def compute_critical_value(
    confidence_level: float, try_count: float, degrees_of_freedom: int
) -> float:
    """Return Student's one-sided critical value, with Šidák's correction for `try_count`."""
    return compute_t_quantile(confidence_level ** (1 / try_count), degrees_of_freedom)


def generate_block_resamples(day_count: int) -> IntArray:
    """Return (resamples, day_count) indices of a circular block bootstrap.

    The block length is the cube root of `day_count`, rounded up.
    """
    block_length = math.ceil(day_count ** (1 / 3))
    block_count = math.ceil(day_count / block_length)
    resample_count = min(MAX_RESAMPLE_COUNT, MAX_RESAMPLED_VALUES // day_count)
    resample_count = max(MIN_RESAMPLE_COUNT, resample_count)
    rng = np.random.default_rng(0)
    block_starts = rng.integers(day_count, size=(resample_count, block_count, 1))
    indices = (block_starts + np.arange(block_length)).reshape(resample_count, -1)
    return indices[:, :day_count] % day_count


def fit_alpha_and_beta(
    returns: FloatArray, market_returns: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each row's least-squares alpha, beta and standard error of alpha."""
    day_count = returns.shape[1]
    mean_return = returns.mean(axis=1)
    market_mean = market_returns.mean(axis=1)
    centred_returns = returns - mean_return[:, None]
    centred_market = market_returns - market_mean[:, None]
    market_sum_of_squares = np.square(centred_market).sum(axis=1)
    rounding_error = day_count * (MIN_RELATIVE_MARKET_STD * market_mean) ** 2
    market_sum_of_squares[market_sum_of_squares < rounding_error] = 0
    beta = divide_or_zero((centred_returns * centred_market).sum(axis=1), market_sum_of_squares)
    residuals = centred_returns - beta[:, None] * centred_market
    residual_variance = np.square(residuals).sum(axis=1) / max(day_count - 2, 1)
    variance_factor = 1 / day_count + divide_or_zero(market_mean**2, market_sum_of_squares)
    standard_error = np.sqrt(residual_variance * variance_factor)
    return mean_return - beta * market_mean, beta, standard_error


def estimate_alpha_bound(
    returns: FloatArray, market_returns: FloatArray, confidence_level: float, try_count: float = 1
) -> tuple[float, float, float]:
    """Return alpha, beta and alpha's one-sided lower bound, by the studentised block bootstrap.

    The bootstrap widens the bound for negative skew and serial correlation. Its quantile is noisy,
    so it is floored at Student's t. `confidence_level` holds jointly for `try_count` independent
    tries, by Šidák's correction.
    """
    estimates = fit_alpha_and_beta(returns[None], market_returns[None])
    alpha, beta, standard_error = (float(estimate[0]) for estimate in estimates)
    resample_indices = generate_block_resamples(len(returns))
    resampled_alphas, _, resampled_errors = fit_alpha_and_beta(
        returns[resample_indices], market_returns[resample_indices]
    )
    # If most returns are 0, a resample can be all 0. It gets the t-statistic that puts the bound
    # at 0, so it counts as no evidence.
    t_statistics = np.where(
        resampled_errors > 0,
        divide_or_zero(resampled_alphas - alpha, resampled_errors),
        alpha / (standard_error or 1),
    )
    degrees_of_freedom = max(len(returns) - 2, 1)
    bootstrap_quantile = float(np.quantile(t_statistics, confidence_level))
    t_quantile = compute_t_quantile(confidence_level, degrees_of_freedom)
    # There are too few resamples for a quantile at the corrected level, so Student's t is scaled.
    widening_factor = max(bootstrap_quantile / t_quantile, 1)
    critical_value = compute_critical_value(confidence_level, try_count, degrees_of_freedom)
    return alpha, beta, alpha - widening_factor * critical_value * standard_error


def estimate_sharpe_interval(returns: FloatArray, confidence_level: float) -> tuple[float, float]:
    """Return the two-sided block-bootstrap percentile interval of the Sharpe ratio."""
    resamples = returns[generate_block_resamples(len(returns))]
    ddof = 1 if len(returns) > 1 else 0
    sharpe_ratios = divide_or_zero(resamples.mean(axis=1), resamples.std(axis=1, ddof=ddof))
    quantiles = [(1 - confidence_level) / 2, (1 + confidence_level) / 2]
    lower_bound, upper_bound = np.quantile(sharpe_ratios, quantiles)
    return float(lower_bound), float(upper_bound)


def compute_deflated_sharpe(
    sharpe: float,
    sharpe_variance: float,
    trial_count: int,
    period_count: int,
    skew: float,
    kurtosis: float,
) -> float:
    """Return the probability that the true Sharpe ratio exceeds the null's expected maximum.

    The null hypothesis is `trial_count` trials with a true Sharpe ratio of 0; see Bailey and López
    de Prado (2014). `sharpe_variance` is the variance of the trials' Sharpe ratios. `kurtosis` is
    raw, not excess: 3 for a normal distribution.
    """
    expected_max_sharpe = 0.0
    if trial_count > 1:
        first_quantile = STANDARD_NORMAL.inv_cdf(1 - 1 / trial_count)
        second_quantile = STANDARD_NORMAL.inv_cdf(1 - 1 / (trial_count * math.e))
        expected_max_z = (1 - np.euler_gamma) * first_quantile + np.euler_gamma * second_quantile
        expected_max_sharpe = math.sqrt(sharpe_variance) * expected_max_z
    estimator_std = math.sqrt(max(1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2, 1e-12))
    z_score = (sharpe - expected_max_sharpe) * math.sqrt(period_count - 1) / estimator_std
    return STANDARD_NORMAL.cdf(z_score)


def estimate_overfitting_probability(returns: FloatArray) -> float | None:
    """Return how often the best in-sample trial is no better than the out-of-sample median.

    This is combinatorially symmetric cross-validation (Bailey et al., 2017) of `returns`, whose
    shape is (days, trials). The result is None if there are too few days or trials.
    """
    day_count, trial_count = returns.shape
    block_count = min(MAX_CROSS_VALIDATION_BLOCKS, day_count // 4 * 2)
    if block_count < 4 or trial_count < 2:
        return None
    blocks = np.array_split(returns, block_count)
    power_sums = np.empty((3, block_count, trial_count))
    for power in range(3):
        power_sums[power] = [(block**power).sum(axis=0) for block in blocks]
    in_sample_blocks = list(combinations(range(block_count), block_count // 2))
    in_sample_masks = np.eye(block_count)[in_sample_blocks].sum(axis=1)  # (splits, blocks)

    overfit_count = 0
    batch_count = 1 + len(in_sample_masks) * trial_count // 10**6
    for masks in np.array_split(in_sample_masks, batch_count):
        in_sample_scores = _compute_sharpe_from_sums(*(masks @ power_sums))
        out_of_sample_scores = _compute_sharpe_from_sums(*((1 - masks) @ power_sums))
        selected_trials = in_sample_scores.argmax(axis=1)[:, None]
        selected_scores = np.take_along_axis(out_of_sample_scores, selected_trials, axis=1)
        worse_counts = (out_of_sample_scores < selected_scores).sum(axis=1)
        better_counts = (out_of_sample_scores > selected_scores).sum(axis=1)
        overfit_count += int(np.sum(worse_counts <= better_counts))
    return overfit_count / len(in_sample_masks)


def _compute_sharpe_from_sums(
    day_counts: FloatArray, sums: FloatArray, sums_of_squares: FloatArray
) -> FloatArray:
    return divide_or_zero(sums, np.sqrt((sums_of_squares * day_counts - sums**2).clip(min=0)))
