"""`losses.compute_quantile_loss` and its analytic gradient, in one pass on the CPU.

This is the only gradient that autograd does not derive. Autograd makes several passes over a
quantiles x quantiles x rows tensor, which a GPU absorbs and a CPU does not; docs/benchmarks.md has
the ratio.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.compiled import compile_kernel

Float32Array = NDArray[np.float32]


@compile_kernel()
def _compute_losses_and_gradients(
    predicted: Float32Array, targets: Float32Array, taus: Float32Array, kappas: Float32Array
) -> tuple[Float32Array, Float32Array]:
    agent_count, quantile_count, row_count = predicted.shape
    losses = np.zeros((agent_count, row_count), np.float32)
    gradients = np.zeros_like(predicted)
    half = np.float32(0.5)
    for agent in range(agent_count):
        kappa = kappas[agent, 0, 0]
        scale = np.float32(1 / (kappa * targets.shape[1]))
        for quantile in range(quantile_count):
            for target in range(targets.shape[1]):
                for row in range(row_count):
                    error = targets[agent, target, row] - predicted[agent, quantile, row]
                    clamped = min(max(error, -kappa), kappa)
                    # |tau - 1{u < 0}| clamped = clamped / 2 + (tau - 1 / 2) |clamped|
                    tau_offset = taus[agent, quantile, row] - half
                    weighted = scale * (half * clamped + tau_offset * abs(clamped))
                    gradients[agent, quantile, row] -= weighted
                    losses[agent, row] += weighted * (error - half * clamped)
    return losses, gradients


class FusedQuantileLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        """Take the arguments of `compute_quantile_loss`."""
        arrays = [tensor.detach().contiguous().numpy() for tensor in tensors]
        losses, gradients = _compute_losses_and_gradients(*arrays)
        ctx.gradients = torch.from_numpy(gradients)
        return torch.from_numpy(losses)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor, None, None, None]:
        return ctx.gradients * grad_outputs[0][:, None], None, None, None
