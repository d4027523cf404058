"""Training batches drawn from each agent's offline dataset and replay buffer, on the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.agent.config import AgentConfig, NetworkDimensions
from engine.agent.replay_buffer import PrioritisedReplay
from engine.agent.transitions import Transitions, create_transition_dtype
from engine.array_types import Float32Matrix


class Batches(NamedTuple):
    """Each tensor starts with (agents, batches, rows). A batch's offline rows come first."""

    states: Tensor
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    next_states: Tensor
    importance_weights: Tensor
    replay_indices: Tensor  # of the rows after the offline ones


def convert_to_records(transitions: Transitions) -> Tensor:
    """View `transitions` as a tensor with a last axis of 32-bit words."""
    return torch.from_numpy(np.ascontiguousarray(transitions)[..., None].view(np.int32))


def _gather_records(records: Tensor, indices: Tensor) -> Tensor:
    """Return records[agent, indices[agent]] for each agent."""
    agent_count, record_count, _ = records.shape
    offsets = record_count * torch.arange(agent_count, device=indices.device)
    flat_indices = (indices + offsets[:, None, None]).flatten()
    return records.flatten(0, 1).index_select(0, flat_indices).view(*indices.shape, -1)


class BatchSampler:
    """Sample batches of `batch_size` transitions.

    A fraction `logged_share` is read sequentially from the shuffled offline dataset, wrapping at
    its end; the rest is sampled from the prioritised replay buffer. Prioritising the offline
    dataset would bias the action frequencies that CQL depends on, and sampling it with
    replacement would add noise of the same magnitude as a weak trading signal.
    """

    def __init__(
        self,
        dimensions: NetworkDimensions,
        configs: Sequence[AgentConfig],
        feature_tables: Sequence[Float32Matrix],
        device: torch.device,
    ) -> None:
        """`feature_tables` has one table per agent. One that agents share is stored once."""
        config = configs[0]
        self.instance_dim = dimensions.state_dim - feature_tables[0].shape[1]
        self._offline_count = config.offline_count
        record_width = create_transition_dtype(self.instance_dim).itemsize // 4
        alphas = torch.tensor([[float(each.per_alpha)] for each in configs], device=device)
        self.replay = PrioritisedReplay(alphas, config.replay_capacity, record_width)
        offline_shape = (len(configs), config.offline_capacity, record_width)
        self._offline_records = torch.zeros(offline_shape, dtype=torch.int32, device=device)
        self._offline_cursor = torch.zeros((), dtype=torch.int64, device=device)

        distinct_tables = {id(table): table for table in feature_tables}
        table_starts = np.cumsum([0, *map(len, distinct_tables.values())])
        starts_by_id = dict(zip(distinct_tables, table_starts, strict=False))
        starts = [starts_by_id[id(table)] for table in feature_tables]
        self._table_starts = torch.tensor(starts, device=device)[:, None]
        # One table is not copied, because a large portfolio's is much of the memory.
        tables = list(distinct_tables.values())
        features = tables[0] if len(tables) == 1 else np.concatenate(tables)
        self._feature_table = torch.from_numpy(features).to(device)

    def set_offline_dataset(self, agent: int, transitions: Transitions) -> None:
        """Replace one agent's `offline_capacity` transitions, and rewind every agent's dataset."""
        self._offline_records[agent] = convert_to_records(transitions)
        self._offline_cursor.zero_()

    def build_states(self, rows: Tensor, instance_features: Tensor) -> Tensor:
        """Return the `rows` of each agent's feature table, followed by `instance_features`."""
        table_rows = (rows.flatten(1) + self._table_starts).flatten()
        features = self._feature_table.index_select(0, table_rows).view(*rows.shape, -1)
        return torch.cat([features, instance_features], dim=-1)

    def sample(self, uniform_samples: Tensor, betas: Tensor) -> Batches:
        """Return the next batches. The arguments are those of `PrioritisedReplay.sample`."""
        batch_count = uniform_samples.shape[1]
        replay_indices, replay_weights = self.replay.sample(uniform_samples, betas)
        offsets = torch.arange(batch_count * self._offline_count, device=betas.device)
        offline_indices = (self._offline_cursor + offsets) % self._offline_records.shape[1]
        self._offline_cursor += len(offsets)

        offline_records = _gather_records(
            self._offline_records,
            offline_indices.view(1, batch_count, -1).expand(len(betas), -1, -1),
        )
        replay_records = _gather_records(self.replay.records, replay_indices)
        records = torch.cat([offline_records, replay_records], dim=2)
        rows, next_rows, actions = records[..., :3].long().unbind(-1)
        floats = records.view(torch.float32)
        rewards, discounts = floats[..., 3:5].unbind(-1)
        instance_features, next_instance_features = floats[..., 5:].chunk(2, dim=-1)
        return Batches(
            states=self.build_states(rows, instance_features),
            actions=actions.contiguous(),
            rewards=rewards.contiguous(),
            discounts=discounts.contiguous(),
            next_states=self.build_states(next_rows, next_instance_features),
            importance_weights=torch.nn.functional.pad(
                replay_weights, (self._offline_count, 0), value=1.0
            ),
            replay_indices=replay_indices,
        )
