"""AdamW on an (agents, weights) matrix. torch.optim has no learning rate per row of a tensor."""

import numpy as np
import torch
from torch import Tensor, nn

from engine.array_types import FloatArray, IntArray

FIRST_MOMENT_DECAY = 0.9
SECOND_MOMENT_DECAY = 0.999
EPSILON = 1.5e-4  # its square is added under the root, which saves a pass over the weights
# A row is padded to whole SIMD vectors, so that no agent's rounding depends on its row index.
ROW_ALIGNMENT = 64


def flatten_parameters(network: nn.Module) -> Tensor:
    """Return one matrix of all parameters of `network`, which become views into it.

    A single operation can then update, copy or average them all.
    """
    parameters = list(network.parameters())
    weights = torch.cat([parameter.detach().flatten(1) for parameter in parameters], dim=1)
    weights = nn.functional.pad(weights, (0, -weights.shape[1] % ROW_ALIGNMENT))
    start = 0
    for parameter in parameters:
        stop = start + parameter[0].numel()
        parameter.data = weights[:, start:stop].view_as(parameter)
        start = stop
    return weights


def compute_step_coefficients(
    step_numbers: IntArray, learning_rates: FloatArray, weight_decays: FloatArray
) -> FloatArray:
    """Return the `coefficients` of `AdamW.step`, (steps, 3, agents, 1), with bias correction.

    `step_numbers` count from 1, and `learning_rates` is (steps, agents).
    """
    first_corrections = 1 - FIRST_MOMENT_DECAY ** step_numbers[:, None]
    second_corrections = 1 - SECOND_MOMENT_DECAY ** step_numbers[:, None]
    step_sizes = learning_rates * np.sqrt(second_corrections) / first_corrections
    epsilons = np.broadcast_to(EPSILON**2 * second_corrections, step_sizes.shape)
    decay_factors = 1 - learning_rates * weight_decays
    return np.stack([step_sizes, epsilons, decay_factors], axis=1)[..., None]


class AdamW:
    def __init__(self, network: nn.Module) -> None:
        self.weights = flatten_parameters(network)
        self.first_moment = torch.zeros_like(self.weights)
        self.second_moment = torch.zeros_like(self.weights)
        self._parameters = tuple(network.parameters())
        weight_count = sum(parameter[0].numel() for parameter in self._parameters)
        self._padding = torch.zeros_like(self.weights[:, weight_count:])

    def compute_gradient(self, losses: Tensor) -> Tensor:
        """Return the gradient of each agent's loss, in the layout of `weights`."""
        gradients = torch.autograd.grad(losses.sum(), self._parameters)
        return torch.cat([*(gradient.flatten(1) for gradient in gradients), self._padding], dim=1)

    def step(self, gradient: Tensor, coefficients: Tensor) -> None:
        """Update the weights. `gradient` is overwritten, so that nothing is allocated."""
        step_size, epsilon, decay_factor = coefficients.unbind()
        self.first_moment.lerp_(gradient, 1 - FIRST_MOMENT_DECAY)
        self.second_moment.lerp_(gradient.mul_(gradient), 1 - SECOND_MOMENT_DECAY)
        scales = torch.add(self.second_moment, epsilon, out=gradient).rsqrt_()
        self.weights.mul_(decay_factor).addcmul_(
            self.first_moment, scales.mul_(step_size), value=-1
        )

    def get_state_tensors(self, prefix: str) -> dict[str, Tensor]:
        return {
            f"{prefix}.weights": self.weights,
            f"{prefix}.first_moment": self.first_moment,
            f"{prefix}.second_moment": self.second_moment,
        }


def clip_gradient_norm(gradient: Tensor, max_norm: Tensor) -> Tensor:
    """Scale each agent's row of `gradient`, in place, to a norm of at most its `max_norm`."""
    norm = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
    return gradient.mul_((max_norm / norm).clamp_max_(1))
