"""The network in NumPy, the outcomes that it is compared with, and the comparison."""

from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from engine.agent.network import QNetwork
from engine.evaluation.agent_setup import build_agent_config, create_policy, get_network_dimensions
from engine.explain.calibration import (
    LEVELS,
    compare_quantiles,
    compute_discounted_returns,
    compute_rewards,
)
from engine.explain.network import compute_return_quantiles
from engine.market.actions import ACTION_COUNT, LONG, encode_action
from engine.runs.fold_model import FoldModel
from engine.settings import Settings
from tests.explain.helpers import replay_actions
from tests.helpers import create_environment_without_features, create_minute_bars

NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])


def test_ensembles_quantiles_are_the_mean_of_torchs():
    settings = Settings(hidden_dim=8)
    dimensions = get_network_dimensions(settings)
    rngs = [np.random.default_rng(seed) for seed in (1, 2)]
    network = QNetwork(dimensions, [build_agent_config(settings)] * 2, rngs)
    weights = network.export_weights()
    checkpoint = SimpleNamespace(weights=weights)
    model = FoldModel(None, checkpoint, None, settings, create_policy(weights, settings))
    states = rngs[0].normal(size=(ACTION_COUNT, dimensions.state_dim)).astype(np.float32)
    actions = np.arange(ACTION_COUNT)

    returns = network(torch.tensor(states).repeat(2, 1, 1), torch.tensor(LEVELS).repeat(2, 1, 1))
    expected = returns.compute_quantiles(torch.tensor(actions).repeat(2, 1)).mean(dim=0).T
    actual = compute_return_quantiles(model, states, actions, LEVELS)
    assert actual == pytest.approx(expected.detach().numpy(), abs=1e-5)


def test_reward_is_in_volatilities_and_leaves_out_the_drift():
    bars = create_minute_bars([(price, price, price, price, 1) for price in (100, 100, 102, 102)])
    environment = create_environment_without_features(
        bars, 2, instrument="stock", capital=1000, volatility=0.01, commission=0.1, spread_ticks=0
    )
    replay = replay_actions(environment, encode_action(LONG), drift=0.001)
    expected_profit = 10 * (102 - 100) - 1 - 0.001 * 1020
    assert compute_rewards(replay)[0] == pytest.approx(expected_profit / (1000 * 0.01))


@pytest.mark.parametrize(
    ("gamma", "expected"),
    [(0, [1, 2, 3]), (0.1, [1.2, 2.3, np.nan]), (0.9, [np.nan] * 3)],
)
def test_discounted_return_needs_its_whole_horizon(gamma, expected):
    returns = compute_discounted_returns(np.array([1.0, 2, 3]), gamma)
    assert returns == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (0.7, 1), (0, 0.5)])
def test_comparison_separates_shift_from_width(shift, scale):
    outcomes = np.random.default_rng(0).normal(size=20_000)
    quantiles = np.tile(scale * NORMAL_QUANTILES + shift, (len(outcomes), 1))
    calibration = compare_quantiles(quantiles, outcomes)
    lowest = calibration.levels[0]
    assert calibration.shift == pytest.approx(shift, abs=0.03)
    assert calibration.width_ratio == pytest.approx(scale, abs=0.02)
    assert lowest.observed == pytest.approx(NormalDist().cdf(quantiles[0, 0]), abs=0.01)
    assert lowest.observed_after_shift == pytest.approx(NormalDist().cdf(-1.645 * scale), abs=0.01)
    assert ("understates" in calibration.summary) == (scale < 1)
