"""Load a simulated market into the features, returns and costs that the baselines learn from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.baseline_environment import BaselineEnvironment
from benchmarks.markets.generator import COSTS_FILE_NAME, FUTURE_FILE_NAME, HISTORY_FILE_NAME
from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.features.feature_table import FORECAST_FEATURES
from engine.features.normalisation import fit_norm_stats
from engine.features.panel_builder import build_panel, build_panel_and_folds, find_listings
from engine.features.walk_forward_split import Window
from engine.market.environment import TradingEnvironment, create_environment
from engine.market.fold_planning import build_fold_plan
from engine.setting_sources import read_config
from engine.settings import Settings


class BaselineData(NamedTuple):
    """The last fold's training and validation windows, and the future."""

    training: BaselineEnvironment
    validation: BaselineEnvironment
    future: BaselineEnvironment
    future_trading_environment: TradingEnvironment


def _build_baseline_environment(environment: TradingEnvironment) -> BaselineEnvironment:
    market = environment.market
    closes = market.close[market.decisions]
    returns = np.diff(closes, append=closes[-1]) / closes
    rows = environment.acting_rows
    # The forecasts are the output of Foxhunt's own learning, so the baselines do not get them.
    is_included = ~np.isin(environment.panel.feature_names, FORECAST_FEATURES)
    return BaselineEnvironment(
        environment.features[rows][:, is_included].astype(np.float64),
        returns[rows] / market.volatilities[rows],
        environment.cost_ratios[rows],
    )


def load_baseline_data(market_directory: Path) -> BaselineData:
    settings = Settings.model_validate(read_config(market_directory / COSTS_FILE_NAME))
    history_bars = load_bars(find_source(str(market_directory / HISTORY_FILE_NAME)), settings).bars
    future_bars = load_bars(find_source(str(market_directory / FUTURE_FILE_NAME)), settings).bars
    panel, folds = build_panel_and_folds({"": history_bars}, settings)
    fold = folds[-1]
    plan = build_fold_plan(len(folds), panel, fold, settings)
    norm_stats = fit_norm_stats(panel, fold.train)
    training = create_environment(panel, fold.train, plan, norm_stats, settings)
    validation = create_environment(panel, fold.validation, plan, norm_stats, settings)
    timeline, listings = find_listings({"": future_bars}, settings)
    future_panel = build_panel(timeline, listings, settings, panel.horizons)
    future_window = Window(0, len(future_panel.round_steps))
    future = create_environment(future_panel, future_window, plan, norm_stats, settings)
    return BaselineData(
        _build_baseline_environment(training),
        _build_baseline_environment(validation),
        _build_baseline_environment(future),
        future,
    )
