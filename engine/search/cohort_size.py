"""The number of trials that one worker trains together."""

import math

from engine.setting_enums import Device

MIN_TRIALS_FOR_COHORTS = 16
# The sampler learns only from finished trials, so most of a study must start after some finish.
MAX_RUNNING_TRIAL_FRACTION = 0.25
# A cohort shares one shape, so it is no larger than what gives most of a CPU population's speed.
MAX_CPU_COHORT_AGENTS = 4


def get_max_running_trials(trial_total: int) -> int:
    """Return the number of trials that the cohorts of a study may train at the same time."""
    if trial_total < MIN_TRIALS_FOR_COHORTS:
        return 1
    return int(trial_total * MAX_RUNNING_TRIAL_FRACTION)


def get_max_cohort_agents(device: Device, max_population_size: int) -> int:
    if device == Device.CUDA:
        return max_population_size
    return min(MAX_CPU_COHORT_AGENTS, max_population_size)


def choose_cohort_size(
    max_size: int, trial_total: int, remaining_count: int, worker_count: int, idle_worker_count: int
) -> int:
    """Return the next cohort's number of trials, which leaves trials for every idle worker."""
    running_trials_per_worker = get_max_running_trials(trial_total) // worker_count
    remaining_trials_per_worker = math.ceil(remaining_count / idle_worker_count)
    return max(1, min(max_size, running_trials_per_worker, remaining_trials_per_worker))
