import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from engine.agent.replay_buffer import PRIORITY_EPSILON, PrioritisedReplay
from engine.agent.transitions import NStepWindow, advance_n_step_window, create_transition_dtype
from engine.market.account import ACCOUNT_FEATURES


def create_replay(capacity, alpha=1.0):
    return PrioritisedReplay(torch.tensor([[alpha]]), capacity, record_width=1)


def add_records(replay, values):
    replay.add(torch.tensor(values, dtype=torch.int32)[None, :, None])


def set_td_errors(replay, indices, td_errors):
    replay.update_priorities(torch.tensor([indices]), torch.tensor([td_errors]) - PRIORITY_EPSILON)


def sample_batch(replay, row_count, beta=1.0):
    uniform_samples = torch.full((1, 1, row_count), 0.5)
    indices, weights = replay.sample(uniform_samples, torch.full((1, 1, 1), beta))
    return indices[0, 0].numpy(), weights[0, 0].numpy()


@pytest.mark.parametrize("beta", [1.0, 0.5])
def test_replay_samples_by_priority_with_inverse_importance_weights(beta):
    replay = create_replay(capacity=5, alpha=0.5)
    add_records(replay, [0, 0, 0])
    set_td_errors(replay, [0, 1, 2], [1.0, 4.0, 25.0])
    indices, weights = sample_batch(replay, 800, beta)
    assert np.bincount(indices).tolist() == [100, 200, 500]
    assert weights == pytest.approx(np.array([1, 1 / 2, 1 / 5])[indices] ** beta, rel=1e-4)


def test_replay_overwrites_oldest_record_at_maximum_priority():
    replay = create_replay(capacity=2)
    add_records(replay, [1, 2])
    set_td_errors(replay, [0, 1], [9.0, 1.0])
    add_records(replay, [3])
    indices, _ = sample_batch(replay, 1000)
    assert replay.records[0, indices, 0].bincount().tolist() == [0, 0, 100, 900]


def test_repeated_index_takes_largest_priority():
    replay = create_replay(capacity=2)
    add_records(replay, [1, 2])
    set_td_errors(replay, [0, 0, 0, 1], [1.0, 3.0, 2.0, 1.0])
    indices, _ = sample_batch(replay, 100)
    assert np.bincount(indices).tolist() == [75, 25]


@given(capacity=st.integers(1, 9), rollout_count=st.integers(1, 30), step_count=st.integers(1, 6))
def test_replay_wraps_around_and_samples_only_newest_records(capacity, rollout_count, step_count):
    replay = create_replay(capacity)
    values = 1 + np.arange(step_count * rollout_count)
    for step_values in values.reshape(step_count, rollout_count):
        add_records(replay, step_values)
    indices, _ = sample_batch(replay, 100)
    sampled_values = set(replay.records[0, indices, 0].tolist())
    assert len(sampled_values) == min(capacity, len(values))
    # The records of one step have the same age, so a small buffer may keep any of them.
    assert sampled_values <= set(values[-max(capacity, rollout_count) :])


def test_n_step_transitions_are_truncated_at_episode_end():
    steps = np.zeros((3, 3), create_transition_dtype(len(ACCOUNT_FEATURES)))  # (steps, rollouts)
    steps["reward"] = [[1], [2], [4]]
    steps["discount"] = 0.5
    steps["next_row"] = [[1], [2], [3]]
    steps["next_instance_features"] = steps["next_row"][..., None]
    steps["discount"][0, 2] = 0  # the third account is halted at the first step
    episode_ends = np.array([[False, False, True], [False, True, False], [False, False, False]])
    window = NStepWindow(np.zeros_like(steps), np.zeros(steps.shape, bool))
    for step, has_ended in zip(steps, episode_ends, strict=True):
        transitions = advance_n_step_window(window, step, has_ended)
    assert transitions["reward"].tolist() == [1 + 0.5 * 2 + 0.25 * 4, 1 + 0.5 * 2, 1]
    assert transitions["discount"].tolist() == [0.125, 0.25, 0]
    assert transitions["next_row"].tolist() == [3, 2, 1]
    assert transitions["next_instance_features"][:, -1].tolist() == [3, 2, 1]
