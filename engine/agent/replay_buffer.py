"""Prioritised replay (Schaul et al., 2016), with one ring buffer per agent, on the device."""

import torch
from torch import Tensor

PRIORITY_EPSILON = 0.01
# Priorities are fixed-point integers, because a GPU's floating-point prefix sum is not repeatable.
UNIT_PRIORITY = 2**16
MAX_PRIORITY = 2**36


class PrioritisedReplay:
    """Samples records in proportion to |TD error| ** alpha. An unused slot has priority 0."""

    def __init__(self, alphas: Tensor, capacity: int, record_width: int) -> None:
        """`alphas` is (agents, 1), and its device is that of the buffer."""
        agent_count = len(alphas)
        self.records = alphas.new_zeros(agent_count, capacity, record_width, dtype=torch.int32)
        self.priorities = alphas.new_zeros(agent_count, capacity, dtype=torch.int64)
        self.max_priority = torch.full_like(self.priorities[:, :1], UNIT_PRIORITY)
        self.added_count = 0
        self._alphas = alphas

    def add(self, records: Tensor) -> None:
        """Store `records` at the maximum priority so far, so that they are sampled soon."""
        capacity = self.priorities.shape[1]
        start = self.added_count % capacity
        for chunk in records.tensor_split([capacity - start], dim=1):
            chunk = chunk[:, :capacity]
            self.records[:, start : start + chunk.shape[1]] = chunk
            self.priorities[:, start : start + chunk.shape[1]] = self.max_priority
            start = 0
        self.added_count += records.shape[1]

    def sample(self, uniform_samples: Tensor, betas: Tensor) -> tuple[Tensor, Tensor]:
        """Return indices and importance weights in the shape of `uniform_samples`.

        That shape is (agents, batches, rows). Each batch takes one row from each of its strata of
        equal priority. `betas`, (agents, 1, 1), are the exponents of the weights.
        """
        row_count = uniform_samples.shape[2]
        cumulative_priorities = self.priorities.cumsum(dim=1)
        strata = torch.arange(row_count, device=uniform_samples.device)
        fractions = ((strata + uniform_samples.double()) / row_count).flatten(1)
        thresholds = (fractions * cumulative_priorities[:, -1:]).long()
        indices = torch.searchsorted(cumulative_priorities, thresholds, right=True)
        log_priorities = self.priorities.gather(1, indices).float().log().view_as(uniform_samples)
        log_ratios = log_priorities.amin(dim=2, keepdim=True) - log_priorities
        return indices.view_as(uniform_samples), torch.exp(betas * log_ratios)

    def update_priorities(self, indices: Tensor, td_errors: Tensor) -> None:
        """Both arguments are (agents, count). A repeated index takes its largest priority."""
        priorities = torch.exp(self._alphas * torch.log(td_errors.abs() + PRIORITY_EPSILON))
        integers = (UNIT_PRIORITY * priorities).nan_to_num().clamp(1, MAX_PRIORITY).long()
        self.priorities.scatter_reduce_(1, indices, integers, "amax", include_self=False)
        self.max_priority.clamp_(min=integers.amax(dim=1, keepdim=True))
