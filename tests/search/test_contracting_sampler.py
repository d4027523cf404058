from types import SimpleNamespace

import optuna
import pytest
from optuna.distributions import FloatDistribution

from engine.search.contracting_sampler import ContractingTPESampler

DISTRIBUTIONS = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}


def sample_x(best_x, target_trial_count):
    """Return the x sampled after 20 fixed trials, if the best feasible one is at `best_x`."""
    best_params = {"x": best_x, "y": 0.5}
    trial = SimpleNamespace(
        feasible=True, counts_toward_total=True, objective=1, params=best_params
    )
    study = optuna.create_study(sampler=ContractingTPESampler(0, [trial] * 20, target_trial_count))
    for index in range(20):
        params = dict.fromkeys(DISTRIBUTIONS, index / 20)
        study.add_trial(
            optuna.create_trial(params=params, distributions=DISTRIBUTIONS, value=index)
        )
    return study.ask(DISTRIBUTIONS).params["x"]


@pytest.mark.parametrize(("target_trial_count", "expected_weight"), [(24, 0.75), (21, 0.8)])
def test_sampler_weights_best_trial_by_progress(target_trial_count, expected_weight):
    weight = sample_x(1, target_trial_count) - sample_x(0, target_trial_count)
    assert weight == pytest.approx(expected_weight)
