"""Linear layers with a leading agent axis. Inputs and outputs are (agents, features, rows)."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

# Otherwise MKL rounds a narrow product according to its address, and so to the agent's index. It
# reads this variable at its first call.
os.environ.setdefault("MKL_CBWR", "AUTO,STRICT")

Generators = Sequence[np.random.Generator]  # one per agent


def _create_uniform_parameter(rngs: Generators, bound: float, *shape: int) -> nn.Parameter:
    values = np.stack([rng.uniform(-bound, bound, shape) for rng in rngs])
    return nn.Parameter(torch.tensor(values, dtype=torch.float32))


class Linear(nn.Module):
    """One `torch.nn.Linear` per agent, each initialised from that agent's generator."""

    def __init__(self, input_dim: int, output_dim: int, rngs: Generators) -> None:
        super().__init__()
        bound = input_dim**-0.5
        self.weight = _create_uniform_parameter(rngs, bound, output_dim, input_dim)
        self.bias = _create_uniform_parameter(rngs, bound, output_dim, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight, inputs)


class Noise(NamedTuple):
    """Factors f(e) = sign(e) sqrt(|e|) of normal samples e, with one column per sample."""

    inputs: Tensor  # (agents, input_dim, samples)
    outputs: Tensor  # (agents, output_dim, samples)


class NoisyLinear(nn.Module):
    """weight = mu + sigma * outer(f(e_out), f(e_in)) (Fortunato et al., 2018)."""

    def __init__(
        self, input_dim: int, output_dim: int, sigmas: Sequence[float], rngs: Generators
    ) -> None:
        super().__init__()
        bound = input_dim**-0.5
        initial_sigma = bound * torch.tensor(sigmas, dtype=torch.float32)[:, None, None]
        self.weight_mu = _create_uniform_parameter(rngs, bound, output_dim, input_dim)
        self.bias_mu = nn.Parameter(torch.zeros(len(rngs), output_dim, 1))
        self.weight_sigma = nn.Parameter(initial_sigma.repeat(1, output_dim, input_dim))
        self.bias_sigma = nn.Parameter(initial_sigma.repeat(1, output_dim, 1))

    def compute_weights(self, noise: Noise | None) -> tuple[Tensor, Tensor]:
        """Return the weight and bias under one sample of `noise`, or their means."""
        if noise is None:
            return self.weight_mu, self.bias_mu
        weight_noise = noise.outputs * noise.inputs.mT
        weight = torch.addcmul(self.weight_mu, self.weight_sigma, weight_noise)
        bias = torch.addcmul(self.bias_mu, self.bias_sigma, noise.outputs)
        return weight, bias

    def forward(self, inputs: Tensor, input_scales: Tensor, noise: Noise | None = None) -> Tensor:
        """Apply the layer to inputs * input_scales, with one sample of `noise` for each row.

        `input_scales` is (agents, 1, input_dim). Scaling the weights costs less than the inputs.
        """
        outputs = torch.baddbmm(self.bias_mu, self.weight_mu * input_scales, inputs)
        if noise is None:
            return outputs
        weight_sigma = self.weight_sigma * input_scales
        deviations = torch.baddbmm(self.bias_sigma, weight_sigma, inputs * noise.inputs)
        return outputs + deviations * noise.outputs
