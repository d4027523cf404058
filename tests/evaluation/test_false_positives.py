import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.evaluation.multiple_testing import PriorEvaluations, estimate_effective_try_count
from engine.evaluation.statistics import (
    compute_t_quantile,
    estimate_alpha_bound,
    fit_alpha_and_beta,
)

MARKET_RETURNS, OWN_RETURNS, *OTHER_RETURNS = np.random.default_rng(0).normal(size=(101, 250))


def count_effective_tries(prior_returns, count_without_returns=0):
    prior_evaluations = PriorEvaluations(0, tuple(prior_returns), count_without_returns)
    return estimate_effective_try_count(OWN_RETURNS, MARKET_RETURNS, prior_evaluations, 0.99)


@given(st.integers(1, 5000), st.sampled_from([0.95, 0.99, 0.9999, 0.99999]))
def test_t_quantile_matches_scipy(degrees_of_freedom, probability):
    expected = stats.t.ppf(probability, degrees_of_freedom)
    assert compute_t_quantile(probability, degrees_of_freedom) == pytest.approx(expected, rel=1e-4)


def test_alpha_bound_is_floored_at_students_t():
    # Positive skew puts the bootstrap quantile below Student's t.
    returns = np.random.default_rng(0).exponential(size=60) ** 2
    regression = stats.linregress(MARKET_RETURNS[:60], returns)
    expected = regression.intercept - stats.t.ppf(0.99, 58) * regression.intercept_stderr
    assert estimate_alpha_bound(returns, MARKET_RETURNS[:60], 0.99)[2] == pytest.approx(expected)


def test_alpha_bound_passes_at_most_one_percent_of_coin_flips():
    """A rate of 1% gives 50 ± 7 of the 5,000 trials, and a rate of 2% gives 100 ± 10."""
    rng = np.random.default_rng(0)
    market_returns = rng.standard_t(3, (5000, 40))
    returns = rng.choice([-1, 1], market_returns.shape) * market_returns
    alphas, _, standard_errors = fit_alpha_and_beta(returns, market_returns)
    false_positive_count = 0
    for index in np.flatnonzero(alphas > 1.8 * standard_errors):
        _, _, bound = estimate_alpha_bound(returns[index], market_returns[index], 0.99)
        false_positive_count += bound > 0
    assert 15 <= false_positive_count <= 64


def test_corrected_bound_passes_best_of_100_tries_about_one_percent_of_the_time():
    """Without the correction, about half of the 2,000 families would pass."""
    rng = np.random.default_rng(0)
    false_positive_count = 0
    for _ in range(2000):
        market_returns = rng.normal(size=40)
        tries = rng.normal(size=(100, 40))
        alphas, _, errors = fit_alpha_and_beta(tries, np.tile(market_returns, (100, 1)))
        t_statistics = alphas / errors
        if t_statistics.max() < 3.8:  # Student's t for 50 independent tries is 3.9
            continue
        *other_returns, best_returns = tries[t_statistics.argsort()]
        prior_evaluations = PriorEvaluations(99, tuple(other_returns))
        count = estimate_effective_try_count(best_returns, market_returns, prior_evaluations, 0.99)
        _, _, bound = estimate_alpha_bound(best_returns, market_returns, 0.99, count)
        false_positive_count += bound > 0
    assert 5 <= false_positive_count <= 28


def test_effective_try_count_counts_independent_tries_in_full():
    assert count_effective_tries(OTHER_RETURNS) == pytest.approx(100, rel=0.15)


def test_effective_try_count_is_small_for_similar_tries():
    assert count_effective_tries([OWN_RETURNS + noise / 10 for noise in OTHER_RETURNS]) < 2.5


def test_effective_try_count_ignores_beta_and_scale():
    assert count_effective_tries([3 * OWN_RETURNS + MARKET_RETURNS]) == pytest.approx(1, abs=0.15)


def test_effective_try_count_uses_shared_days_of_partial_overlap():
    # The correlation is sqrt(0.8), and such a normal pair exceeds 2.46 with a probability of 1%.
    returns = np.where(np.arange(250) < 200, OWN_RETURNS, np.nan)
    assert count_effective_tries([returns]) == pytest.approx(1.46, abs=0.2)


def test_effective_try_count_adds_at_most_one_for_heavy_tailed_try():
    returns = np.zeros(250)
    returns[7] = -1
    assert count_effective_tries([returns]) <= 2


def test_effective_try_count_treats_tries_without_returns_as_independent():
    assert count_effective_tries([], count_without_returns=9) == 10
