"""An agent's weights do not depend on the other agents of its population."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.agent.batch_sampler import convert_to_records
from engine.agent.config import NetworkDimensions
from engine.agent.exploration import Explorer
from engine.agent.transitions import create_transition_dtype
from engine.setting_enums import DistributionType
from tests.agent.helpers import create_learner
from tests.helpers import create_agent_config

INSTANCE_DIM = 2
BLOCK_LENGTHS = (3, 1, 2)
SEED_ORDERS = st.integers(2, 5).flatmap(lambda agent_count: st.permutations(range(agent_count)))
# The search space, with odd sizes, and the sizes that may be 1 without making a matrix narrow.
USUAL_SHAPES = st.fixed_dictionaries(
    {
        "hidden_dim": st.integers(40, 96),
        "hidden_layers": st.integers(1, 3),
        "num_quantiles": st.integers(14, 24),
        "embedding_dim": st.integers(12, 32),
        "batch_size": st.integers(160, 384),
        "logged_share": st.sampled_from([0.001, 0.5, 0.999]),
        "replay_capacity": st.sampled_from([1, 7, 100]),
    }
)
# With one agent, BLAS takes another path for a product that has a dimension of 1.
NARROW_SHAPES = st.fixed_dictionaries(
    {
        "hidden_dim": st.sampled_from([1, 2, 7, 33]),
        "hidden_layers": st.integers(1, 3),
        "num_quantiles": st.sampled_from([1, 2, 5]),
        "embedding_dim": st.sampled_from([1, 3]),
        "batch_size": st.sampled_from([2, 3, 17]),
        "replay_capacity": st.sampled_from([1, 7, 100]),
    }
)


def create_distinct_config(seed, distribution_type, **overrides):
    """Return a config in which every hyperparameter that may vary depends on `seed`."""
    values = {
        "seed": seed,
        "distribution_type": distribution_type,
        "updates_per_epoch": sum(BLOCK_LENGTHS),
        "epochs": 1 + seed,
        "noisy_sigma": 0.1 * (1 + seed),
        "huber_kappa": 1 / (1 + seed),
        "use_cql": seed != 1,
        "cql_alpha": 0.7 + seed,
        "learning_rate": 0.01 * (1 + seed),
        "learning_rate_floor": 0.1 * seed,
        "max_grad_norm": 0.5 + seed,
        "weight_decay": 0.3 + seed,
        "average_updates": 2 + seed,
        "target_update_interval": 4 + seed,
        "per_alpha": 0.5 - 0.1 * seed,
        "per_beta": 0.4 + 0.1 * seed,
        "curiosity_weight": 1 + seed,
        "curiosity_fade": 0.6 + 0.1 * seed,
        "use_cvar_action_selection": seed % 2 == 0 and distribution_type == DistributionType.IQN,
        "cvar_alpha": 0.5 + 0.1 * seed,
    }
    return create_agent_config(**values | overrides)


def create_agent_data(seed, feature_count, rollout_count):
    """Return a random feature table, and `rollout_count` random transitions between its rows."""
    rng = np.random.default_rng(seed)
    table = rng.standard_normal((10 + seed, feature_count), np.float32)
    transitions = np.zeros(rollout_count, create_transition_dtype(INSTANCE_DIM))
    for name in ("row", "next_row", "action"):
        transitions[name] = rng.integers(len(table), size=rollout_count)
    for name in ("reward", "discount", "instance_features", "next_instance_features"):
        transitions[name] = rng.random(transitions[name].shape)
    return table, transitions


def train_population(configs, feature_count=45, rollout_count=32, nan_agent=None):
    """Alternate exploration and updates. Return each agent's state, and whether it is finite."""
    agent_data = [create_agent_data(each.seed, feature_count, rollout_count) for each in configs]
    tables, datasets = zip(*agent_data, strict=True)
    if nan_agent is not None:
        datasets[nan_agent]["reward"] = np.nan
    dimensions = NetworkDimensions(feature_count + INSTANCE_DIM, 5, 9)
    learner = create_learner(dimensions, configs, tables, datasets, sparsity=0.001)
    explorer = Explorer(learner)
    transitions = np.stack(datasets)
    rows = transitions["row"].astype(np.int64)
    for block_length in BLOCK_LENGTHS:
        transitions["action"] = explorer.select_actions(rows, transitions["instance_features"])
        learner.sampler.replay.add(convert_to_records(transitions))
        result = learner.run_updates(block_length)
    tensors = learner.get_state_tensors()
    states = [
        {name: tensor[agent] for name, tensor in tensors.items()} for agent in range(len(configs))
    ]
    return states, result.is_finite.tolist()


def train_together_and_alone(seeds, distribution_type, shape, **sizes):
    """Return the state of the agent with seed 0 in a population of `seeds`, and when alone."""
    configs = [create_distinct_config(seed, distribution_type, **shape) for seed in seeds]
    index = seeds.index(0)
    states, _ = train_population(configs, **sizes)
    (state_alone,), _ = train_population([configs[index]], **sizes)
    return states[index], state_alone


@pytest.mark.parametrize("distribution_type", DistributionType)
@settings(max_examples=10)
@given(shape=USUAL_SHAPES, seeds=SEED_ORDERS)
def test_agent_state_is_identical_alone_and_at_any_index(distribution_type, shape, seeds):
    actual, expected = train_together_and_alone(seeds, distribution_type, shape)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@given(
    distribution_type=st.sampled_from(DistributionType),
    shape=NARROW_SHAPES,
    seeds=SEED_ORDERS,
    feature_count=st.sampled_from([1, 5]),
    rollout_count=st.sampled_from([1, 9]),
)
def test_narrow_agent_weights_differ_only_by_rounding_at_any_index(
    distribution_type, shape, seeds, **sizes
):
    actual, expected = train_together_and_alone(seeds, distribution_type, shape, **sizes)
    torch.testing.assert_close(actual["online.weights"], expected["online.weights"])


@pytest.mark.parametrize("distribution_type", DistributionType)
@pytest.mark.parametrize("cause", ["learning_rate", "nan_reward"])
def test_divergence_changes_no_other_agent(distribution_type, cause):
    shape = {"distribution_type": distribution_type, "hidden_dim": 7, "batch_size": 17}
    configs = [create_distinct_config(seed, replay_capacity=20, **shape) for seed in range(3)]
    expected, _ = train_population(configs)
    if cause == "nan_reward":
        actual, is_finite = train_population(configs, nan_agent=1)
    else:
        configs[1] = replace(configs[1], learning_rate=1e20)
        actual, is_finite = train_population(configs)
    assert is_finite == [True, False, True]
    torch.testing.assert_close(actual[::2], expected[::2], rtol=0, atol=0)
