"""The paired test of a trial's validation returns against those of the default trial."""

import math
from statistics import NormalDist

import numpy as np

from engine.array_types import FloatArray

FoldReturns = list[list[float]]  # the daily validation returns of each fold


def compute_p_value(trial_returns: FoldReturns, default_returns: FoldReturns) -> float:
    """Return the one-sided p-value of a higher Sharpe ratio in `trial_returns`.

    It is a paired t-test on the days of all folds. Each fold is scaled to unit variance, so that
    larger positions alone are no improvement.
    """
    differences = _scale_returns(trial_returns) - _scale_returns(default_returns)
    degrees_of_freedom = len(differences) - 1
    if degrees_of_freedom < 1 or np.allclose(differences, differences[0]):
        return 1.0
    t_statistic = differences.mean() / differences.std(ddof=1) * math.sqrt(len(differences))
    # The normal approximation to Student's t of Wallace (1959).
    squared_z = (degrees_of_freedom - 0.5) * math.log1p(t_statistic**2 / degrees_of_freedom)
    return NormalDist().cdf(-math.copysign(math.sqrt(squared_z), t_statistic))


def _scale_returns(fold_returns: FoldReturns) -> FloatArray:
    return np.concatenate([np.divide(returns, np.std(returns) or 1.0) for returns in fold_returns])
