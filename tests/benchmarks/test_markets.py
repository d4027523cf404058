"""The simulated markets: causal drifts, a truth that describes the bars, and their files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.markets.definitions import MARKETS
from benchmarks.markets.generator import WARM_UP_BAR_COUNT, generate_market, write_market
from benchmarks.markets.signals import SignalInputs
from benchmarks.markets.truth import load_truth
from engine.instruments import resolve_instrument
from engine.settings import Settings

BAR_COUNT = 3000


def draw_observations(rng):
    return {
        "shocks": rng.normal(size=BAR_COUNT),
        "absolute_moves": rng.exponential(size=BAR_COUNT),
        "log_volume": rng.normal(size=BAR_COUNT),
    }


@pytest.mark.parametrize("name", MARKETS)
def test_market_drift_uses_only_earlier_bars(name):
    rng = np.random.default_rng(0)
    observations = draw_observations(rng)
    bar_indices = np.arange(BAR_COUNT)
    inputs = SignalInputs(
        **observations, session_phase=bar_indices % 100 / 100, history_fraction=bar_indices / 2000
    )
    expected = MARKETS[name].compute_signal(inputs)
    for first_changed_index in (500, 1001, 2502):
        changes = {
            field: np.where(bar_indices < first_changed_index, observations[field], values)
            for field, values in draw_observations(rng).items()
        }
        actual = MARKETS[name].compute_signal(replace(inputs, **changes))
        unchanged_bars = slice(first_changed_index + 1)
        np.testing.assert_array_equal(actual[unchanged_bars], expected[unchanged_bars])


def test_generate_market_reports_mean_and_deviation_of_price_changes():
    simulation = generate_market(replace(MARKETS["daily_trend"], strength=0.2), seed=1)
    changes = (simulation.bars["close"] - simulation.bars["open"]) / simulation.volatility
    drift = simulation.drift / simulation.volatility
    assert np.polyfit(drift, changes, 1)[0] == pytest.approx(1, abs=0.15)
    assert np.std(changes - drift) == pytest.approx(1, abs=0.03)


def test_write_market_scores_only_bars_after_history(tmp_path):
    write_market(MARKETS["daily_trend"], 1, tmp_path)
    history = pd.read_csv(tmp_path / "history.csv")
    future = pd.read_csv(tmp_path / "future.csv")
    warm_up = history[-WARM_UP_BAR_COUNT:].reset_index(drop=True)
    pd.testing.assert_frame_equal(future[:WARM_UP_BAR_COUNT], warm_up)
    np.testing.assert_allclose(load_truth(tmp_path).opens[:, 0], future["open"][WARM_UP_BAR_COUNT:])


@pytest.mark.parametrize("name", ["momentum", "faint", "daily_trend"])
def test_layout_costs_equal_those_of_its_settings(name):
    costs = MARKETS[name].layout.costs
    instrument = resolve_instrument(Settings(**costs.settings))
    half_spread = instrument.spread_ticks * instrument.tick_size / 2
    commission = instrument.commission / instrument.point_value
    basis_points = instrument.commission_bps + instrument.slippage_bps
    assert costs.points_per_unit == pytest.approx(half_spread + commission)
    assert costs.fraction_of_value == pytest.approx(basis_points / 1e4)
