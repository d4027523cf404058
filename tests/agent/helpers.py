"""Factories for small networks and learners."""

import numpy as np
import torch

from engine.agent.batch_sampler import convert_to_records
from engine.agent.learner import Learner
from engine.agent.network import QNetwork


def create_generators(configs):
    return [np.random.default_rng(config.seed) for config in configs]


def create_network(dimensions, *configs):
    return QNetwork(dimensions, configs, create_generators(configs))


def create_learner(dimensions, configs, feature_tables, datasets, sparsity=0.0):
    """Return a learner with each of `datasets` as an agent's offline dataset and replay buffer."""
    coefficients = np.full((len(configs), dimensions.state_dim), sparsity, np.float32)
    learner = Learner(dimensions, configs, feature_tables, coefficients, create_generators(configs))
    for agent, dataset in enumerate(datasets):
        learner.sampler.set_offline_dataset(agent, np.resize(dataset, configs[0].offline_capacity))
    learner.sampler.replay.add(convert_to_records(np.stack(datasets)))
    return learner


def create_taus(*taus):
    """Return `taus` in the shape that a network of one agent takes."""
    return torch.tensor([[taus]], dtype=torch.float32)
