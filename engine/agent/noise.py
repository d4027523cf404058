"""Noise for the noisy layer, and quantile fractions, as functions of uniform samples.

Each agent draws its uniform samples on the host from its own generator. Its random stream thus
depends neither on the other agents nor on the device, and little data crosses to a GPU.
"""

import numpy as np
import torch
from torch import Tensor

from engine.agent.config import AgentConfig
from engine.agent.layers import Noise, NoisyLinear
from engine.setting_enums import DistributionType

NOISE_TABLE_SIZE = 2**16
TAUS_PER_STRATUM = 2


class NoiseTable:
    """A fixed sequence of noise factors. A sample is the window at a random offset."""

    def __init__(self, layer: NoisyLinear) -> None:
        _, output_dim, input_dim = layer.weight_mu.shape
        self._sizes = [input_dim, output_dim]
        window_size = input_dim + output_dim
        samples = np.random.default_rng(0).standard_normal(NOISE_TABLE_SIZE + window_size)
        factors = np.sign(samples) * np.sqrt(np.abs(samples))
        table = torch.tensor(factors, dtype=torch.float32, device=layer.weight_mu.device)
        self._windows = table.unfold(0, window_size, 1)

    def sample(self, uniform_samples: Tensor) -> Noise:
        """Return one sample for each of `uniform_samples`, which is (agents, samples)."""
        offsets = (uniform_samples * NOISE_TABLE_SIZE).long().flatten()
        factors = self._windows.index_select(0, offsets).unflatten(0, uniform_samples.shape)
        return Noise(*factors.mT.contiguous().split_with_sizes(self._sizes, dim=1))


class TauSampler:
    """Stratified taus for each row, chosen from a pool so that only the pool needs embedding.

    The pool has TAUS_PER_STRATUM uniform samples in each of `num_quantiles` strata, and a row takes
    one per stratum. The rows of a batch are in random order, so their choices can be fixed.
    """

    def __init__(self, config: AgentConfig, device: torch.device) -> None:
        is_iqn = config.distribution_type == DistributionType.IQN
        self._stratum_count = config.num_quantiles if is_iqn else 1
        self.pool_size = TAUS_PER_STRATUM * self._stratum_count
        self._strata = torch.arange(self.pool_size, device=device) % self._stratum_count
        shape = (self._stratum_count, config.batch_size)
        choices = np.random.default_rng(0).integers(TAUS_PER_STRATUM, size=shape)
        is_chosen = choices == np.arange(TAUS_PER_STRATUM)[:, None, None]
        self._choice_masks = torch.tensor(is_chosen, dtype=torch.float32, device=device)

    def sample_pools(self, uniform_samples: Tensor) -> Tensor:
        """Convert `uniform_samples`, whose last axis has `pool_size` entries, to pools of taus."""
        return (self._strata + uniform_samples) / self._stratum_count

    def sample_shared(self, uniform_samples: Tensor) -> Tensor:
        """Return one tau per stratum, for all rows. The argument is that of `sample_pools`."""
        return self.sample_pools(uniform_samples)[..., : self._stratum_count]

    def select_rows(self, pool_values: Tensor) -> Tensor:
        """Reduce (agents, pool_size, rows or 1) to each row's taus, (agents, quantiles, rows)."""
        candidates = torch.unflatten(pool_values, 1, (TAUS_PER_STRATUM, self._stratum_count))
        return (candidates * self._choice_masks).sum(dim=1)
