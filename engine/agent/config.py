"""The dimensions and hyperparameters that the agent reads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.setting_enums import Device, DistributionType

MAX_OFFLINE_TRANSITIONS = 250_000
MAX_BLOCK_LENGTH = 32  # in updates
MAX_BLOCK_ACTIVATIONS = 2**19  # per agent and layer


@dataclass(frozen=True)
class NetworkDimensions:
    """The state size and the action grid.

    An action is `exposure_index * order_style_count + order_style`.
    """

    state_dim: int
    exposure_count: int
    order_style_count: int

    def __post_init__(self) -> None:
        for name, size in vars(self).items():
            if size < 1:
                raise InputError(f"{name} must be above 0, but is {size}.")

    @property
    def action_count(self) -> int:
        return self.exposure_count * self.order_style_count


@dataclass(frozen=True)
class AgentConfig:
    """Each field has the name and meaning of a setting; docs/settings.md describes them."""

    seed: int
    device: Device

    # Network
    hidden_dim: int
    hidden_layers: int
    distribution_type: DistributionType
    num_quantiles: int
    embedding_dim: int
    noisy_sigma: float

    # Loss
    huber_kappa: float
    use_cql: bool
    cql_alpha: float

    # Optimisation
    epochs: int
    updates_per_epoch: int
    learning_rate: float
    learning_rate_floor: float
    max_grad_norm: float
    weight_decay: float
    average_updates: int
    target_update_interval: int

    # Batch sampling
    batch_size: int
    logged_share: float
    replay_capacity: int
    per_alpha: float
    per_beta: float

    # Action selection
    curiosity_weight: float
    curiosity_fade: float
    use_cvar_action_selection: bool
    cvar_alpha: float
    eval_softmax_temp: float

    @property
    def offline_count(self) -> int:
        """The rows of a batch that come from the offline dataset."""
        return min(max(round(self.batch_size * self.logged_share), 1), self.batch_size - 1)

    @property
    def replay_count(self) -> int:
        return self.batch_size - self.offline_count

    @property
    def offline_capacity(self) -> int:
        """The size of an epoch's offline dataset."""
        return min(self.updates_per_epoch * self.offline_count, MAX_OFFLINE_TRANSITIONS)

    @property
    def batch_activation_count(self) -> int:
        """The size of one hidden layer's output for one batch."""
        return self.batch_size * self.hidden_dim

    @property
    def max_block_length(self) -> int:
        """The most updates whose batches and TD targets are computed together."""
        max_length = MAX_BLOCK_ACTIVATIONS // self.batch_activation_count
        return min(max(max_length, 1), MAX_BLOCK_LENGTH)

    @property
    def risk_level(self) -> float:
        """The lower-tail fraction of returns whose mean ranks the actions; 1 without CVaR."""
        return self.cvar_alpha if self.use_cvar_action_selection else 1.0

    def compute_tau_midpoints(self, alpha: float) -> NDArray[np.float32]:
        """Return tau_i = alpha (i + 0.5) / num_quantiles, over which the mean is CVaR at alpha."""
        midpoints = np.arange(self.num_quantiles, dtype=np.float32) + np.float32(0.5)
        return (np.float32(alpha) * midpoints / np.float32(self.num_quantiles)).astype(np.float32)
