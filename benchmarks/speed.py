"""Measure updates, backtests, epochs and start-up against a baseline, on one thread."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from unittest.mock import patch

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.cli_runner import COMMAND, run_baseline_module
from benchmarks.tables import print_table
from benchmarks.timing import (
    ACTION_COUNT,
    EMBEDDING_DIM,
    EXPOSURE_COUNT,
    ORDER_STYLE_COUNT,
    QUANTILE_COUNT,
    STATE_DIM,
    TRANSITION_COUNT,
    measure_call_rate,
)
from engine import operations
from engine.agent.batch_sampler import convert_to_records
from engine.agent.config import NetworkDimensions
from engine.agent.fused_quantile_loss import FusedQuantileLoss
from engine.agent.learner import BlockResult, Learner
from engine.agent.losses import compute_quantile_loss
from engine.agent.network import QNetwork
from engine.agent.policy import Policy
from engine.agent.transitions import create_transition_dtype
from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.evaluation.agent_setup import build_agent_config, create_policy
from engine.evaluation.backtest import run_policy
from engine.features.market_features import compute_lookback_horizons
from engine.features.normalisation import fit_norm_stats
from engine.features.panel_builder import build_panel, find_listings
from engine.features.walk_forward_split import Fold, Window
from engine.jobs.job import JOB_ENVIRONMENT
from engine.market.account import get_state_feature_names
from engine.market.environment import TradingEnvironment, create_environment
from engine.market.fold_planning import build_fold_plan
from engine.schemas.events import EpochEnded, Event
from engine.schemas.manifest import TrainingPlan
from engine.settings import Settings
from engine.storage.event_log import record_event
from engine.storage.run_directory import create_run_directory

SHAPES = ((256, 256), (128, 128), (64, 256))  # hidden_dim, batch_size
DIMENSIONS = NetworkDimensions(STATE_DIM, EXPOSURE_COUNT, ORDER_STYLE_COUNT)
ACCOUNT_DIM = 6
POPULATION_SIZE = 8
BACKTEST_WINDOW = Window(0, 87_000)


def build_settings(hidden_dim: int, batch_size: int, **overrides: object) -> Settings:
    values = {
        "hidden_dim": hidden_dim,
        "batch_size": batch_size,
        "instrument": "ES",
        "num_quantiles": QUANTILE_COUNT,
        "embedding_dim": EMBEDDING_DIM,
    }
    return Settings.model_validate(values | overrides)


def create_learner(settings: Settings) -> Learner:
    """Return a population whose offline datasets and replay buffers hold random transitions."""
    rng = np.random.default_rng(0)
    transitions = np.zeros(TRANSITION_COUNT, create_transition_dtype(ACCOUNT_DIM))
    for name in ("row", "next_row"):
        transitions[name] = rng.integers(TRANSITION_COUNT, size=TRANSITION_COUNT)
    for name in ("instance_features", "next_instance_features"):
        transitions[name] = rng.standard_normal((TRANSITION_COUNT, ACCOUNT_DIM))
    transitions["action"] = rng.integers(ACTION_COUNT, size=TRANSITION_COUNT)
    transitions["reward"] = rng.standard_normal(TRANSITION_COUNT)
    transitions["discount"] = 0.9
    features = rng.standard_normal((TRANSITION_COUNT, STATE_DIM - ACCOUNT_DIM), dtype=np.float32)

    config = build_agent_config(settings)
    learner = Learner(
        DIMENSIONS,
        [config] * POPULATION_SIZE,
        [features] * POPULATION_SIZE,
        np.full((POPULATION_SIZE, STATE_DIM), 1e-3, np.float32),
        rng.spawn(POPULATION_SIZE),
    )
    for agent in range(POPULATION_SIZE):
        learner.sampler.set_offline_dataset(agent, np.resize(transitions, config.offline_capacity))
    learner.sampler.replay.add(convert_to_records(transitions).expand(POPULATION_SIZE, -1, -1))
    return learner


def measure_update_rate(settings: Settings) -> float:
    """Return all agents' updates per second, including sampling and priority updates."""
    learner = create_learner(settings)
    block_length = min(settings.updates_per_step, learner.configs[0].max_block_length)
    block_rate = measure_call_rate(partial(learner.run_updates, block_length))
    return block_rate * block_length * POPULATION_SIZE


def create_per_bar_environment() -> TradingEnvironment:
    """Return the simulated sample with a decision on every bar."""
    settings = Settings(instrument="ES", drawdown_limit=0.999, decision_interval=1)
    horizons = compute_lookback_horizons()
    bars = load_bars(find_source("sample"), settings).bars
    symbol_bars = {"": bars[: len(BACKTEST_WINDOW) + horizons[-1] + 1]}
    panel = build_panel(*find_listings(symbol_bars, settings), settings, horizons)
    fold = Fold(BACKTEST_WINDOW, BACKTEST_WINDOW, BACKTEST_WINDOW)
    plan = build_fold_plan(1, panel, fold, settings)
    norm_stats = fit_norm_stats(panel, BACKTEST_WINDOW)
    return create_environment(panel, BACKTEST_WINDOW, plan, norm_stats, settings)


