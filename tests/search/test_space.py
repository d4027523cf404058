import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.evaluation.agent_setup import create_policy
from engine.evaluation.backtest import run_policy
from engine.evaluation.metrics import compute_metrics
from engine.instruments import Instrument
from engine.search.database_url import split_password
from engine.search.space import (
    DEFAULT_SPACE,
    build_space,
    convert_params_to_settings,
    get_default_params,
)
from engine.settings import Settings
from engine.training.agent_trainer import AgentTrainer
from engine.training.early_stopping import EarlyStopping
from engine.training.fold_environments import create_fold_environments
from engine.training.population import Population
from engine.training.priors import PRIORS_WITHOUT_FORECAST
from tests.helpers import create_agent_task

# These two settings take effect only in a long run, so their ranges are scaled to a short run.
SHORT_RUN_RANGES = {"average_updates": (2, 8), "replay_capacity": (40, 400)}
SHORT_RUN_SETTINGS = {
    "epochs": 1,
    "updates_per_epoch": 40,
    "parallel_rollouts": 32,
    "batch_size": 32,
}


def test_default_space_has_thirty_dimensions_and_no_cost_or_limit():
    required_names = {
        "cql_alpha",
        "cvar_alpha",
        "eval_softmax_temp",
        "curiosity_weight",
        "min_epochs_before_stopping",
    }
    excluded_names = {
        *Instrument.__annotations__,
        "capital",
        "leverage",
        "drawdown_limit",
        "trade_limit",
    }
    assert len(DEFAULT_SPACE) == 30
    assert required_names <= set(DEFAULT_SPACE)
    assert excluded_names.isdisjoint(DEFAULT_SPACE)


def compute_training_outcome(task, panel):
    """Train one epoch of `task`, and return the weights, actions and early-stopping epoch."""
    settings = task.settings
    environments = create_fold_environments(panel, task)
    agent = AgentTrainer(task, environments, lambda event: None)
    population = Population([agent])
    for _ in population.run_epoch():
        pass
    member_weights = population.learner.averaged_network.export_weights()
    backtest = run_policy(environments.training, create_policy(member_weights, settings))
    max_epochs = Settings().epochs
    early_stopping = EarlyStopping(settings.model_copy(update={"epochs": max_epochs}))
    metrics = compute_metrics(backtest)
    while not early_stopping.should_stop and early_stopping.epoch_count < max_epochs:
        early_stopping.record_epoch(metrics)
    weights = np.concatenate([tensor.ravel() for tensor in member_weights[0].values()])
    return weights.tobytes(), backtest.actions.tobytes(), early_stopping.epoch_count


@pytest.mark.parametrize("name", DEFAULT_SPACE)
def test_search_dimension_changes_training_or_policy(name, trained_run, trained_panel, tmp_path):
    outcomes = []
    for value in SHORT_RUN_RANGES.get(name, DEFAULT_SPACE[name]):
        overrides = SHORT_RUN_SETTINGS | convert_params_to_settings({name: value})
        task = create_agent_task(trained_run, trained_panel, tmp_path / str(value), **overrides)
        outcomes.append(compute_training_outcome(task, trained_panel))
    low_outcome, high_outcome = outcomes
    assert low_outcome != high_outcome


def test_default_params_convert_to_default_settings():
    params = get_default_params(DEFAULT_SPACE, {}, PRIORS_WITHOUT_FORECAST)
    expected_settings = Settings(
        **PRIORS_WITHOUT_FORECAST.model_dump(include=set(Settings.model_fields))
    )
    assert Settings(**convert_params_to_settings(params)) == expected_settings


def test_build_space_excludes_fixed_settings_and_applies_ranges():
    space = build_space({"gamma": 0.5, "use_cql": False}, {"n_step": "2:9", "per_beta": [0, 0.5]})
    assert set(DEFAULT_SPACE) - set(space) == {"gamma", "cql_alpha"}
    assert space["n_step"] == (2, 9)
    assert space["per_beta"] == (0, 0.5)


@pytest.mark.parametrize(
    ("user_settings", "ranges", "expected_message"),
    [
        ({}, {"commission": "0:1"}, "commission cannot be searched"),
        ({}, {"gama": "0:1"}, "Did you mean gamma"),
        ({}, {"gamma": "0.9:0.5"}, "lower bound must come first"),
        ({}, {"gamma": "0.5:2"}, "less than 1"),
        ({}, {"gamma": "0.5"}, "LOW:HIGH"),
        ({"gamma": 0.5}, {"gamma": "0.1:0.2"}, "fix or disable it"),
    ],
)
def test_build_space_rejects_invalid_range(user_settings, ranges, expected_message):
    with pytest.raises(InputError, match=expected_message):
        build_space(user_settings, ranges)


@given(st.text("abc@:/#?! ", min_size=1))
def test_split_password_extracts_unescaped_password(expected_password):
    url, password = split_password(f"postgresql://me:{expected_password}@db:5433/trials")
    assert url == "postgresql://me@db:5433/trials"
    assert password == expected_password


def test_split_password_extracts_password_from_query_string():
    url, password = split_password("postgres://db/trials?password=a%40b&sslmode=require")
    assert url == "postgresql://db/trials?sslmode=require"
    assert password == "a@b"
