"""One agent's online rollouts in its training window."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.agent.transitions import NStepWindow, Transitions, advance_n_step_window
from engine.array_types import ArrayDict, Float32Matrix, IntArray
from engine.compiled import compile_kernel
from engine.market.account import ACCOUNT_FEATURES, Accounts
from engine.market.actions import ACTION_COUNT
from engine.settings import Settings
from engine.training.training_window import TrainingArrays
from engine.training.transition_recording import TRANSITION_DTYPE, record_transition, reset_account


class RolloutState(NamedTuple):
    """Each array has one element per rollout."""

    accounts: Accounts
    account_features: Float32Matrix
    rows: IntArray
    remaining_steps: IntArray


class RolloutCollector:
    """Accounts that the agent steps in parallel, each restarting at a random row."""

    def __init__(
        self, arrays: TrainingArrays, settings: Settings, gamma: float, rng: np.random.Generator
    ) -> None:
        self._arrays = arrays
        self._settings = settings
        self._gamma = gamma
        self._rng = rng
        rollout_count = settings.parallel_rollouts
        self.state = RolloutState(
            arrays.empty_account.repeat(rollout_count),
            np.empty((rollout_count, len(ACCOUNT_FEATURES)), np.float32),
            np.empty(rollout_count, np.int64),
            np.empty(rollout_count, np.int64),
        )
        self._restart_rollouts(np.arange(rollout_count))
        self.state.remaining_steps[:] = (
            rng.integers(settings.rollout_length, size=rollout_count) + 1
        )
        self._n_step_window: NStepWindow | None = None
        self.action_counts = np.zeros(ACTION_COUNT, np.int64)

    def _restart_rollouts(self, indices: IntArray) -> None:
        start_rows = self._arrays.start_rows
        self.state.rows[indices] = start_rows[
            self._rng.integers(len(start_rows), size=len(indices))
        ]
        self.state.remaining_steps[indices] = self._settings.rollout_length
        _reset_accounts(self._arrays, self.state, indices)

    def step(self, actions: IntArray) -> Transitions:
        """Advance every rollout by one decision, and return the n-step transitions that it ends.

        Until there have been n steps, those are the transitions from the first step so far.
        """
        steps = np.empty(len(actions), TRANSITION_DTYPE)
        has_ended = _step_rollouts(self._arrays, self.state, actions, float(self._gamma), steps)
        self._restart_rollouts(np.flatnonzero(has_ended))
        self.action_counts += np.bincount(actions, minlength=ACTION_COUNT)
        if self._n_step_window is None:
            repeats = (self._settings.n_step, 1)
            self._n_step_window = NStepWindow(np.tile(steps, repeats), np.tile(~has_ended, repeats))
            return steps
        return advance_n_step_window(self._n_step_window, steps, has_ended)

    def get_mean_return_and_drawdown(self) -> tuple[float, float]:
        equity = self.state.accounts["equity"]
        peak_equity = self.state.accounts["peak_equity"]
        mean_return = float((equity / self.state.accounts["transfers"]).mean() - 1)
        mean_drawdown = float(1 - (equity / peak_equity).mean())
        return mean_return, mean_drawdown

    def export_state(self) -> ArrayDict:
        """Return the state as arrays of bytes. Call it after the first step."""
        assert self._n_step_window is not None
        arrays = self.state._asdict() | self._n_step_window._asdict()
        return {name: array.view(np.uint8) for name, array in arrays.items()}

    def restore_state(self, arrays: ArrayDict) -> None:
        for name, array in self.state._asdict().items():
            array.view(np.uint8)[:] = arrays[name]
        self._n_step_window = NStepWindow(
            arrays["transitions"].copy().view(TRANSITION_DTYPE), arrays["is_open"].astype(bool)
        )


@compile_kernel(nogil=True)
def _reset_accounts(arrays: TrainingArrays, state: RolloutState, indices: IntArray) -> None:
    for index in indices:
        reset_account(
            arrays, state.accounts, index, state.account_features[index], state.rows[index]
        )


@compile_kernel(nogil=True)
def _step_rollouts(
    arrays: TrainingArrays, state: RolloutState, actions: IntArray, gamma: float, steps: Transitions
) -> NDArray[np.bool_]:
    """Fill `steps`, and return which rollouts have ended."""
    has_ended = np.zeros(len(actions), np.bool_)
    for rollout in range(len(actions)):
        account = state.accounts[rollout]
        features = state.account_features[rollout]
        row = state.rows[rollout]
        record_transition(arrays, account, features, row, actions[rollout], gamma, steps[rollout])
        state.rows[rollout] += 1
        state.remaining_steps[rollout] -= 1
        has_ended[rollout] = (
            account.halted or state.remaining_steps[rollout] == 0 or arrays.is_last_row[row + 1]
        )
    return has_ended
