"""Rewards, the offline dataset and online rollouts."""

import numpy as np
import pytest

from engine.features.feature_table import MARKET_FEATURES
from engine.features.walk_forward_split import Window
from engine.market.actions import (
    ACTION_COUNT,
    EXPOSURES,
    FLAT,
    LONG,
    ORDER_STYLE_COUNT,
    SHORT,
    encode_action,
)
from engine.schemas.forecast import Priors
from engine.settings import Settings
from engine.training.offline_dataset import generate_offline_dataset
from engine.training.rollouts import RolloutCollector
from engine.training.training_window import build_training_arrays
from tests.helpers import (
    create_environment_with_features,
    create_environment_without_features,
    create_minute_bars,
    create_test_plan,
)

WINDOW = Window(100, 300)
FLAT_ACTION = 22
PRIORS = Priors(gamma=0.85, log_conviction=0, log_caution=0, log_stickiness=0, initial_stickiness=0)


def build_arrays(environment, drift=0.0):
    return build_training_arrays(environment, create_test_plan(environment.panel, drift=drift))


def generate_transitions(environment, count, priors=PRIORS):
    arrays = build_arrays(environment)
    rng = np.random.default_rng(0)
    return generate_offline_dataset(environment, arrays, count, Settings(), priors, rng)


def test_rollout_rewards_only_change_in_equity():
    prices = (90, 100, 100, 101, 101, 101)
    bars = create_minute_bars([(price, price, price, price, 1) for price in prices])
    environment = create_environment_without_features(bars, 1, capital=50_000, volatility=0.01)
    settings = Settings(n_step=1, parallel_rollouts=1)
    collector = RolloutCollector(build_arrays(environment), settings, 0.5, np.random.default_rng(0))
    collector.state.rows[:] = 0
    collector.state.remaining_steps[:] = 4
    actions = np.array([[encode_action(exposure)] for exposure in (FLAT, LONG, LONG, LONG)])
    transitions = np.concatenate([collector.step(step_actions) for step_actions in actions])
    costs = 10 * (6.25 + 2.25)
    expected_rewards = [0, -costs / 500, 500 / (50_000 - costs) / 0.01, 0]
    assert transitions["reward"].tolist() == pytest.approx(expected_rewards, rel=1e-6, abs=0)


@pytest.mark.parametrize("exposure_index", [LONG, SHORT])
def test_rollout_reward_leaves_out_drift(exposure_index):
    prices = 100 * 1.01 ** np.arange(7)
    bars = create_minute_bars([(price, price, price, price, 1) for price in prices])
    environment = create_environment_without_features(bars, 1, volatility=0.01)
    arrays = build_arrays(environment, drift=0.01)
    settings = Settings(n_step=1, parallel_rollouts=1)
    collector = RolloutCollector(arrays, settings, 0.5, np.random.default_rng(0))
    collector.state.rows[:] = 0
    collector.state.remaining_steps[:] = 5
    actions = np.array([encode_action(exposure_index)])
    rewards = [collector.step(actions)["reward"][0] for _ in range(3)]
    assert rewards[1:] == pytest.approx([0, 0], abs=0.02)  # they would be 1 or -1


def test_offline_dataset_leans_towards_forecast(bars_frame):
    environment = create_environment_with_features(bars_frame[:9000], WINDOW)
    environment.features[:, MARKET_FEATURES.index("forecast")] = 0.5
    priors = PRIORS.model_copy(update={"log_conviction": 1})
    transitions = generate_transitions(environment, 50_000, priors)
    exposure_counts = np.bincount(transitions["action"] // ORDER_STYLE_COUNT)
    assert exposure_counts[LONG] / exposure_counts[SHORT] == pytest.approx(np.e, rel=0.1)


def test_offline_dataset_holds_exposure_with_stickiness(bars_frame):
    environment = create_environment_with_features(bars_frame[:9000], WINDOW)
    priors = PRIORS.model_copy(update={"log_stickiness": 0.5})
    transitions = generate_transitions(environment, 20_000, priors)
    exposures = np.array(EXPOSURES)[transitions["action"] // ORDER_STYLE_COUNT]
    is_held = exposures == transitions["instance_features"][:, 0]
    assert is_held.mean() == pytest.approx(0.5 + 0.5 / 5, abs=0.02)


def test_offline_dataset_covers_every_action_within_window(bars_frame):
    environment = create_environment_with_features(bars_frame[:9000], WINDOW)
    transitions = generate_transitions(environment, 20_000)
    assert np.bincount(transitions["action"], minlength=ACTION_COUNT).min() > 200
    assert transitions["row"].min() == 0
    assert transitions["next_row"].max() == len(WINDOW)
    assert (transitions["next_row"] == transitions["row"] + 1).all()


def test_offline_dataset_reduces_exposure_at_higher_volatility(bars_frame):
    environment = create_environment_with_features(bars_frame[:9000], WINDOW)
    volatility_index = MARKET_FEATURES.index("volatility_level_1400")
    (dataset,) = environment.panel.datasets
    dataset.features[:] = 0
    dataset.features[WINDOW.start + 150 :, volatility_index] = np.log(2)
    priors = PRIORS.model_copy(update={"log_caution": 1})
    transitions = generate_transitions(environment, 100_000, priors)
    is_volatile = transitions["row"] >= 150
    for mask, relative_volatility in ((~is_volatile, 1), (is_volatile, 2)):
        exposure_counts = np.bincount(transitions["action"][mask] // ORDER_STYLE_COUNT)
        long_to_flat_ratio = exposure_counts[LONG] / exposure_counts[FLAT]
        assert long_to_flat_ratio == pytest.approx(np.exp(-relative_volatility), rel=0.1)


def test_offline_dataset_replaces_halted_account():
    # Any position loses more than drawdown_limit within two bars.
    prices = [100, 110] * 101
    bars = create_minute_bars([(price, price, price, price, 1) for price in prices])
    environment = create_environment_without_features(bars, 1, drawdown_limit=0.01)
    transitions = generate_transitions(environment, 50)
    rollout = np.sort(transitions, order="row")
    follows_halt = np.r_[False, rollout["discount"][:-1] == 0]
    assert follows_halt.sum() > 3
    assert (rollout["instance_features"][follows_halt] == 0).all()  # those of a new account


def test_rollout_collector_returns_n_step_transitions_within_window(bars_frame):
    settings = Settings(n_step=3, parallel_rollouts=16, rollout_length=20)
    environment = create_environment_with_features(bars_frame[:9000], WINDOW)
    collector = RolloutCollector(build_arrays(environment), settings, 0.5, np.random.default_rng(0))
    batches = [collector.step(np.full(16, FLAT_ACTION)) for _ in range(1000)]
    transitions = np.concatenate(batches)
    step_counts = transitions["next_row"] - transitions["row"]
    assert set(step_counts) == {1, 2, 3}
    assert (transitions["discount"] == 0.5**step_counts).all()
    assert transitions["row"].min() == 0
    assert transitions["next_row"].max() == len(WINDOW)
    assert not transitions["reward"].any()
