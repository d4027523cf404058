"""A scan measures moves and the break-even cost, and reads no test bar."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from engine.data.bars import PRICE_COLUMNS
from engine.diagnosis.training_scan import scan_folds
from engine.features.normalisation import fit_norm_stats
from engine.features.panel_builder import build_panel_and_folds
from engine.market.fold_planning import build_fold_plans
from engine.settings import Settings
from tests.helpers import convert_frame_to_bars
from tests.portfolio.helpers import create_frame

BAR_COUNT = 13_000
SETTINGS = Settings(instrument="crypto", commission_bps=3, slippage_bps=0, folds=1)


def simulate_bars(gain):
    """Return hourly bars of 10 bp, each of which drifts by `gain` times a 40-bar trend."""
    shocks = np.random.default_rng(0).normal(size=BAR_COUNT)
    trend = pd.Series(shocks).rolling(40).sum().shift().fillna(0).to_numpy() / 40**0.5
    times = pd.date_range("2020-01-01", periods=BAR_COUNT, freq="h", tz="UTC")
    closes = 100 * np.exp(0.001 * (shocks + gain * trend).cumsum())
    return convert_frame_to_bars(create_frame(closes, times))


def scan_bars(bars):
    panel, folds = build_panel_and_folds({"": bars}, SETTINGS)
    norm_stats = fit_norm_stats(panel, folds[0].train)
    plans = build_fold_plans(panel, folds, SETTINGS)
    return scan_folds(panel, plans, SETTINGS, lambda plan: norm_stats)[0]


def test_random_walk_has_moves_of_a_normal_distribution_and_no_signal():
    scan = scan_bars(simulate_bars(0))
    assert scan.signal is None
    for interval in scan.intervals[:3]:
        expected_move = 10 * np.sqrt(2 / np.pi * interval.decision_interval)
        assert interval.typical_move_bps == pytest.approx(expected_move, rel=0.04)
        assert interval.cost_bps == pytest.approx(3, rel=0.001)


def test_break_even_cost_of_a_trend_doubles_at_four_times_the_interval():
    """A unit of forecast earns 1 bp a bar, and changes by about sqrt(2 / 40 * 2 / pi) a bar."""
    hourly, _, four_hourly, *_ = scan_bars(simulate_bars(0.1)).intervals
    assert hourly.break_even_cost_bps == pytest.approx(1 / np.sqrt(4 / 40 / np.pi), rel=0.4)
    assert four_hourly.break_even_cost_bps / hourly.break_even_cost_bps == pytest.approx(
        2, rel=0.15
    )


def test_scan_does_not_depend_on_test_bars():
    bars = simulate_bars(0.1)
    scan = scan_bars(bars)
    factors = np.where(bars.timestamps > scan.end, 1.01, 1)
    changed_bars = replace(bars, **{name: getattr(bars, name) * factors for name in PRICE_COLUMNS})
    assert scan_bars(changed_bars) == scan
