"""Intrinsic reward by random network distillation (RND; Burda et al., 2019)."""

import torch
from torch import Tensor, nn

from engine.agent.config import NetworkDimensions
from engine.agent.layers import Generators, Linear

HIDDEN_DIM = 32
LEARNING_RATE = 3e-3


def _create_rnd_network(dimensions: NetworkDimensions, rngs: Generators) -> nn.Module:
    return nn.Sequential(
        Linear(dimensions.state_dim, HIDDEN_DIM, rngs),
        nn.Tanh(),
        Linear(HIDDEN_DIM, dimensions.action_count, rngs),
    )


class Curiosity(nn.Module):
    """A predictor that learns to match a fixed random target network.

    The prediction error is largest for state-action pairs that are rarely visited.
    """

    def __init__(self, dimensions: NetworkDimensions, rngs: Generators) -> None:
        super().__init__()
        self.target = _create_rnd_network(dimensions, rngs).requires_grad_(False)
        self.predictor = _create_rnd_network(dimensions, rngs)

    def forward(self, states: Tensor) -> Tensor:
        """Return the prediction errors, (agents, actions, rows)."""
        errors: Tensor = self.predictor(states.mT) - self.target(states.mT)
        return errors


def compute_intrinsic_rewards(errors: Tensor) -> Tensor:
    """Return the squared `errors`, normalised to a mean of 1 for each agent."""
    squared_errors = errors.detach().square()
    return squared_errors / squared_errors.mean(dim=(1, 2), keepdim=True).clamp_min(1e-12)


def compute_predictor_loss(errors: Tensor, actions: Tensor) -> Tensor:
    """Return each agent's mean squared error over the `actions` that it took."""
    return torch.gather(errors, 1, actions[:, None]).square().mean(dim=(1, 2))
