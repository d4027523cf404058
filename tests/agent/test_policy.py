import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from engine.agent.config import NetworkDimensions
from engine.agent.curiosity import compute_intrinsic_rewards
from engine.agent.exploration import Explorer
from engine.agent.policy import build_policy, compute_advantages, create_workspace, select_action
from engine.agent.softmax_sampling import generate_keyed_uniforms, sample_softmax
from engine.agent.transitions import create_transition_dtype
from engine.errors import InputError
from engine.evaluation.metrics import compute_normalised_entropy
from engine.setting_enums import DistributionType
from tests.agent.helpers import create_learner, create_network, create_taus
from tests.helpers import create_agent_config, create_high_turnover_policy


def test_sample_softmax_follows_the_odds():
    values = np.array([0.0, -99.0, math.log(3)]) / 2
    uniform_samples = generate_keyed_uniforms(0, np.arange(20_000), 1)[:, 0]
    indices = [sample_softmax(values.copy(), 0.5, sample) for sample in uniform_samples]
    assert np.bincount(indices) / len(indices) == pytest.approx([1 / 4, 0, 3 / 4], abs=0.01)


@pytest.mark.parametrize("temperature", [0.0, 0.001, 100.0])
@pytest.mark.parametrize("uniform_sample", [0.0, 0.5, 0.999])
def test_sample_softmax_ranks_nan_last(temperature, uniform_sample):
    values = np.array([np.nan, -5.0, np.nan])
    assert sample_softmax(values.copy(), temperature, uniform_sample) == 1
    assert sample_softmax(values * np.nan, temperature, uniform_sample) == 0


@given(
    distribution_type=st.sampled_from(DistributionType),
    hidden_dim=st.integers(1, 20),
    hidden_layers=st.integers(1, 3),
    member_count=st.integers(1, 3),
    use_cvar=st.booleans(),
)
def test_policy_matches_mean_of_member_networks(member_count, use_cvar, **overrides):
    is_iqn = overrides["distribution_type"] == DistributionType.IQN
    overrides["use_cvar_action_selection"] = use_cvar and is_iqn
    dimensions = NetworkDimensions(7, 5, 9)
    configs = [
        create_agent_config(seed=seed, eval_softmax_temp=0, **overrides)
        for seed in range(member_count)
    ]
    config = configs[0]
    network = create_network(dimensions, *configs).requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    network.head.bias_mu.normal_(std=0.1, generator=generator)
    states = 3 * torch.randn(10, 7, generator=generator)
    taus = create_taus(*config.compute_tau_midpoints(config.risk_level))
    returns = network.forward(
        states.expand(member_count, -1, -1), taus.expand(member_count, -1, -1)
    )
    expected_advantages = torch.cat(returns.compute_advantages(), dim=1).mean(dim=0).numpy()
    expected_actions = returns.compute_q_values().mean(dim=0).argmax(dim=0)

    policy = build_policy(network.export_weights(), dimensions, config)
    workspace = create_workspace(policy)
    for row, state in enumerate(states.numpy()):
        advantages = compute_advantages(policy, state, workspace)
        assert advantages == pytest.approx(expected_advantages[:, row], abs=1e-5)
        assert select_action(policy, state, np.zeros(2), workspace) == expected_actions[row]


def test_build_policy_rejects_weights_of_another_shape():
    config = create_agent_config(hidden_dim=8)
    weights = create_network(NetworkDimensions(32, 3, 2), config).export_weights()
    with pytest.raises(InputError, match=r"shape \(8, 32\), expected \(8, 54\)"):
        build_policy(weights, NetworkDimensions(54, 3, 2), config)


def test_keyed_uniforms_depend_only_on_seed_and_key():
    keys = 60 * 10**9 * np.arange(1000)
    uniform_samples = generate_keyed_uniforms(1, keys, 2)
    assert (uniform_samples[500:] == generate_keyed_uniforms(1, keys[500:], 2)).all()
    assert (uniform_samples != generate_keyed_uniforms(2, keys, 2)).all()


def test_policy_ignores_noisy_sigma():
    state = torch.randn(51).numpy()
    policies = [create_high_turnover_policy(noisy_sigma=sigma) for sigma in (0, 5)]
    zero_sigma_values, high_sigma_values = (
        compute_advantages(policy, state, create_workspace(policy)) for policy in policies
    )
    assert (zero_sigma_values == high_sigma_values).all()


def test_intrinsic_reward_decreases_for_visited_action():
    config = create_agent_config(curiosity_weight=1e-3, updates_per_epoch=1, replay_capacity=1)
    features = np.random.default_rng(0).standard_normal((64, 4), np.float32)
    dataset = np.zeros(1, create_transition_dtype(1))
    learner = create_learner(NetworkDimensions(5, 3, 1), [config], [features], [dataset])
    learner.online.head.bias_mu.data[0, 1] = 100  # so that action 0 is always selected
    explorer = Explorer(learner)
    rows = np.arange(64)[None]
    for _ in range(200):
        explorer.select_actions(rows, np.zeros((1, 64, 1), np.float32))
    states = learner.sampler.build_states(torch.from_numpy(rows), torch.zeros(1, 64, 1))
    rewards = compute_intrinsic_rewards(explorer.curiosity.forward(states))
    visited_reward, *unvisited_rewards = rewards[0].mean(dim=1)
    assert visited_reward < min(unvisited_rewards) / 20


@pytest.mark.parametrize(
    ("action_counts", "expected"), [([9, 0, 0, 0], 0), ([5, 5, 0, 0], 0.5), ([2, 2, 2, 2], 1)]
)
def test_normalised_entropy_matches_worked_examples(action_counts, expected):
    assert compute_normalised_entropy(np.array(action_counts)) == pytest.approx(expected)
