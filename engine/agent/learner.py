"""The update rule: double Q-learning on quantiles, with CQL on the offline transitions.

Every tensor has a leading agent axis, and no operation mixes agents. Updates run in blocks: the
batches and TD targets of a block are computed together, before its first gradient step.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.agent.batch_sampler import Batches, BatchSampler
from engine.agent.config import AgentConfig, NetworkDimensions
from engine.agent.cuda_graphs import GraphExecutor
from engine.agent.layers import Generators, Noise
from engine.agent.losses import compute_cql_penalties, compute_group_lasso, compute_td_losses
from engine.agent.network import QNetwork, Returns
from engine.agent.noise import NoiseTable, TauSampler
from engine.agent.optimiser import AdamW, clip_gradient_norm, flatten_parameters
from engine.agent.schedules import Schedules, collect_values
from engine.array_types import Float32Matrix
from engine.setting_enums import Device

# On a CPU, TD targets are computed in chunks of batches whose activations stay in the cache.
CPU_CHUNK_ACTIVATIONS = 2**16  # per agent and layer


class Batch(NamedTuple):
    """The inputs of one update."""

    states: Tensor  # (agents, rows, state_dim)
    actions: Tensor  # (agents, rows)
    targets: Tensor  # (agents, quantiles, rows)
    importance_weights: Tensor  # (agents, rows)
    tau_pool: Tensor  # (agents, 1, pool_size)
    noise: Noise


class Losses(NamedTuple):
    total: Tensor  # (agents,), like the next two
    td_loss: Tensor
    cql_penalty: Tensor
    predicted: Tensor  # (agents, quantiles, rows)


class BlockResult(NamedTuple):
    """The states and losses of a block's last update, and whether each agent is still finite."""

    states: Tensor
    td_loss: Tensor
    cql_penalty: Tensor
    is_finite: Tensor


