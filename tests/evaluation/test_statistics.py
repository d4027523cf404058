from itertools import combinations

import empyrical
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.evaluation.metrics import compute_drawdowns, compute_sharpe_ratio, compute_sortino_ratio
from engine.evaluation.statistics import (
    compute_deflated_sharpe,
    estimate_alpha_bound,
    estimate_overfitting_probability,
    estimate_sharpe_interval,
    fit_alpha_and_beta,
)


@pytest.mark.parametrize(
    ("trial_count", "skew", "kurtosis", "expected"),
    [(100, -3, 10, 0.9004), (46, -3, 10, 0.9505), (88, 0, 3, 0.9505)],
)
def test_deflated_sharpe_matches_published_values(trial_count, skew, kurtosis, expected):
    actual = compute_deflated_sharpe(2.5 / 250**0.5, 0.5 / 250, trial_count, 1250, skew, kurtosis)
    assert actual == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 999), st.integers(20, 400))
def test_ratios_and_drawdown_match_empyrical(seed, day_count):
    returns = np.random.default_rng(seed).standard_t(4, day_count) / 100
    assert compute_sharpe_ratio(returns, 252) == pytest.approx(empyrical.sharpe_ratio(returns))
    assert compute_sortino_ratio(returns, 252) == pytest.approx(empyrical.sortino_ratio(returns))
    max_drawdown = compute_drawdowns(np.r_[1, np.cumprod(1 + returns)]).max()
    assert max_drawdown == pytest.approx(-empyrical.max_drawdown(returns))


def test_fit_alpha_and_beta_matches_numpy_polyfit():
    market_returns, noise = np.random.default_rng(0).normal(0.3, 1, (2, 50))
    returns = 0.7 * market_returns + noise
    (expected_beta, expected_alpha), covariance = np.polyfit(market_returns, returns, 1, cov=True)
    alpha, beta, standard_error = np.ravel(fit_alpha_and_beta(returns[None], market_returns[None]))
    assert alpha == pytest.approx(expected_alpha)
    assert beta == pytest.approx(expected_beta)
    assert standard_error == pytest.approx(covariance[1, 1] ** 0.5)


@pytest.mark.parametrize("skew_sign", [0, 1, -1])
def test_alpha_bound_has_about_one_percent_false_positives(skew_sign):
    """Simulate a policy with zero alpha in a market with a strong positive drift."""
    rng = np.random.default_rng(1)
    false_positive_count = 0
    for _ in range(300):
        noise = skew_sign * (rng.gamma(4, 0.5, 63) - 2) if skew_sign else rng.standard_t(5, 63)
        market_returns = rng.normal(0.5, 1, 63)
        _, _, alpha_bound = estimate_alpha_bound(0.8 * market_returns + noise, market_returns, 0.99)
        if alpha_bound > 0:
            false_positive_count += 1
    assert false_positive_count <= 8


def test_bootstrap_bounds_match_normal_theory_on_large_sample():
    returns, market_returns = np.random.default_rng(2).normal(size=(2, 2500))
    alpha, _, alpha_bound = estimate_alpha_bound(returns, market_returns, 0.99)
    sharpe_lower, sharpe_upper = estimate_sharpe_interval(returns, 0.95)
    assert alpha - alpha_bound == pytest.approx(2.326 / 50, rel=0.12)
    assert sharpe_upper - sharpe_lower == pytest.approx(2 * 1.96 / 50, rel=0.12)


def test_overfitting_probability_matches_definition():
    returns = np.random.default_rng(3).normal(size=(12, 7))
    blocks = np.split(returns, 6)
    overfit_flags = []
    for in_sample_indices in combinations(range(6), 3):
        out_of_sample_indices = [index for index in range(6) if index not in in_sample_indices]
        in_sample = np.vstack([blocks[index] for index in in_sample_indices])
        out_of_sample = np.vstack([blocks[index] for index in out_of_sample_indices])
        best_trial_index = (in_sample.mean(0) / in_sample.std(0)).argmax()
        sharpe_ratios = out_of_sample.mean(0) / out_of_sample.std(0)
        overfit_flags.append(sharpe_ratios[best_trial_index] <= np.median(sharpe_ratios))
    assert estimate_overfitting_probability(returns) == pytest.approx(np.mean(overfit_flags))


def test_overfitting_probability_is_zero_for_dominant_trial():
    returns = np.random.default_rng(3).normal(size=(12, 7))
    returns[:, 0] += 9
    assert estimate_overfitting_probability(returns) == 0
