"""Importance, its noise floor and the exposure maps, on policies whose inputs are known."""

from dataclasses import replace

import numpy as np
import pytest

from engine.explain.exposure_maps import (
    build_exposure_grid,
    build_exposure_profile,
    divide_into_bins,
)
from engine.explain.importance import estimate_noise_floor, group_near_copies, rank_features
from engine.features.feature_table import PORTFOLIO_FEATURES
from engine.features.market_features import compute_lookback_horizons
from engine.features.panel_builder import build_panel, find_listings
from engine.features.standardisation import fit_standardisation
from engine.market.account import ACCOUNT_FEATURES
from engine.market.actions import FLAT, encode_action
from engine.market.environment import create_environment
from engine.schemas.forecast import Effect, Term
from engine.settings import Settings
from tests.explain.helpers import create_linear_policy, encode_exposures, replay_actions
from tests.helpers import (
    convert_frame_to_bars,
    create_instrument_panel,
    create_test_plan,
    get_full_window,
)
from tests.portfolio.helpers import create_portfolio_environment, simulate_frame


@pytest.fixture(scope="module")
def panel(bars_frame):
    """Own features: two of noise, and a copy of trend_18 in another unit."""
    bars = convert_frame_to_bars(bars_frame[:10_000])
    horizons = compute_lookback_horizons(200)
    dataset = create_instrument_panel(bars, 5, horizons).datasets[0]
    copy_values = np.zeros(len(bars))
    copy_values[dataset.decisions] = 100 + dataset.get_feature("trend_18")
    rng = np.random.default_rng(0)
    extras = {
        "flow": rng.uniform(0, 10, len(bars)),
        "noise": rng.normal(size=len(bars)),
        "copy": copy_values,
    }
    settings = Settings(decision_interval=5, extra_features=tuple(extras))
    timeline, listings = find_listings({"": replace(bars, extras=extras)}, settings)
    return build_panel(timeline, listings, settings, horizons)


def create_effect(signal, scope="own"):
    term = Term(signal=signal, gate=None, edges=[], coefficients=[1], probability=1)
    fields = {"mean": 0, "strength": 1, "persistence": 0, "log_bayes_factor": 9}
    return Effect(terms=[term], start=None, stop=None, scope=scope, **fields)


def replay_linear_policy(panel, weight_by_column, effects=(), actions=None, **settings):
    """Every other input gets a small random weight, as training leaves it."""
    window = get_full_window(panel)
    norm_stats = fit_standardisation(panel.list_segments(window))
    std = list(norm_stats.std)
    std[panel.feature_names.index("forecast")] = 1.0
    norm_stats = norm_stats.model_copy(update={"std": std, "effects": effects})
    plan = create_test_plan(panel)
    environment = create_environment(panel, window, plan, norm_stats, Settings(instrument="ES"))
    state_dim = environment.features.shape[1] + len(ACCOUNT_FEATURES)
    weights = np.random.default_rng(1).laplace(0, 0.003, state_dim)
    names = [*panel.feature_names, *PORTFOLIO_FEATURES]
    for name, weight in weight_by_column.items():
        weights[names.index(name)] = weight
    if actions is None:
        actions = encode_action(FLAT)
    policy = create_linear_policy(weights)
    return replay_actions(environment, actions, policy, norm_stats, **settings)


def rank_by_name(replay):
    entries, _ = rank_features([replay])
    return {entry.name: entry for entry in entries}


def test_importance_is_the_share_of_variance(panel):
    entries = rank_by_name(replay_linear_policy(panel, {"column:flow": 2, "column:noise": 1}))
    assert list(entries)[:2] == ["column:flow", "column:noise"]
    assert entries["column:flow"].importance == pytest.approx(0.8, abs=0.03)
    assert entries["column:noise"].importance == pytest.approx(0.2, abs=0.03)


def test_shuffle_passes_through_the_forecast(panel):
    entries = rank_by_name(
        replay_linear_policy(panel, {"forecast": 1}, [create_effect("trend_18")])
    )
    assert [name for name, entry in entries.items() if entry.is_above_floor] == ["trend_18"]
    assert entries["trend_18"].changed_decisions == pytest.approx(0.5, abs=0.05)
    assert "forecast" not in entries


def test_own_near_copy_keeps_its_entry(panel):
    entries = rank_by_name(replay_linear_policy(panel, {"trend_18": 1}))
    assert "stretch_37" in entries["trend_18"].members
    assert "column:copy" not in entries["trend_18"].members
    assert entries["column:copy"].near_copy_of[0] == "trend_18"
    assert not entries["column:copy"].is_above_floor


@pytest.mark.parametrize("input_name", ["forecast", "relative:trend_4", "market:trend_4"])
def test_shuffle_passes_through_a_portfolios_inputs(input_name):
    frames = {symbol: simulate_frame(symbol) for symbol in "ABC"}
    panel = create_portfolio_environment(frames).panel
    replay = replay_linear_policy(panel, {input_name: 1}, [create_effect("trend_4", "market")])
    leader = rank_features([replay])[0][0]
    assert leader.name == "trend_4"
    assert leader.importance == pytest.approx(1, abs=0.05)


def test_groups_do_not_chain():
    near_copies = {"a": ["b"], "b": ["a", "c"], "c": ["b"]}
    assert group_near_copies(["a", "c", "b"], near_copies) == [["a", "b"], ["c"]]


def test_noise_floor_is_seldom_exceeded_by_useless_features():
    importances = np.random.default_rng(0).laplace(size=(1000, 45)) ** 2
    false_positives = [row.max() > estimate_noise_floor(row) for row in importances]
    assert 0.03 < np.mean(false_positives) < 0.12


def test_noise_floor_ignores_constant_features():
    assert estimate_noise_floor(np.array([0, 0, 0, 0, 1, 2, 3.0])) == estimate_noise_floor(
        np.array([1, 2, 3.0])
    )


def test_exposure_maps_show_a_threshold_in_the_features_units(panel):
    dataset = panel.datasets[0]
    exposures = (dataset.get_feature("column:flow") > 5) * (dataset.get_feature("column:noise") > 0)
    replay = replay_linear_policy(panel, {}, actions=encode_exposures(exposures))
    profile = build_exposure_profile([replay], "column:flow")
    grid = build_exposure_grid([replay], "column:flow", "column:noise")
    assert profile.bins.edges == pytest.approx(range(11), abs=0.4)
    assert profile.exposures[:4] == [0] * 4
    assert profile.exposures[6:] == pytest.approx([0.5] * 4, abs=0.1)
    assert grid.exposures[4] == pytest.approx([0, 0, 0.5, 1, 1], abs=0.3)
    assert grid.exposures[0] == [0] * 5


@pytest.mark.parametrize(
    ("values", "unit", "expected_labels", "expected_indices"),
    [
        ([0, 0, 0, 1, np.nan], "", ["0", "1"], [0, 0, 0, 1, -1]),
        ([5000.1, 5000.2, 5000.3], "", ["5000.1 to 5000.2", "5000.2 to 5000.3"], [0, 1, 1]),
        ([9.5, 16.25], "hour", ["09:30", "16:15"], [0, 1]),
    ],
)
def test_bins_have_distinct_labels(values, unit, expected_labels, expected_indices):
    bins, indices = divide_into_bins("feature", np.array(values, float), unit, 2)
    assert bins.labels == expected_labels
    assert list(indices) == expected_indices
