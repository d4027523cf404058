"""Print the rates of the baseline libraries as JSON. Arguments: hidden_dim, batch_size."""

import json
import sys

import d3rlpy
import gymnasium
import numpy as np
import torch
from sb3_contrib import QRDQN

from benchmarks.timing import (
    ACTION_COUNT,
    EMBEDDING_DIM,
    QUANTILE_COUNT,
    STATE_DIM,
    TRANSITION_COUNT,
    measure_call_rate,
)


def measure_cql_update_rate(hidden_dim: int, batch_size: int) -> float:
    rng = np.random.default_rng(0)
    dataset = d3rlpy.dataset.MDPDataset(
        rng.standard_normal((TRANSITION_COUNT, STATE_DIM), dtype=np.float32),
        rng.integers(ACTION_COUNT, size=TRANSITION_COUNT),
        rng.standard_normal(TRANSITION_COUNT, dtype=np.float32),
        np.arange(TRANSITION_COUNT) % 1000 == 999,
    )
    agent = d3rlpy.algos.DiscreteCQLConfig(
        batch_size=batch_size,
        encoder_factory=d3rlpy.models.VectorEncoderFactory([hidden_dim, hidden_dim]),
        q_func_factory=d3rlpy.models.IQNQFunctionFactory(
            n_quantiles=QUANTILE_COUNT, n_greedy_quantiles=QUANTILE_COUNT, embed_size=EMBEDDING_DIM
        ),
    ).create(device="cpu:0")
    agent.build_with_dataset(dataset)
    return measure_call_rate(lambda: agent.update(dataset.sample_transition_batch(batch_size)))


class NoiseEnvironment(gymnasium.Env):  # type: ignore[misc]
    observation_space = gymnasium.spaces.Box(-1, 1, (STATE_DIM,))
    action_space = gymnasium.spaces.Discrete(ACTION_COUNT)

    def reset(self, **_: object) -> object:
        return self.observation_space.sample(), {}

    def step(self, _: int) -> object:
        return self.observation_space.sample(), np.random.normal(), False, False, {}


def measure_qrdqn_rates(hidden_dim: int, batch_size: int) -> dict[str, float]:
    """Return updates and `predict` calls per second. The `predict` loop simulates nothing."""
    policy_kwargs = {"net_arch": [hidden_dim, hidden_dim], "n_quantiles": QUANTILE_COUNT}
    agent = QRDQN(
        "MlpPolicy",
        NoiseEnvironment(),
        buffer_size=TRANSITION_COUNT,
        learning_starts=TRANSITION_COUNT,
        policy_kwargs=policy_kwargs,
    )
    agent.learn(2000)
    state = NoiseEnvironment.observation_space.sample()
    return {
        "qrdqn": 5
        * measure_call_rate(lambda: agent.train(gradient_steps=5, batch_size=batch_size)),
        "predict": measure_call_rate(lambda: agent.predict(state, deterministic=True)),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    sizes = [int(argument) for argument in sys.argv[1:]]
    print(json.dumps({"d3rlpy": measure_cql_update_rate(*sizes), **measure_qrdqn_rates(*sizes)}))
