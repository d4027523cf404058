"""The fraction of trials that stop early, on synthetic epoch curves."""

from types import SimpleNamespace

import numpy as np
import pytest

from engine.search.stopping_calibration import calibrate_min_improvement, summarise_early_stopping
from engine.settings import Settings
from engine.training.early_stopping import EarlyStopping

EPOCHS = np.arange(7)
OVERTRADING_SHARPE = 99  # marks an epoch above trade_limit
CURVE_GENERATORS = {
    "strong": lambda rng: 9 + rng.normal(size=7),
    "faint": lambda rng: 1 + 0.05 * rng.normal(size=7),
    "flat": lambda rng: np.zeros(7),
    "mostly_flat": lambda rng: rng.normal(size=7) * (rng.random() < 0.3),
    "improving": lambda rng: EPOCHS * rng.uniform(0.5, 2),
    "declining": lambda rng: -EPOCHS * rng.uniform(0.5, 2),
    "overtrading": lambda rng: np.where(rng.integers(2, 6) > EPOCHS, OVERTRADING_SHARPE, 8),
}


def run_epochs(sharpes, **setting_values):
    early_stopping = EarlyStopping(Settings(**setting_values))
    for sharpe in sharpes:
        trade_count = 2000 if sharpe == OVERTRADING_SHARPE else 10
        metrics = SimpleNamespace(sharpe=sharpe, trades_per_quarter=trade_count, halted=False)
        early_stopping.record_epoch(metrics)
        if early_stopping.should_stop:
            break
    return early_stopping


def simulate_study(generate_curve, concurrent_count, rng):
    """Return the number of epochs of each of 40 trials, `concurrent_count` of which run at once."""
    trials = []
    epoch_counts = []
    while len(trials) < 40:
        for _ in range(concurrent_count):
            min_improvement = calibrate_min_improvement(trials)
            trial = SimpleNamespace(state="RUNNING", score=None, min_improvement=min_improvement)
            trials.append(trial)
        for trial in trials[-concurrent_count:]:
            early_stopping = run_epochs(
                generate_curve(rng),
                min_improvement=trial.min_improvement,
                min_epochs_before_stopping=int(rng.integers(4, 7)),
            )
            trial.score = True
            trial.early_stopped = early_stopping.should_stop
            trial.plateau_improvement = early_stopping.plateau_improvement
            epoch_counts.append(early_stopping.epoch_count)
    return np.array(epoch_counts)


@pytest.mark.parametrize("concurrent_count", [1, 4, 8, 10])
@pytest.mark.parametrize("curve_name", CURVE_GENERATORS)
def test_calibration_stops_30_to_50_percent_of_trials(curve_name, concurrent_count):
    rng = np.random.default_rng(0)
    epoch_counts = simulate_study(CURVE_GENERATORS[curve_name], concurrent_count, rng)
    assert 0.3 <= np.mean(epoch_counts < len(EPOCHS)) <= 0.5


@pytest.mark.parametrize(
    ("min_improvement", "expected_epoch_count", "expected_best_epoch"),
    [(0, 7, 7), (0.5, 6, 6), (1.5, 5, 5)],
)
def test_early_stopping_treats_small_gain_as_plateau(
    min_improvement, expected_epoch_count, expected_best_epoch
):
    # The windows that end at epochs 5 and 6 gain 1.25 and 0.5.
    sharpes = [0, 1, 2, 2.125, 2.25, 2.5, 3]
    early_stopping = run_epochs(sharpes, min_improvement=min_improvement)
    assert early_stopping.epoch_count == expected_epoch_count
    assert early_stopping.best_epoch == expected_best_epoch


@pytest.mark.parametrize(
    ("improvements", "expected_summary"),
    [
        ([-1, -2, 3], (True, -1)),
        ([-1, 2, 3], (False, 2)),
        ([-1, None], (True, -1)),
        ([None, None, -1], (False, None)),
    ],
)
def test_trial_stops_early_if_half_of_its_folds_do(improvements, expected_summary):
    fold_events = [
        SimpleNamespace(stopped_early=value is not None and value <= 0, plateau_improvement=value)
        for value in improvements
    ]
    assert summarise_early_stopping(fold_events) == expected_summary
