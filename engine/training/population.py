"""Agents of one shape, at the same epoch, trained in one tensor program."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from engine.agent.batch_sampler import convert_to_records
from engine.agent.config import AgentConfig
from engine.agent.exploration import Explorer
from engine.agent.learner import BlockResult, Learner
from engine.array_types import ArrayDict, IntArray
from engine.evaluation.agent_setup import build_agent_config, get_network_dimensions
from engine.settings import Settings
from engine.training.agent_trainer import AgentTrainer

MapFunction = Callable[..., Iterable[Any]]  # the built-in `map`, or that of a thread pool


def _build_agent_configs(all_settings: Sequence[Settings]) -> list[AgentConfig]:
    """The replay buffers get no more capacity than the longest training can fill."""
    settings = all_settings[0]
    steps_per_epoch = math.ceil(settings.updates_per_epoch / settings.updates_per_step)
    max_step_count = 1 + steps_per_epoch * max(each.epochs for each in all_settings)
    capacity = min(settings.replay_capacity, max_step_count * settings.parallel_rollouts)
    return [replace(build_agent_config(each), replay_capacity=capacity) for each in all_settings]


class Population:
    """Feeds a Learner with each agent's offline dataset and online rollouts."""

    def __init__(self, agents: Sequence[AgentTrainer], map_agents: MapFunction = map) -> None:
        """Start from the agents' `learner_state`, which all or none of them must have."""
        self.agents = agents
        self._map_agents = map_agents
        rngs = [agent.learner_rng for agent in agents]
        rng_states = [rng.bit_generator.state for rng in rngs]
        self.learner = Learner(
            get_network_dimensions(agents[0].settings),
            _build_agent_configs([agent.settings for agent in agents]),
            [agent.environments.training.features for agent in agents],
            np.array([agent.compute_input_sparsity() for agent in agents], np.float32),
            rngs,
        )
        self.explorer = Explorer(self.learner)
        for index, agent in enumerate(agents):
            if agent.learner_state is not None:
                self._restore_agent(index, agent.learner_state)
                agent.learner_state = None
                rngs[index].bit_generator.state = rng_states[index]  # undo the initialisation

    def run_epoch(self) -> Iterator[BlockResult]:
        """Run one epoch, and yield the result of each block of updates."""
        learner = self.learner
        config = learner.configs[0]
        datasets = self._map_agents(
            lambda agent: agent.start_epoch(config.offline_capacity), self.agents
        )
        for index, dataset in enumerate(datasets):
            learner.sampler.set_offline_dataset(index, dataset)
        if not learner.sampler.replay.added_count:
            self._step_rollouts(self._select_actions())

        updates_per_step = self.agents[0].settings.updates_per_step
        for step_start in range(0, config.updates_per_epoch, updates_per_step):
            step_stop = min(step_start + updates_per_step, config.updates_per_epoch)
            actions = self._select_actions()
            for block_start in range(step_start, step_stop, config.max_block_length):
                result = learner.run_updates(min(config.max_block_length, step_stop - block_start))
                if block_start == step_start:
                    self._step_rollouts(actions)  # while a GPU is busy with the block
                yield result

    def _select_actions(self) -> IntArray:
        states = [agent.rollout_collector.state for agent in self.agents]
        rows = np.stack([state.rows for state in states])
        account_features = np.stack([state.account_features for state in states])
        return self.explorer.select_actions(rows, account_features)

    def _step_rollouts(self, actions: IntArray) -> None:
        def step_agent(agent: AgentTrainer, agent_actions: IntArray) -> torch.Tensor:
            return convert_to_records(agent.rollout_collector.step(agent_actions))

        records = torch.stack(list(self._map_agents(step_agent, self.agents, actions)))
        self.learner.sampler.replay.add(records.to(self.learner.device))

    def _get_state_tensors(self) -> dict[str, torch.Tensor]:
        return self.learner.get_state_tensors() | self.explorer.get_state_tensors()

    def export_agent(self, index: int) -> ArrayDict:
        """Return the `learner_state` of the agent at `index`."""
        learner = self.learner
        counts = learner.update_count, learner.sampler.replay.added_count, self.explorer.step_count
        state: ArrayDict = {"counts": np.array(counts)}
        for name, tensor in self._get_state_tensors().items():
            state[name] = tensor[index].cpu().numpy()
        return state

    def _restore_agent(self, index: int, state: ArrayDict) -> None:
        update_count, added_count, step_count = state["counts"].tolist()
        self.learner.update_count = update_count
        self.learner.sampler.replay.added_count = added_count
        self.explorer.step_count = step_count
        for name, tensor in self._get_state_tensors().items():
            tensor[index] = torch.tensor(state[name])
