"""Factories for the small environments, policies and runs that many tests use."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd

from engine import operations
from engine.agent.network import QNetwork
from engine.data.bars import OHLCV_COLUMNS, Bars
from engine.evaluation.agent_setup import build_agent_config, create_policy, get_network_dimensions
from engine.evaluation.fills import build_fill_arrays, convert_arrays_to_fills
from engine.evaluation.market_returns import compute_market_returns
from engine.evaluation.metrics import find_daily_steps
from engine.features.dataset import Dataset
from engine.features.market_features import compute_lookback_horizons
from engine.features.normalisation import fit_norm_stats
from engine.features.panel import assemble_panel
from engine.features.panel_builder import build_panel, find_listings
from engine.features.walk_forward_split import Window
from engine.market.account import get_state_feature_names
from engine.market.environment import create_environment
from engine.market.simulator_types import PRICE_TOLERANCE
from engine.schemas.events import Finished
from engine.schemas.manifest import FoldPlan, NormStats, TrainingPlan
from engine.settings import Settings
from engine.storage.event_log import record_event
from engine.storage.json_files import read_manifest, write_document
from engine.storage.run_directory import create_run_directory
from engine.storage.run_index import update_run_summary
from engine.training.agent_task import AgentTask

MARKET_FEATURE_COUNT = 45
SMALL_RUN_SETTINGS = {
    "instrument": "ES",
    "epochs": 2,
    "updates_per_epoch": 60,
    "hidden_dim": 16,
    "batch_size": 64,
    "parallel_rollouts": 32,
}
SMALL_RUN_FLAGS = [f"--set={name}={value}" for name, value in SMALL_RUN_SETTINGS.items()]
COMMAND = [sys.executable, "-P", "-m", "foxhunt_tui"]


def run_cli(*arguments, **subprocess_options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **subprocess_options)


def train_small_run(data_path, output_directory, workers=1, **overrides):
    """Train in this process, and write the same files to `output_directory` as a job does."""
    events = []
    run_directory = create_run_directory(output_directory)

    def emit_event(event):
        events.append(event)
        record_event(run_directory, event)

    settings = Settings(**SMALL_RUN_SETTINGS | overrides)
    plan = TrainingPlan(data=str(data_path), settings=settings, workers=workers)
    write_document(run_directory.training, plan)
    update_run_summary(run_directory, kind="training", created="2024-01-01T00:00")
    result = operations.train(plan, run_directory, emit_event)
    record_event(run_directory, Finished(result=result))
    return SimpleNamespace(directory=run_directory, result=result, events=events)


def create_agent_task(run, panel, output_directory, fold=1, **overrides):
    """Return the task of one agent, with the settings of `run`, on one of its folds."""
    manifest = read_manifest(run.directory)
    fold_plan = manifest.folds[fold - 1]
    norm_stats = fit_norm_stats(panel, panel.find_window(fold_plan.train))
    settings = manifest.settings.model_copy(update=overrides)
    (files,) = create_run_directory(output_directory).get_agent_files(fold, 1)
    return AgentTask(fold_plan, norm_stats, settings, files, is_resumable=False)


def convert_frame_to_bars(frame, timezone="UTC"):
    timestamps = pd.DatetimeIndex(frame["timestamp"]).as_unit("ns").asi8.copy()
    columns = [frame[name].to_numpy(float, copy=True) for name in OHLCV_COLUMNS]
    return Bars(timestamps, *columns, timezone)


def create_minute_bars(rows):
    """Return one-minute bars from `rows` of (open, high, low, close, volume)."""
    frame = pd.DataFrame(rows, columns=OHLCV_COLUMNS)
    frame["timestamp"] = pd.date_range("2024-01-01", periods=len(rows), freq="min", tz="UTC")
    return convert_frame_to_bars(frame)


def create_instrument_panel(bars, interval, horizons):
    settings = Settings(decision_interval=interval)
    return build_panel(*find_listings({"": bars}, settings), settings, horizons)


def create_test_plan(panel, capital=1e6, volatility=0.001, drift=0.0):
    """Return a plan whose training and validation windows are the whole of `panel`."""
    time_range = panel.get_time_range(get_full_window(panel))
    return FoldPlan(
        fold=1,
        train=time_range,
        validation=time_range,
        test=None,
        capital=capital,
        volatility=volatility,
        drift=drift,
        ioc_tolerance=PRICE_TOLERANCE,
    )


def create_test_environment(panel, window=None, capital=1e6, volatility=0.001, **overrides):
    """Return an environment whose features are clipped but not normalised."""
    settings = Settings(**{"instrument": "ES", "slippage_bps": 0, "borrow_rate": 0} | overrides)
    names = panel.feature_names
    norm_stats = NormStats(features=names, mean=[0] * len(names), std=[1] * len(names))
    plan = create_test_plan(panel, capital, volatility)
    return create_environment(panel, window or get_full_window(panel), plan, norm_stats, settings)


def create_environment_without_features(bars, interval, **overrides):
    """Return an environment with zero features and a decision every `interval` bars from bar 0."""
    decisions = np.arange(0, len(bars) - 1, interval)
    dataset = Dataset(bars, interval, decisions, np.zeros((len(decisions), MARKET_FEATURE_COUNT)))
    timeline, listings = find_listings({"": bars}, Settings())
    panel = assemble_panel(timeline, False, [""], [0], listings, [dataset])
    return create_test_environment(panel, **overrides)


def create_environment_with_features(frame, window=None):
    bars = convert_frame_to_bars(frame)
    panel = create_instrument_panel(bars, 15, compute_lookback_horizons(200))
    return create_test_environment(panel, window, capital=5e6)


def get_full_window(panel):
    return Window(0, len(panel.round_steps))


def build_fills_frame(backtest):
    return convert_arrays_to_fills(build_fill_arrays(backtest), "UTC")


def compute_daily_market_returns(backtest):
    return compute_market_returns(backtest.environment, find_daily_steps(backtest.environment))


def create_agent_config(**overrides):
    return build_agent_config(Settings(**overrides))


def create_high_turnover_policy(**overrides):
    """Return a random policy with large weights on the account features, so that it trades."""
    settings = Settings(**{"hidden_dim": 32, "eval_softmax_temp": 0.01} | overrides)
    config = build_agent_config(settings)
    network = QNetwork(get_network_dimensions(settings), [config], [np.random.default_rng(3)])
    first_layer_weight = network.layers[0].weight.data[0]
    first_layer_weight[:, MARKET_FEATURE_COUNT:] *= 4
    # These features are far from 0, because test environments do not normalise features.
    is_level = ["_level_" in name for name in get_state_feature_names(settings)]
    first_layer_weight[:, is_level] = 0
    network.layers[1].bias.data.zero_()
    return create_policy(network.export_weights(), settings)
