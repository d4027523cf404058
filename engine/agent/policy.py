"""The inference policy: frozen weights, evaluated one state at a time in compiled code.

This module does not import torch, so that evaluating a saved run starts quickly.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.agent.config import AgentConfig, NetworkDimensions
from engine.agent.softmax_sampling import sample_softmax
from engine.array_types import ArrayDict, Float32Matrix, FloatArray, IntArray
from engine.compiled import compile_kernel
from engine.errors import InputError
from engine.setting_enums import DistributionType


class Policy(NamedTuple):
    """An ensemble's mean weights at fixed taus. Each array's first axis is the ensemble member.

    A matrix is (inputs, outputs). The head gives the advantage of each exposure and then of each
    order style; the state value is left out, because it changes no choice. Sums are in double
    precision, so that rounding on another processor does not tip a near tie.
    """

    input_weights: NDArray[np.float32]
    hidden_weights: NDArray[np.float32]  # (members, hidden_layers - 1, hidden, hidden)
    biases: FloatArray  # (members, hidden_layers, hidden)
    head_weights: FloatArray  # divided by the number of members
    head_bias: FloatArray  # the members' mean
    exposure_count: int
    temperature: float
    seed: int


class Workspace(NamedTuple):
    """Preallocated buffers for `compute_advantages`."""

    activations: FloatArray  # (2, max(state_dim, hidden))
    active_indices: IntArray
    advantages: FloatArray


def build_policy(
    member_weights: Sequence[ArrayDict], dimensions: NetworkDimensions, config: AgentConfig
) -> Policy:
    """Freeze the networks whose checkpoint weights are `member_weights`."""
    hidden_dim = config.hidden_dim
    output_count = 1 + dimensions.exposure_count + dimensions.order_style_count

    def stack_weights(name: str, *shape: int) -> Any:
        for weights in member_weights:
            actual_shape = weights[name].shape if name in weights else None
            if actual_shape != shape:
                raise InputError(
                    f"The checkpoint does not fit the run's settings: {name} has shape "
                    f"{actual_shape}, expected {shape}."
                )
        return np.stack([weights[name] for weights in member_weights])

    input_weights = stack_weights("layers.0.weight", hidden_dim, dimensions.state_dim)
    shape = (len(member_weights), config.hidden_layers - 1, hidden_dim, hidden_dim)
    hidden_weights = np.empty(shape, np.float32)
    for depth in range(1, config.hidden_layers):
        layer_weights = stack_weights(f"layers.{depth}.weight", hidden_dim, hidden_dim)
        hidden_weights[:, depth - 1] = layer_weights.mT
    biases = [stack_weights(f"layers.{depth}.bias", hidden_dim) for depth in range(shape[1] + 1)]

    # The head is linear, so the mean over taus is the head applied to the mean embedding.
    head_weights = stack_weights("head.weight_mu", output_count, hidden_dim).astype(np.float64)
    if config.distribution_type == DistributionType.IQN:
        embedding_weights = stack_weights("embedding.weight", hidden_dim, config.embedding_dim)
        embedding_biases = stack_weights("embedding.bias", hidden_dim)
        taus = config.compute_tau_midpoints(config.risk_level)
        cosines = compute_cosines(taus, config.embedding_dim)
        embeddings = cosines @ embedding_weights.mT + embedding_biases[:, None]
        head_weights *= embeddings.clip(min=0).mean(axis=1, keepdims=True)
    head_biases = stack_weights("head.bias_mu", output_count).astype(np.float64)
    return Policy(
        input_weights=np.ascontiguousarray(input_weights.mT),
        hidden_weights=hidden_weights,
        biases=np.stack(biases, axis=1).astype(np.float64),
        head_weights=np.ascontiguousarray(head_weights[:, 1:].mT / len(member_weights)),
        head_bias=head_biases[:, 1:].mean(axis=0),
        exposure_count=dimensions.exposure_count,
        temperature=float(config.eval_softmax_temp),
        seed=config.seed,
    )


def compute_cosines(taus: NDArray[np.float32], embedding_dim: int) -> FloatArray:
    """Return cos(pi i tau), (taus, embedding_dim), with both factors rounded as in torch."""
    frequencies = np.float32(np.pi) * np.arange(embedding_dim, dtype=np.float32)
    return np.cos(np.outer(taus.astype(np.float64), frequencies.astype(np.float64)))


@compile_kernel()
def create_workspace(policy: Policy) -> Workspace:
    width = max(policy.input_weights.shape[1:])
    return Workspace(
        np.empty((2, width)), np.empty(width + 3, np.int64), np.empty_like(policy.head_bias)
    )


@compile_kernel(fastmath={"contract"})
def _add_product(inputs: Any, weights: Any, outputs: FloatArray, active_indices: IntArray) -> None:
    """Add inputs @ weights to `outputs`, skipping the inputs that are 0."""
    input_count, output_count = weights.shape
    active_count = 0
    for index in range(input_count):
        active_indices[active_count] = index
        active_count += inputs[index] != 0
    # Four rows at a time, so that each output is loaded and stored a quarter as often.
    unrolled_count = active_count - active_count % 4
    for position in range(0, unrolled_count, 4):
        row0 = active_indices[position]
        row1 = active_indices[position + 1]
        row2 = active_indices[position + 2]
        row3 = active_indices[position + 3]
        input0 = np.float64(inputs[row0])
        input1 = np.float64(inputs[row1])
        input2 = np.float64(inputs[row2])
        input3 = np.float64(inputs[row3])
        for column in range(output_count):
            outputs[column] = (
                outputs[column]
                + input0 * weights[row0, column]
                + input1 * weights[row1, column]
                + input2 * weights[row2, column]
                + input3 * weights[row3, column]
            )
    for position in range(unrolled_count, active_count):
        row = active_indices[position]
        value = np.float64(inputs[row])
        for column in range(output_count):
            outputs[column] += value * weights[row, column]


@compile_kernel()
def compute_advantages(policy: Policy, state: Float32Matrix, workspace: Workspace) -> FloatArray:
    """Return the ensemble's mean advantages in `state`, in a buffer of `workspace`."""
    member_count, layer_count, hidden_dim = policy.biases.shape
    advantages = workspace.advantages
    active_indices = workspace.active_indices
    for index in range(len(advantages)):
        advantages[index] = policy.head_bias[index]
    for member in range(member_count):
        inputs = workspace.activations[0]
        outputs = workspace.activations[1]
        for index in range(len(state)):
            inputs[index] = state[index]
        for depth in range(layer_count):
            for unit in range(hidden_dim):
                outputs[unit] = policy.biases[member, depth, unit]
            if depth == 0:
                _add_product(inputs, policy.input_weights[member], outputs, active_indices)
            else:
                weights = policy.hidden_weights[member, depth - 1]
                _add_product(inputs, weights, outputs, active_indices)
            for unit in range(hidden_dim):
                inputs[unit] = max(outputs[unit], 0.0)
        _add_product(inputs, policy.head_weights[member], advantages, active_indices)
    return advantages


@compile_kernel()
def select_action(
    policy: Policy, state: Float32Matrix, uniform_samples: FloatArray, workspace: Workspace
) -> int:
    """Sample an exposure and then an order style, each from a softmax with its own sample."""
    advantages = compute_advantages(policy, state, workspace)
    exposure_values = advantages[: policy.exposure_count]
    style_values = advantages[policy.exposure_count :]
    exposure_index = sample_softmax(exposure_values, policy.temperature, uniform_samples[0])
    order_style = sample_softmax(style_values, policy.temperature, uniform_samples[1])
    return exposure_index * len(style_values) + order_style
