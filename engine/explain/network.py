"""The saved network, evaluated on many states at once by NumPy's matrix products."""

from collections.abc import Sequence

import numpy as np

from engine.agent.policy import Policy, compute_cosines
from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.market.actions import EXPOSURES, ORDER_STYLE_COUNT
from engine.runs.fold_model import FoldModel


def _encode_states(policy: Policy, member: int, states: Float32Matrix) -> Float32Matrix:
    """Return the last hidden layer of one member of the ensemble."""
    hidden = states
    layer_weights = [policy.input_weights[member], *policy.hidden_weights[member]]
    for weights, biases in zip(layer_weights, policy.biases[member], strict=True):
        hidden = hidden @ weights
        hidden += biases.astype(np.float32)
        np.maximum(hidden, 0, out=hidden)
    return hidden


def compute_exposure_values(policy: Policy, states: Float32Matrix) -> FloatArray:
    """Return the values by which `policy` ranks EXPOSURES in each state, up to a constant a row."""
    exposure_count = policy.exposure_count
    values = np.tile(policy.head_bias[:exposure_count], (len(states), 1))
    for member, head_weights in enumerate(policy.head_weights.astype(np.float32)):
        values += _encode_states(policy, member, states) @ head_weights[:, :exposure_count]
    return values


def _build_dueling_rows(actions: IntArray) -> FloatArray:
    """Return, for each action, the weights of the head's outputs in its value."""
    exposure_indices, order_styles = np.divmod(actions, ORDER_STYLE_COUNT)
    exposure_columns = np.eye(len(EXPOSURES)) - 1 / len(EXPOSURES)
    style_columns = np.eye(ORDER_STYLE_COUNT) - 1 / ORDER_STYLE_COUNT
    value_column = np.ones((len(actions), 1))
    return np.hstack(
        [value_column, exposure_columns[exposure_indices], style_columns[order_styles]]
    )


def compute_return_quantiles(
    model: FoldModel, states: Float32Matrix, actions: IntArray, levels: Sequence[float]
) -> FloatArray:
    """Return the quantiles, (states, levels), of each action's return. An ensemble's are means."""
    cosines = compute_cosines(np.array(levels, np.float32), model.settings.embedding_dim)
    dueling_rows = _build_dueling_rows(actions)
    total = np.zeros((len(states), len(levels)))
    for member, weights in enumerate(model.checkpoint.weights):
        embeddings = cosines @ weights["embedding.weight"].T + weights["embedding.bias"]
        action_weights = dueling_rows @ weights["head.weight_mu"]
        hidden = _encode_states(model.policy, member, states)
        total += (hidden * action_weights) @ embeddings.clip(min=0).T
        total += (dueling_rows @ weights["head.bias_mu"])[:, None]
    return total / len(model.checkpoint.weights)
