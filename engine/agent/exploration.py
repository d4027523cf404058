"""The actions of online rollouts: greedy under noisy weights and a fading intrinsic reward."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.agent.cuda_graphs import GraphExecutor
from engine.agent.curiosity import (
    LEARNING_RATE,
    Curiosity,
    compute_intrinsic_rewards,
    compute_predictor_loss,
)
from engine.agent.learner import Learner
from engine.agent.optimiser import AdamW, compute_step_coefficients, flatten_parameters
from engine.array_types import IntArray


class Explorer:
    """Selects actions for every agent of `learner`, with independent noise for each rollout."""

    def __init__(self, learner: Learner) -> None:
        self.step_count = 0
        self.curiosity = Curiosity(learner.online.dimensions, learner.rngs).to(learner.device)
        self._learner = learner
        self._target_weights = flatten_parameters(self.curiosity.target)
        self._optimiser = AdamW(self.curiosity.predictor)
        self._executor: GraphExecutor[Tensor] = GraphExecutor(learner.device)

    def select_actions(self, rows: IntArray, instance_features: NDArray[np.float32]) -> IntArray:
        """Return an action for each state, (agents, rollouts). See `BatchSampler.build_states`."""
        learner = self._learner
        self.step_count += 1
        uniform_samples = np.stack([rng.random(rows.shape[1], np.float32) for rng in learner.rngs])
        inputs: list[NDArray[Any]] = [rows, instance_features, uniform_samples]
        weights = learner.schedules.compute_curiosity_weights(learner.update_count)
        if weights.any():
            learning_rates = np.full((1, len(rows)), LEARNING_RATE)
            coefficients = compute_step_coefficients(
                np.array([self.step_count]), learning_rates, np.zeros(len(rows))
            )
            inputs += [
                weights[:, None, None].astype(np.float32),
                coefficients[0].astype(np.float32),
            ]
        return self._executor.run(self._select_actions, *inputs).cpu().numpy()

    def _select_actions(
        self,
        rows: Tensor,
        instance_features: Tensor,
        uniform_samples: Tensor,
        curiosity_weights: Tensor | None = None,
        step_coefficients: Tensor | None = None,
    ) -> Tensor:
        learner = self._learner
        states = learner.sampler.build_states(rows, instance_features)
        with torch.no_grad():
            returns = learner.online.forward(states, learner.selection_taus)
            q_values = returns.compute_q_values(learner.noise_table.sample(uniform_samples))
        if curiosity_weights is None or step_coefficients is None:
            return q_values.max(dim=1).indices

        errors = self.curiosity.forward(states)
        q_values += curiosity_weights * compute_intrinsic_rewards(errors)
        actions = q_values.max(dim=1).indices
        gradient = self._optimiser.compute_gradient(compute_predictor_loss(errors, actions))
        self._optimiser.step(gradient, step_coefficients)
        return actions

    def get_state_tensors(self) -> dict[str, Tensor]:
        return {
            **self._optimiser.get_state_tensors("curiosity"),
            "curiosity.target": self._target_weights,
        }
