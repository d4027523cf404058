"""Train a baseline learner for a fixed time, and keep its best checkpoint on validation.

Arguments: the learner's name, a directory with environments.npz, the seconds, and the seed.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import d3rlpy
import gymnasium
import numpy as np
import torch
from sb3_contrib import QRDQN

from benchmarks.baseline_environment import (
    CHECKPOINT_COUNT,
    EXPOSURES,
    FLAT,
    GAMMA,
    BaselineEnvironment,
    IntArray,
    follow_action_table,
)

HIDDEN_LAYERS = [64, 64]
BATCH_SIZE = 256
QUANTILE_COUNT = 16
EPISODE_LENGTH = 64


class Learner(NamedTuple):
    train_briefly: Callable[[], object]
    predict_actions: Callable[[Any], Any]


def create_cql_learner(environment: BaselineEnvironment, seed: int) -> Learner:
    """Return d3rlpy's DiscreteCQL with IQN, on an offline dataset of random exposures."""
    d3rlpy.seed(seed)
    rows = np.tile(np.arange(len(environment.returns)), 8)
    actions = np.random.default_rng(seed).integers(len(EXPOSURES), size=len(rows))
    previous_actions = np.r_[FLAT, actions[:-1]]
    dataset = d3rlpy.dataset.MDPDataset(
        environment.build_states(rows, previous_actions),
        actions,
        environment.compute_rewards(rows, previous_actions, actions),
        terminals=np.zeros(len(rows)),
        timeouts=rows == rows.max(),
    )
    agent = d3rlpy.algos.DiscreteCQLConfig(
        batch_size=BATCH_SIZE,
        gamma=GAMMA,
        learning_rate=1e-3,
        target_update_interval=100,
        encoder_factory=d3rlpy.models.VectorEncoderFactory(HIDDEN_LAYERS),
        q_func_factory=d3rlpy.models.IQNQFunctionFactory(
            n_quantiles=QUANTILE_COUNT, n_greedy_quantiles=QUANTILE_COUNT, embed_size=16
        ),
    ).create(device="cpu:0")
    agent.build_with_dataset(dataset)
    return Learner(lambda: agent.update(dataset.sample_transition_batch(BATCH_SIZE)), agent.predict)


class GymAdapter(gymnasium.Env):  # type: ignore[misc]
    def __init__(self, environment: BaselineEnvironment) -> None:
        self._environment = environment
        self.action_space = gymnasium.spaces.Discrete(len(EXPOSURES))
        self.observation_space = gymnasium.spaces.Box(-9, 9, (environment.features.shape[1] + 1,))

    def _get_state(self) -> Any:
        return self._environment.build_states(self._row, self._exposure_index)[0]

    def reset(self, seed: int | None = None, options: None = None) -> Any:
        super().reset(seed=seed)
        start_count = len(self._environment.returns) - EPISODE_LENGTH - 1
        self._row: IntArray = self.np_random.integers(start_count, size=1)
        self._exposure_index: IntArray = np.array([FLAT])
        self._last_row = self._row[0] + EPISODE_LENGTH
        return self._get_state(), {}

    def step(self, action: int) -> Any:
        next_index = np.array([action])
        reward = self._environment.compute_rewards(self._row, self._exposure_index, next_index)[0]
        self._row = self._row + 1
        self._exposure_index = next_index
        return self._get_state(), reward, False, self._row[0] == self._last_row, {}


def create_qrdqn_learner(environment: BaselineEnvironment, seed: int) -> Learner:
    """Return sb3-contrib's QR-DQN, exploring with a constant epsilon of 0.2."""
    agent = QRDQN(
        "MlpPolicy",
        GymAdapter(environment),
        learning_rate=1e-3,
        batch_size=BATCH_SIZE,
        gamma=GAMMA,
        train_freq=16,
        target_update_interval=1600,
        exploration_initial_eps=0.2,
        exploration_final_eps=0.2,
        policy_kwargs={"net_arch": HIDDEN_LAYERS, "n_quantiles": QUANTILE_COUNT},
        seed=seed,
    )
    return Learner(
        lambda: agent.learn(320, reset_num_timesteps=False),
        lambda states: agent.predict(states, deterministic=True)[0],
    )


LEARNER_FACTORIES = {"d3rlpy": create_cql_learner, "QR-DQN": create_qrdqn_learner}


def predict_exposure_indices(learner: Learner, environment: BaselineEnvironment) -> IntArray:
    state_batches = np.array_split(environment.build_all_states(), 200)
    actions = np.concatenate([learner.predict_actions(states) for states in state_batches])
    return follow_action_table(actions)


def load_environment(directory: Path, window_name: str) -> BaselineEnvironment:
    arrays = np.load(directory / "environments.npz")
    field_names = BaselineEnvironment._fields
    return BaselineEnvironment(*(arrays[f"{window_name}_{name}"] for name in field_names))


def main(learner_name: str, directory: Path, seconds: float, seed: int) -> None:
    torch.set_num_threads(1)
    learner = LEARNER_FACTORIES[learner_name](load_environment(directory, "training"), seed)
    validation = load_environment(directory, "validation")
    future = load_environment(directory, "future")

    best_sharpe = -np.inf
    for _ in range(CHECKPOINT_COUNT):
        deadline = time.perf_counter() + seconds / CHECKPOINT_COUNT
        while time.perf_counter() < deadline:
            learner.train_briefly()
        exposures = EXPOSURES[predict_exposure_indices(learner, validation)]
        sharpe = validation.compute_sharpe_ratio(exposures)
        if sharpe > best_sharpe:
            best_sharpe = sharpe
            np.save(directory / "exposure_indices.npy", predict_exposure_indices(learner, future))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]))
