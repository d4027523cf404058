"""The task of the baseline learners: five exposures, market orders and Foxhunt's features.

The module imports only NumPy, because the baselines' Python environment runs it too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]

EXPOSURES = np.linspace(-1, 1, 5)
FLAT = 2
GAMMA = 0.85
CHECKPOINT_COUNT = 8


class BaselineEnvironment(NamedTuple):
    """One row per decision. `returns` and `costs` are in volatilities of a full position."""

    features: FloatArray
    returns: FloatArray
    costs: FloatArray

    def build_states(self, rows: IntArray, exposure_indices: IntArray) -> NDArray[np.float32]:
        states = np.column_stack([self.features[rows], EXPOSURES[exposure_indices]])
        return states.astype(np.float32)

    def compute_rewards(
        self, rows: IntArray, previous_indices: IntArray, next_indices: IntArray
    ) -> FloatArray:
        turnover = np.abs(EXPOSURES[next_indices] - EXPOSURES[previous_indices])
        gross_returns = EXPOSURES[next_indices] * self.returns[rows]
        return np.asarray(gross_returns - turnover * self.costs[rows])

    def build_all_states(self) -> NDArray[np.float32]:
        """Return the state of every row under each current exposure."""
        state_count = len(self.returns) * len(EXPOSURES)
        rows, exposure_indices = np.divmod(np.arange(state_count), len(EXPOSURES))
        return self.build_states(rows, exposure_indices)

    def compute_sharpe_ratio(self, exposures: FloatArray) -> float:
        rewards = exposures * self.returns - np.abs(np.diff(exposures, prepend=0)) * self.costs
        return float(rewards.mean() / (rewards.std() or 1))


def follow_action_table(actions: IntArray) -> IntArray:
    """Return the exposure index after each row, given an action for each of `build_all_states`."""
    exposure_indices = [FLAT]
    for row_actions in actions.reshape(-1, len(EXPOSURES)).tolist():
        exposure_indices.append(row_actions[exposure_indices[-1]])
    return np.array(exposure_indices[1:])
