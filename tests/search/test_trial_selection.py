"""The paired test against the default trial, and the winner that follows from it."""

import numpy as np
import pytest

from engine.schemas.results import Trial, TrialScore
from engine.schemas.trial_selection import explain_best_trial, select_best_trial
from engine.search.paired_test import compute_p_value


def create_trial(number, objective, broken=(), **trial_fields):
    score = TrialScore(**dict.fromkeys(TrialScore.model_fields, 0) | {"broken": broken})
    return Trial(
        number=number, state="COMPLETE", params={}, objective=objective, score=score, **trial_fields
    )


def test_p_value_matches_t_table():
    # 30 days with t = 2.462, the 1% point of 29 degrees of freedom; the defaults are flat.
    returns = np.tile([-1.0, 1.0], 15) + 2.462 / np.sqrt(29)
    assert compute_p_value([returns], [np.zeros(30)]) == pytest.approx(0.01, abs=2e-4)


@pytest.mark.parametrize("scale", [1, 3])
def test_p_value_ignores_position_size(scale):
    returns = np.random.default_rng(0).normal(1, size=(2, 60))
    assert compute_p_value(scale * returns, returns) == 1


def test_selection_rarely_replaces_equally_good_defaults():
    rng = np.random.default_rng(0)
    replaced_count = 0
    for _ in range(100):
        returns = rng.normal(0.3, size=(1, 63)) + 0.5 * rng.normal(size=(20, 1, 63))
        trials = [create_trial(0, returns[0].mean(), is_default=True)]
        for number in range(1, 20):
            p_value = compute_p_value(returns[number], returns[0])
            trials.append(create_trial(number, returns[number].mean(), p_value=p_value))
        replaced_count += not select_best_trial(trials).is_default
    assert replaced_count <= 8


@pytest.mark.parametrize(
    ("first_trial", "p_value", "expected_number", "expected_text"),
    [
        (create_trial(0, 1, is_default=True), 0.03, 0, "(trial 0, objective 1.00) are kept: of 2"),
        (create_trial(0, 1, is_default=True), 0.02, 1, "objective 2.00 against 1.00"),
        (create_trial(0, 2.5, is_default=True), 0.001, 0, "are kept"),
        (create_trial(0, 9, ["trades"], is_default=True), 0.5, 2, "default trial broke a limit"),
        (Trial(number=0, state="FAIL", params={}, is_default=True), None, 2, "did not finish"),
        (create_trial(0, 1), None, 2, "Trial 2 is the best of 3; objective 3.00."),
    ],
)
def test_selection_keeps_feasible_defaults_unless_beaten(
    first_trial, p_value, expected_number, expected_text
):
    trials = [first_trial, create_trial(1, 2, p_value=p_value), create_trial(2, 3, p_value=0.2)]
    best_trial = select_best_trial(trials)
    assert best_trial.number == expected_number
    assert expected_text in explain_best_trial(trials, best_trial)
