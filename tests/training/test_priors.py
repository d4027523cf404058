"""Priors follow the forecast and the costs, and a given setting is kept."""

import numpy as np
import pytest

from engine.market.accounting import compute_relative_costs
from engine.schemas.forecast import Effect
from engine.settings import Settings
from engine.training.priors import PRIORS_WITHOUT_FORECAST, derive_priors
from tests.helpers import create_environment_with_features


@pytest.fixture(scope="module")
def environment(bars_frame):
    return create_environment_with_features(bars_frame[:9000])


def derive_effect_priors(environment, strength=0.07, persistence=0.99, **overrides):
    effect = Effect(
        terms=[],
        start=None,
        stop=None,
        mean=0,
        strength=strength,
        persistence=persistence,
        log_bayes_factor=9,
    )
    return derive_priors(environment, [effect], Settings(**overrides))


def compute_hurdle(priors):
    return priors.initial_stickiness / priors.log_conviction


def test_relative_cost_adds_half_spread_and_commission(environment):
    expected_cost = (0.125 + 2.25 / 50) / 4000
    (cost,) = compute_relative_costs(environment.market.configs[0], np.array([4000.0]))
    assert cost == pytest.approx(expected_cost)


def test_priors_without_effects_follow_no_forecast(environment):
    priors = derive_priors(environment, [], Settings())
    assert priors == PRIORS_WITHOUT_FORECAST


def test_gamma_follows_persistence(environment):
    assert derive_effect_priors(environment, persistence=0.8).gamma == 0.8


@pytest.mark.parametrize(
    "overrides", [{"strength": 0.005}, {"persistence": 0.3}, {"trade_limit": 50}], ids=str
)
def test_hurdle_rises_for_faint_effect_fast_effect_or_low_limit(environment, overrides):
    default_hurdle = compute_hurdle(derive_effect_priors(environment))
    assert compute_hurdle(derive_effect_priors(environment, **overrides)) > 1.5 * default_hurdle


@pytest.mark.parametrize("name", ["gamma", "log_conviction", "log_caution", "log_stickiness"])
@pytest.mark.parametrize("value", [0, 0.123])
def test_given_setting_is_kept(environment, name, value):
    assert getattr(derive_effect_priors(environment, **{name: value}), name) == value
