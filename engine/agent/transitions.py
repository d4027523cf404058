"""Transition records, on the host and on the device, and n-step returns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.compiled import compile_kernel

Transitions = NDArray[Any]


def create_transition_dtype(instance_dim: int) -> np.dtype[Any]:
    """Return the record type of a transition. `BatchSampler` reads its fields by position.

    A state is a row of the agent's feature table, which all its rollouts share, followed by
    `instance_dim` features specific to one rollout.
    """
    return np.dtype(
        [
            ("row", "i4"),
            ("next_row", "i4"),
            ("action", "i4"),
            ("reward", "f4"),
            ("discount", "f4"),  # of the next state's value; 0 when the episode ended
            ("instance_features", "f4", (instance_dim,)),
            ("next_instance_features", "f4", (instance_dim,)),
        ]
    )


class NStepWindow(NamedTuple):
    """The transitions that began in the last n steps of parallel rollouts, oldest first."""

    transitions: Transitions  # (n, rollouts)
    is_open: NDArray[np.bool_]  # false once the transition's episode has ended


@compile_kernel(nogil=True)
def advance_n_step_window(
    window: NStepWindow, steps: Transitions, has_ended: NDArray[np.bool_]
) -> Transitions:
    """Extend `window` by the one-step transitions `steps`, and return its oldest transitions."""
    step_count, rollout_count = window.transitions.shape
    for rollout in range(rollout_count):
        step = steps[rollout]
        for age in range(step_count - 1):
            window.transitions[age, rollout] = window.transitions[age + 1, rollout]
            is_open = window.is_open[age + 1, rollout]
            window.is_open[age, rollout] = is_open and not has_ended[rollout]
            if is_open:
                transition = window.transitions[age, rollout]
                transition.reward += transition.discount * step.reward
                transition.discount *= step.discount
                transition.next_row = step.next_row
                for column in range(len(step.next_instance_features)):
                    transition.next_instance_features[column] = step.next_instance_features[column]
        window.transitions[step_count - 1, rollout] = step
        window.is_open[step_count - 1, rollout] = not has_ended[rollout]
    oldest_transitions: Transitions = window.transitions[0].copy()
    return oldest_transitions