class Learner:
    """Trains the online networks. `averaged_network`, their moving average, is the one to evaluate.

    The `configs` must agree on every tensor's shape. `sparsity`, (agents, state_dim), holds the
    group lasso coefficient of each input.
    """

    def __init__(
        self,
        dimensions: NetworkDimensions,
        configs: Sequence[AgentConfig],
        feature_tables: Sequence[Float32Matrix],
        sparsity: Float32Matrix,
        rngs: Generators,
    ) -> None:
        config = configs[0]
        self.configs = configs
        self.rngs = rngs
        self.device = torch.device("cpu" if config.device == Device.AUTO else config.device)
        self.update_count = 0
        self.schedules = Schedules(configs)
        self.sampler = BatchSampler(dimensions, configs, feature_tables, self.device)

        self._sparsity = self._create_tensor(sparsity)
        self._kappa = self._create_tensor(collect_values(configs, "huber_kappa"))[:, None, None]
        self._cql_alpha = self._create_tensor([each.use_cql * each.cql_alpha for each in configs])
        self._max_grad_norm = self._create_tensor(collect_values(configs, "max_grad_norm"))[:, None]
        is_offline = np.arange(config.batch_size) < config.offline_count
        self._offline_weights = self._create_tensor(is_offline / config.offline_count)
        selection_taus = [each.compute_tau_midpoints(each.risk_level) for each in configs]
        self.selection_taus = self._create_tensor(selection_taus)[:, None]

        self.online = QNetwork(dimensions, configs, rngs).to(self.device)
        # Penalised inputs start at zero, so that early epochs do not trade on random weights.
        self._input_weights = self.online.get_parameter("layers.0.weight")
        self._input_weights.data.masked_fill_(self._sparsity[:, None] > 0, 0)
        self.target = deepcopy(self.online).requires_grad_(False)
        self.averaged_network = deepcopy(self.target)
        self._target_weights = flatten_parameters(self.target)
        self._averaged_weights = flatten_parameters(self.averaged_network)
        self._optimiser = AdamW(self.online)

        self.noise_table = NoiseTable(self.online.head)
        self.tau_sampler = TauSampler(config, self.device)
        self._chunk_length = config.max_block_length  # in batches
        if self.device.type == "cpu":
            self._chunk_length = max(CPU_CHUNK_ACTIVATIONS // config.batch_activation_count, 1)
        self._executor: GraphExecutor[BlockResult] = GraphExecutor(self.device)

    def _create_tensor(self, values: object) -> Tensor:
        return torch.from_numpy(np.array(values, np.float32)).to(self.device)

    def compute_losses(self, batch: Batch) -> Losses:
        returns = self.online.forward(batch.states, batch.tau_pool)
        pool_quantiles = returns.compute_quantiles(batch.actions, batch.noise)
        predicted = self.tau_sampler.select_rows(pool_quantiles)
        taus = self.tau_sampler.select_rows(batch.tau_pool.mT)
        td_losses = compute_td_losses(
            self.configs[0].distribution_type, predicted, batch.targets, taus, self._kappa
        )
        td_loss = (batch.importance_weights * td_losses).mean(dim=1)
        cql_penalties = compute_cql_penalties(*returns.compute_advantages(), batch.actions)
        cql_penalty = (self._offline_weights * cql_penalties).sum(dim=1)
        sparsity_penalty = compute_group_lasso(self._input_weights, self._sparsity)

        loss = td_loss + self._cql_alpha * cql_penalty + sparsity_penalty
        return Losses(loss, td_loss, cql_penalty, predicted)

    @torch.no_grad()
    def compute_td_targets(self, batches: Batches, taus: Tensor) -> list[Tensor]:
        """Return r + discount * Z_target(s', a', taus), where the online network selects a'.

        Each batch's result is (agents, quantiles, rows).
        """
        # The mean embedding alone decides the greedy action.
        online_embedding = self.online.embed_taus(self.selection_taus).mean(dim=1, keepdim=True)
        target_embeddings = self.target.embed_taus(taus)
        batch_count, row_count = batches.rewards.shape[1:]
        targets: list[Tensor] = []
        for start in range(0, batch_count, self._chunk_length):
            chunk = slice(start, start + self._chunk_length)
            states = batches.next_states[:, chunk].flatten(1, 2)
            online = Returns(self.online, self.online.encode_states(states), online_embedding)
            target = Returns(self.target, self.target.encode_states(states), target_embeddings)
            next_quantiles = target.compute_quantiles(online.select_greedy_actions())
            next_quantiles.mul_(batches.discounts[:, None, chunk].flatten(2))
            next_quantiles.add_(batches.rewards[:, None, chunk].flatten(2))
            targets.extend(next_quantiles.split(row_count, dim=2))
        return targets

    def run_updates(self, block_length: int) -> BlockResult:
        """Take `block_length` gradient steps, at most `max_block_length`. A GPU does not wait."""
        config = self.configs[0]
        sample_count = 1 + 2 * self.tau_sampler.pool_size + config.replay_count
        shape = (block_length, sample_count)
        uniform_samples = np.stack([rng.random(shape, np.float32) for rng in self.rngs])
        schedule = self.schedules.compute_block(self.update_count, block_length)
        self.update_count += block_length
        return self._executor.run(self._run_block, uniform_samples, *schedule)

    def _run_block(
        self,
        uniform_samples: Tensor,
        step_coefficients: Tensor,
        averaging_rates: Tensor,
        per_betas: Tensor,
        is_target_due: Tensor,
    ) -> BlockResult:
        config = self.configs[0]
        pool_size = self.tau_sampler.pool_size
        noise_samples, tau_samples, target_tau_samples, replay_samples = (
            uniform_samples.split_with_sizes([1, pool_size, pool_size, config.replay_count], dim=2)
        )
        batches = self.sampler.sample(replay_samples, per_betas)
        target_taus = self.tau_sampler.sample_shared(target_tau_samples[:, :1])
        targets = self.compute_td_targets(batches, target_taus)
        noise = self.noise_table.sample(noise_samples[:, :, 0])
        batch_fields = zip(
            batches.states.unbind(1),
            batches.actions.unbind(1),
            targets,
            batches.importance_weights.unbind(1),
            self.tau_sampler.sample_pools(tau_samples).split(1, dim=1),
            map(Noise, noise.inputs.split(1, dim=2), noise.outputs.split(1, dim=2)),
            strict=True,
        )

        weights = self._optimiser.weights
        batch_errors = []
        for index, fields in enumerate(batch_fields):
            batch = Batch(*fields)
            losses = self.compute_losses(batch)
            gradient = self._optimiser.compute_gradient(losses.total)
            clip_gradient_norm(gradient, self._max_grad_norm)
            self._optimiser.step(gradient, step_coefficients[index])
            batch_errors.append((batch.targets - losses.predicted.detach()).mean(dim=1))

        self._averaged_weights.lerp_(weights, averaging_rates)
        self._target_weights.lerp_(weights, is_target_due.float())
        td_errors = torch.stack(batch_errors, dim=1)
        replay_errors = td_errors[:, :, config.offline_count :].flatten(1)
        self.sampler.replay.update_priorities(batches.replay_indices.flatten(1), replay_errors)
        is_finite = (td_errors.square().sum(dim=(1, 2)) + weights.sum(dim=1)).isfinite()
        return BlockResult(
            batch.states, losses.td_loss.detach(), losses.cql_penalty.detach(), is_finite
        )

    def get_state_tensors(self) -> dict[str, Tensor]:
        """Return the tensors that later updates depend on. Each has a leading agent axis."""
        replay = self.sampler.replay
        return {
            **self._optimiser.get_state_tensors("online"),
            "target.weights": self._target_weights,
            "averaged.weights": self._averaged_weights,
            "replay.records": replay.records[:, : replay.added_count],
            "replay.priorities": replay.priorities[:, : replay.added_count],
            "replay.max_priority": replay.max_priority,
        }
