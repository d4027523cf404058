"""A study's ranges and default trial, and what its repository stores with each trial."""

import pytest

from engine.jobs.requests import build_study_request
from engine.schemas.forecast import Priors
from engine.schemas.results import TrialScore
from engine.search.objective import TrialEvaluation
from engine.search.space import DEFAULT_SPACE, convert_params_to_settings, get_trial_overrides
from engine.search.storage_backends import JournalBackend
from engine.search.study_design import build_study_design
from engine.search.trial_repository import TrialRepository, suppress_optuna_logging
from engine.settings import Settings
from engine.storage.json_files import read_manifest
from engine.storage.run_directory import create_run_directory

PRIORS = Priors(
    gamma=0.8, log_conviction=0.5, log_caution=0.4, log_stickiness=0.2, initial_stickiness=0.2
)


def build_plan(ranges=None, **user_settings):
    return build_study_request(None, user_settings, ranges or {}).plan


@pytest.fixture
def open_repository(trained_run, tmp_path):
    suppress_optuna_logging()
    backend = JournalBackend(create_run_directory(tmp_path))

    def open_repository(priors=PRIORS, **user_settings):
        manifest = read_manifest(trained_run.directory)
        return TrialRepository(backend, build_plan(**user_settings), manifest, priors)

    return open_repository


def complete_trial(repository, number, returns, directory):
    score = TrialScore(**dict.fromkeys(TrialScore.model_fields, 0) | {"broken": []})
    evaluation = TrialEvaluation(sum(returns), score, {}, [returns])
    repository.complete_trial(number, evaluation, False, 0.25, directory)


def test_design_centres_ranges_on_derived_values():
    space = build_study_design(build_plan(), PRIORS).space
    assert space["log_conviction"] == (0.2, 1.25)
    assert space["gamma"] == (0.615, 0.909)  # odds of 1.6 and 10


def test_design_keeps_full_range_of_derived_zero():
    design = build_study_design(build_plan(), PRIORS.model_copy(update={"log_conviction": 0.0}))
    assert design.space["log_conviction"] == DEFAULT_SPACE["log_conviction"]


def test_design_respects_user_ranges():
    ranges = {"gamma": "0.5:0.99", "log_caution": "1:2", "max_grad_norm": "1:20"}
    design = build_study_design(build_plan(ranges), PRIORS)
    assert design.space["gamma"] == (0.5, 0.99)
    assert design.space["max_grad_norm"] == (1, 20)
    assert design.default_params["log_caution"] == 1
    assert set(design.derived_names) == {"gamma", "log_conviction", "log_stickiness"}


def test_default_trial_has_default_settings_after_retry(open_repository):
    repository = open_repository()
    repository.retry_trial(repository.start_trial()[0])
    repository.start_trial()
    trial = repository.list_trials()[1]
    assert trial.params["gamma"] == PRIORS.gamma
    assert Settings(**convert_params_to_settings(get_trial_overrides(trial))) == Settings()


def test_resumed_study_keeps_its_design(open_repository):
    expected_design = open_repository().design
    assert open_repository(PRIORS.model_copy(update={"gamma": 0.9})).design == expected_design


def test_retried_trial_keeps_min_improvement(open_repository, tmp_path):
    repository = open_repository()
    repository.start_cohort(2)
    complete_trial(repository, 0, [0.0, 0.0], tmp_path)
    repository.retry_trial(1)
    repository.start_cohort(2)
    assert [trial.min_improvement for trial in repository.list_trials()] == [None, 0, 0, 0.25]


def test_study_does_not_calibrate_given_min_improvement(open_repository):
    repository = open_repository(min_improvement=0)
    repository.start_cohort(2)
    assert repository.list_trials()[1].min_improvement is None


def test_trial_gets_p_value_when_default_trial_completes_later(open_repository, tmp_path):
    repository = open_repository()
    repository.start_cohort(2)
    complete_trial(repository, 1, [1.0, -1.0], tmp_path)
    assert repository.list_trials()[1].p_value is None
    complete_trial(repository, 0, [0.0, 0.0], tmp_path)
    assert repository.list_trials()[1].p_value == 0.5
