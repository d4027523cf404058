"""End-to-end training: output files, epoch selection, data isolation and learning."""

import json

import numpy as np
import pandas as pd
import pytest

from engine import inference
from engine.data.bars import OHLCV_COLUMNS
from engine.errors import DivergedError
from engine.schemas.events import EpochEnded, Progress
from engine.settings import Settings
from engine.storage.checkpoints import load_checkpoint
from engine.storage.json_files import read_manifest
from engine.storage.run_directory import RunDirectory
from engine.training import agent_trainer
from engine.training.early_stopping import compute_penalised_sharpe
from engine.training.epoch_loop import train_agents
from engine.training.fold_environments import create_fold_environments
from sample_data.generator import simulate_market
from tests.helpers import create_agent_task, train_small_run


def test_train_writes_expected_files_and_manifest(trained_run):
    assert sorted(path.name for path in trained_run.directory.path.iterdir()) == [
        "card.json",
        "events.jsonl",
        "fold1_best.safetensors",
        "fold1_epochs.json",
        "fold2_best.safetensors",
        "fold2_epochs.json",
        "norm_stats_fold1.json",
        "norm_stats_fold2.json",
        "result.json",
        "run.json",
        "training.json",
    ]
    manifest = json.loads(trained_run.directory.manifest.read_text())
    assert manifest["format_version"] == 2
    assert manifest["seed"] == 0
    assert len(manifest["features"]) == 51
    assert manifest["settings"]["decision_interval"] == 15
    assert manifest["settings"]["tick_size"] == 0.25
    assert manifest["versions"]["numpy"] == np.__version__


def test_train_returns_best_epoch_instead_of_last(bars_csv_path, tmp_path):
    def score_epoch(event):
        return event.within_limits, compute_penalised_sharpe(event.backtest, Settings())

    run = train_small_run(
        bars_csv_path, tmp_path, epochs=20, updates_per_epoch=5, learning_rate=0.05
    )
    epoch_events = [event for event in run.events if isinstance(event, EpochEnded)]
    best_event = max(epoch_events, key=score_epoch)
    (fold_result,) = run.result.folds
    assert best_event is not epoch_events[-1]
    assert fold_result.best_epoch == best_event.epoch
    assert fold_result.backtest == best_event.backtest
    assert fold_result.eval == best_event.backtest
    assert len(epoch_events) == min(20, best_event.epoch + 10)


def test_progress_reports_cql_penalty_separately_from_td_loss(trained_run):
    progress_events = [event for event in trained_run.events if isinstance(event, Progress)]
    last_event = progress_events[-1]
    # The offline dataset is nearly uniform over the 45 actions.
    assert last_event.cql_penalty == pytest.approx(np.log(45), abs=0.2)
    assert last_event.td_loss > 0
    assert all(distribution.cvar != distribution.mean for distribution in last_event.outlooks)


def test_train_weights_are_independent_of_test_bars(trained_run, bars_csv_path, tmp_path):
    bars = pd.read_csv(bars_csv_path, parse_dates=["timestamp"])
    validation_end = read_manifest(trained_run.directory).folds[-1].validation.end
    is_test_bar = bars["timestamp"] > validation_end
    columns = list(OHLCV_COLUMNS)
    bars.loc[is_test_bar, columns] = bars.loc[is_test_bar, columns].to_numpy()[::-1] * 2
    modified_path = tmp_path / "modified.csv"
    bars.to_csv(modified_path, index=False)

    modified_run = train_small_run(modified_path, tmp_path / "run", folds=2)
    for file_name in ("fold1_best.safetensors", "fold2_best.safetensors", "norm_stats_fold2.json"):
        expected_bytes = (trained_run.directory.path / file_name).read_bytes()
        assert (modified_run.directory.path / file_name).read_bytes() == expected_bytes
    assert modified_run.result.folds[-1].test != trained_run.result.folds[-1].test


