"""The hyperparameters that change with the update count, for every agent of a population."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.agent.config import AgentConfig
from engine.agent.optimiser import compute_step_coefficients
from engine.array_types import FloatArray


class BlockSchedule(NamedTuple):
    """The values for a block of consecutive updates."""

    step_coefficients: NDArray[np.float32]  # of AdamW, (updates, 3, agents, 1)
    averaging_rates: NDArray[np.float32]  # (agents, 1): the weight of the block's last weights
    per_betas: NDArray[np.float32]  # (agents, 1, 1)
    is_target_due: NDArray[np.bool_]  # (agents, 1): whether the block ends with a target update


def collect_values(configs: Sequence[AgentConfig], name: str) -> FloatArray:
    return np.array([getattr(config, name) for config in configs], np.float64)


class Schedules:
    def __init__(self, configs: Sequence[AgentConfig]) -> None:
        epochs = collect_values(configs, "epochs")
        self._planned_update_counts = epochs * collect_values(configs, "updates_per_epoch")
        self._learning_rates = collect_values(configs, "learning_rate")
        self._learning_rate_floors = collect_values(configs, "learning_rate_floor")
        self._weight_decays = collect_values(configs, "weight_decay")
        self._averaging_spans = collect_values(configs, "average_updates")
        self._initial_betas = collect_values(configs, "per_beta")
        self._target_intervals = collect_values(configs, "target_update_interval")
        self._curiosity_weights = collect_values(configs, "curiosity_weight")
        self._curiosity_fades = collect_values(configs, "curiosity_fade")

    def compute_curiosity_weights(self, update_count: int) -> FloatArray:
        """Return the intrinsic reward's weights, which decay linearly to 0 at `curiosity_fade`."""
        progress = update_count / self._planned_update_counts
        weights: FloatArray = self._curiosity_weights * (1 - progress / self._curiosity_fades)
        return weights.clip(min=0)

    def compute_block(self, update_count: int, block_length: int) -> BlockSchedule:
        """Return the schedule of the `block_length` updates after the first `update_count`."""
        step_numbers = update_count + 1 + np.arange(block_length)
        progress = np.minimum((step_numbers[:, None] - 1) / self._planned_update_counts, 1)
        learning_rates = self._learning_rates * (1 - (1 - self._learning_rate_floors) * progress)
        coefficients = compute_step_coefficients(step_numbers, learning_rates, self._weight_decays)
        # The span starts short, so that the initial weights decay quickly out of the average.
        averaging_spans = np.minimum(self._averaging_spans, 1 + step_numbers[:, None] / 3)
        averaging_rates = 1 - np.prod(1 - 1 / averaging_spans, axis=0)
        betas = self._initial_betas + (1 - self._initial_betas) * progress[0]
        is_target_due = (
            update_count % self._target_intervals + block_length >= self._target_intervals
        )
        return BlockSchedule(
            step_coefficients=coefficients.astype(np.float32),
            averaging_rates=averaging_rates[:, None].astype(np.float32),
            per_betas=betas[:, None, None].astype(np.float32),
            is_target_due=is_target_due[:, None],
        )