def find_policy(
    environment: TradingEnvironment, settings: Settings, min_fill_count: int, max_fill_count: int
) -> Policy:
    """Return a random network that reads only the time of day, with a fill count in the range."""
    config = build_agent_config(settings)
    feature_names = get_state_feature_names(settings)
    ignored_inputs = [not name.endswith(("day_sin", "day_cos")) for name in feature_names]
    for seed in range(100):
        network = QNetwork(DIMENSIONS, [config], [np.random.default_rng(seed)])
        input_weights = network.get_parameter("layers.0.weight").data[0]
        input_weights[:, ignored_inputs] = 0
        input_weights.mul_(10)
        policy = create_policy(network.export_weights(), settings)
        fill_count = len(run_policy(environment, policy).fills)
        if min_fill_count <= fill_count <= max_fill_count:
            return policy
    raise SystemExit(f"No network made between {min_fill_count} and {max_fill_count} fills.")


def measure_backtest_rate(environment: TradingEnvironment, policy: Policy) -> float:
    backtest = partial(run_policy, environment, policy)
    return len(BACKTEST_WINDOW) * measure_call_rate(backtest, seconds=0.5)


def measure_epoch_overhead(settings: Settings) -> float:
    """Return the fraction of time outside updates, after the first epoch of a real run."""
    original_update = Learner.run_updates
    update_seconds = 0.0
    epoch_end_times: list[float] = []
    cumulative_update_seconds: list[float] = []

    def time_update(learner: Learner, block_length: int) -> BlockResult:
        nonlocal update_seconds
        start_time = time.perf_counter()
        result = original_update(learner, block_length)
        update_seconds += time.perf_counter() - start_time
        return result

    def emit(event: Event) -> None:
        record_event(run_directory, event)
        if isinstance(event, EpochEnded):
            epoch_end_times.append(time.perf_counter())
            cumulative_update_seconds.append(update_seconds)

    with (
        tempfile.TemporaryDirectory() as directory,
        patch.object(Learner, "run_updates", time_update),
    ):
        run_directory = create_run_directory(Path(directory))
        plan = TrainingPlan(data="sample", settings=settings, workers=1)
        operations.train(plan, run_directory, emit)
    total_seconds = epoch_end_times[-1] - epoch_end_times[0]
    return 1 - (cumulative_update_seconds[-1] - cumulative_update_seconds[0]) / total_seconds


def measure_shape(
    environment: TradingEnvironment, hidden_dim: int, batch_size: int, round_count: int
) -> dict[str, float]:
    """Return the median of each ratio over rounds that alternate between the two sides."""
    greedy_settings = build_settings(hidden_dim, batch_size, eval_softmax_temp=0)
    random_settings = build_settings(hidden_dim, batch_size, eval_softmax_temp=9)
    low_turnover_policy = find_policy(environment, greedy_settings, 430, 650)
    high_turnover_policy = find_policy(environment, random_settings, 44_000, 87_000)
    rounds = []
    for _ in range(round_count):
        output = run_baseline_module("baseline_speed", hidden_dim, batch_size)
        baseline_rates = json.loads(output.splitlines()[-1])
        update_rate = measure_update_rate(build_settings(hidden_dim, batch_size))
        with patch.object(FusedQuantileLoss, "apply", compute_quantile_loss):
            autograd_rate = measure_update_rate(build_settings(hidden_dim, batch_size))
        low_turnover_rate = measure_backtest_rate(environment, low_turnover_policy)
        high_turnover_rate = measure_backtest_rate(environment, high_turnover_policy)
        rounds.append(
            {
                f"Updates a second, over {POPULATION_SIZE} agents": update_rate,
                "Beside d3rlpy DiscreteCQL with IQN": update_rate / baseline_rates["d3rlpy"],
                "Beside QR-DQN": update_rate / baseline_rates["qrdqn"],
                "Beside the quantile loss in plain autograd": update_rate / autograd_rate,
                "Backtest, about 500 trades": low_turnover_rate / baseline_rates["predict"],
                "Backtest, trading on most bars": high_turnover_rate / baseline_rates["predict"],
            }
        )
    results = {name: median(values[name] for values in rounds) for name in rounds[0]}
    overhead = measure_epoch_overhead(
        build_settings(hidden_dim, batch_size, epochs=2, device="cpu")
    )
    results["Percent of one agent's epoch outside the update"] = 100 * overhead
    return results


def measure_command_seconds(command: list[str]) -> float:
    rate = measure_call_rate(lambda: subprocess.run(command, capture_output=True, check=True), 2)
    return 1 / rate


def build_start_up_row(argument: str) -> str:
    textual_seconds = measure_command_seconds([sys.executable, "-c", "import textual.app"])
    return f"{argument} | {measure_command_seconds([*COMMAND, argument]) / textual_seconds:.2f}"


def main() -> None:
    if not JOB_ENVIRONMENT.items() <= os.environ.items():  # the allocator reads it at start-up
        os.execve(sys.executable, sys.orig_argv, os.environ | JOB_ENVIRONMENT)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="timings of each side, alternating")
    options = parser.parse_args()

    torch.set_num_threads(1)
    threadpool_limits(1)
    environment = create_per_bar_environment()
    columns = [measure_shape(environment, *shape, options.rounds) for shape in SHAPES]

    def build_row(name: str) -> str:
        values = [column[name] for column in columns]
        cells = [f"{value:,.2f}" for value in (*values, geometric_mean(values))]
        return " | ".join([name, *cells])

    shape_headers = " | ".join(f"{hidden_dim} x {batch_size}" for hidden_dim, batch_size in SHAPES)
    print_table(f"Units x batch | {shape_headers} | Geometric mean", build_row, columns[0])
    print()
    header = "Command | Time over that of importing textual.app"
    print_table(header, build_start_up_row, ("--help", "runs"))


if __name__ == "__main__":
    main()