def test_train_raises_on_non_finite_loss_and_keeps_best_checkpoint(
    bars_csv_path, tmp_path, monkeypatch
):
    generate_original_dataset = agent_trainer.generate_offline_dataset
    call_count = 0

    def generate_nan_rewards_after_first_epoch(*arguments):
        nonlocal call_count
        call_count += 1
        transitions = generate_original_dataset(*arguments)
        if call_count > 1:
            transitions["reward"] = np.nan
        return transitions

    monkeypatch.setattr(
        agent_trainer, "generate_offline_dataset", generate_nan_rewards_after_first_epoch
    )
    with pytest.raises(DivergedError, match=r"epoch 2: .*no longer finite.*epoch 1 is kept"):
        train_small_run(bars_csv_path, tmp_path)
    run_directory = RunDirectory(tmp_path)
    assert load_checkpoint(run_directory.get_checkpoint_path(1)).metadata.epoch == 1
    result = inference.evaluate(run_directory, lambda event: None)
    assert result.folds[0].parity.identical


@pytest.mark.parametrize("edge_type", ["trend", "reversion", "cycle"])
def test_train_learns_strong_edge(edge_type, tmp_path):
    data_path = tmp_path / "bars.parquet"
    market = simulate_market(edge_type, seed=2, months=9, strength=0.08)
    market.bars.to_parquet(data_path)
    overrides = {"hidden_dim": 32, "batch_size": 128, "updates_per_epoch": 400, "trade_limit": 5000}
    run = train_small_run(data_path, tmp_path / "run", **overrides)
    test_metrics = run.result.folds[0].test
    assert test_metrics.sharpe > 2 * test_metrics.sharpe_error


def test_hold_probability_rises_with_overtrading_and_returns_to_setting(
    trained_run, trained_panel, tmp_path
):
    task = create_agent_task(trained_run, trained_panel, tmp_path)
    environments = create_fold_environments(trained_panel, task)
    agent = agent_trainer.AgentTrainer(task, environments, lambda event: None)
    agent.adjust_hold_probability(840 * np.e)
    assert agent.hold_probability == pytest.approx(agent.priors.initial_stickiness + 0.08)
    for _ in range(5):
        agent.adjust_hold_probability(0)
    assert agent.hold_probability == agent.priors.log_stickiness


def test_train_agents_gives_same_result_alone_and_in_shrinking_population(
    trained_run, trained_panel, tmp_path
):
    agent_settings = [
        {"fold": 2, "n_step": 1, "epochs": 1, "seed": 1},
        {"fold": 1, "n_step": 4, "epochs": 3, "gamma": 0.5, "curiosity_fade": 1},
        {"fold": 1, "epochs": 3, "learning_rate": 1e20},
        {"fold": 2, "n_step": 3, "epochs": 2, "curiosity_weight": 0},
    ]

    def train_population(name, indices):
        """Return the finishing order, and each agent's metrics and files after each epoch."""
        tasks = []
        for index in indices:
            output_directory = tmp_path / f"{name}{index}"
            overrides = agent_settings[index] | {"replay_capacity": 20}  # below parallel_rollouts
            tasks.append(
                create_agent_task(trained_run, trained_panel, output_directory, **overrides)
            )
        outcomes = [[] for _ in tasks]

        def record_epoch(index, event):
            if isinstance(event, EpochEnded):
                outcomes[index].append(event.model_dump(include={"backtest", "diversity"}))
                outcomes[index].append(tasks[index].files.best.read_bytes())

        finished_indices = list(train_agents(trained_panel, tasks, record_epoch))
        for task, outcome in zip(tasks, outcomes, strict=True):
            outcome.append(task.files.epochs.read_bytes())
        return finished_indices, outcomes

    finished_indices, outcomes = train_population("together", range(4))
    assert finished_indices == [2, 0, 3, 1]
    assert b"diverged" in outcomes[2][-1]
    for index, outcome in enumerate(outcomes):
        _, (expected_outcome,) = train_population("alone", [index])
        assert outcome == expected_outcome
