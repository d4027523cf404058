"""TPE whose proposals contract toward the best trial as the study progresses.

With a few dozen trials in 30 dimensions, TPE's kernels span most of each range, so on its own it
samples almost uniformly.
"""

from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial

from engine.schemas.results import Trial

STARTUP_TRIAL_COUNT = 16
CANDIDATE_COUNT = 256
MIN_DISTANCE_FRACTION = 0.2


class ContractingTPESampler(TPESampler):
    def __init__(self, seed: int, trials: list[Trial], target_trial_count: int) -> None:
        super().__init__(
            seed=seed, n_startup_trials=STARTUP_TRIAL_COUNT, n_ei_candidates=CANDIDATE_COUNT
        )
        feasible_trials = [trial for trial in trials if trial.feasible]
        self._best_trial = max(
            feasible_trials, key=lambda trial: trial.objective or 0.0, default=None
        )
        guided_count = sum(trial.counts_toward_total for trial in trials) - STARTUP_TRIAL_COUNT
        progress = max(guided_count, 0) / max(target_trial_count - STARTUP_TRIAL_COUNT, 1)
        self._distance_fraction = max((1 - progress) ** 2, MIN_DISTANCE_FRACTION)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        params = super().sample_relative(study, trial, search_space)
        if self._best_trial is None:
            return params
        for name, proposal in params.items():
            best_value = self._best_trial.params[name]
            value = best_value + self._distance_fraction * (proposal - best_value)
            is_integer = isinstance(search_space[name], IntDistribution)
            params[name] = round(value) if is_integer else value
        return params
