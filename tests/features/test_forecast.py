"""The forecast finds planted effects, and nothing in a random walk."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.bars import PRICE_COLUMNS
from engine.features.forecast.prediction import compute_forecasts, compute_terms
from engine.features.market_features import compute_lookback_horizons
from engine.features.normalisation import fit_norm_stats, normalise_features
from engine.features.walk_forward_split import Window
from engine.schemas.forecast import Effect, Term
from engine.schemas.manifest import NormStats
from tests.helpers import convert_frame_to_bars, create_instrument_panel, get_full_window

BAR_COUNT = 12_000
WARM_UP_BAR_COUNT = 200
TRAINING_WINDOW = Window(0, 9000)
LATER_ROWS = slice(9100, -1)
TIMES = pd.date_range("2020-01-01", periods=BAR_COUNT, freq="h", tz="UTC")
HOURS = TIMES.hour.to_numpy()


def compute_past_mean(values, span):
    """Return the mean of the `span` values before each, at unit variance."""
    return pd.Series(values).rolling(span).sum().shift().fillna(0).to_numpy() / span**0.5


def simulate_panel(compute_drift, seed=0, bounce=0.0):
    """Return hourly bars' panel, and the true drift of the bar after each decision."""
    rng = np.random.default_rng(seed)
    shocks = rng.standard_normal(BAR_COUNT)
    activity = compute_past_mean(rng.standard_normal(BAR_COUNT), 100)
    drift = compute_drift(compute_past_mean(shocks, 14), activity) + np.zeros(BAR_COUNT)
    prices = 100 * np.exp(0.001 * np.r_[0, np.cumsum(shocks + drift)])
    opens, closes = (prices[:-1], prices[1:]) * (1 + bounce * rng.choice([-1, 1], (2, BAR_COUNT)))
    frame = pd.DataFrame({"timestamp": TIMES, "open": opens, "close": closes})
    frame["high"] = np.maximum(opens, closes)
    frame["low"] = np.minimum(opens, closes)
    frame["volume"] = 1000 * np.exp(0.5 * activity + np.sin(2 * np.pi * HOURS / 24))
    horizons = compute_lookback_horizons(WARM_UP_BAR_COUNT)
    panel = create_instrument_panel(convert_frame_to_bars(frame), 1, horizons)
    return panel, np.r_[drift[WARM_UP_BAR_COUNT + 1 :], 0]


def compute_inputs(panel):
    norm_stats = fit_norm_stats(panel, TRAINING_WINDOW)
    (inputs,) = normalise_features(panel, get_full_window(panel), norm_stats)
    return inputs


def compute_forecast(panel):
    return compute_inputs(panel)[:, panel.feature_names.index("forecast")]


def build_step_gains(first_gain, second_gain):
    return np.where(np.arange(BAR_COUNT) < 4700, first_gain, second_gain)


DRIFTS = {
    "trend": lambda trend, activity: 0.1 * trend,
    "reversion": lambda trend, activity: -0.1 * trend,
    "volume_gate": lambda trend, activity: 0.12 * trend * np.sign(activity),
    "session_gate": lambda trend, activity: 0.12 * trend * np.where(HOURS < 12, 1, -1),
    "season": lambda trend, activity: 0.15 * np.sin(4 * np.pi * HOURS / 24),
    "reversed": lambda trend, activity: trend * build_step_gains(0.15, -0.15),
    "begun": lambda trend, activity: trend * build_step_gains(0, 0.15),
}


@pytest.mark.parametrize("name", DRIFTS)
def test_forecast_follows_planted_drift_on_later_bars(name):
    panel, drift = simulate_panel(DRIFTS[name])
    forecast = compute_forecast(panel)
    assert np.corrcoef(forecast[LATER_ROWS], drift[LATER_ROWS])[0, 1] > 0.7


def test_effect_has_planted_strength_and_persistence():
    panel, _ = simulate_panel(DRIFTS["reversion"])
    (effect,) = fit_norm_stats(panel, TRAINING_WINDOW).effects
    assert effect.strength == pytest.approx(0.1, abs=0.025)
    assert effect.persistence == pytest.approx(13 / 14, abs=0.05)


def test_forecast_is_zero_after_effect_has_ended():
    panel, _ = simulate_panel(lambda trend, activity: trend * build_step_gains(0.2, 0))
    forecast = compute_forecast(panel)
    assert forecast[:4000].std() == pytest.approx(1, abs=0.2)
    assert not forecast[5500:].any()


@pytest.mark.parametrize("drift", [0, 0.1], ids=["random_walk", "drift"])
def test_random_walks_rarely_give_effects(drift):
    panels = [simulate_panel(lambda trend, activity: drift, seed)[0] for seed in range(6)]
    effect_counts = [len(fit_norm_stats(each, TRAINING_WINDOW).effects) for each in panels]
    assert sum(effect_counts) <= 1


def test_bid_ask_bounce_is_no_effect_on_last_return():
    panel, _ = simulate_panel(lambda trend, activity: 0, bounce=0.0003)
    returns = np.diff(np.log(panel.listings[0].bars.close))
    assert np.corrcoef(returns[1:], returns[:-1])[0, 1] < -0.05
    assert not fit_norm_stats(panel, TRAINING_WINDOW).effects


@settings(max_examples=3)
@given(factor=st.floats(0.5, 2))
def test_norm_stats_do_not_depend_on_bars_after_training_window(factor):
    panel, _ = simulate_panel(DRIFTS["trend"])
    bars = panel.listings[0].bars
    is_later = np.arange(BAR_COUNT) >= panel.get_step_range(TRAINING_WINDOW).stop
    factors = np.where(is_later, factor, 1)
    columns = {name: getattr(bars, name) * factors for name in (*PRICE_COLUMNS, "volume")}
    changed_panel = create_instrument_panel(replace(bars, **columns), 1, panel.horizons)
    expected = fit_norm_stats(panel, TRAINING_WINDOW)
    assert fit_norm_stats(changed_panel, TRAINING_WINDOW) == expected


def test_long_run_of_unchanged_prices_does_not_hide_effect():
    panel, _ = simulate_panel(DRIFTS["reversion"])
    bars = panel.listings[0].bars
    columns = {name: getattr(bars, name).copy() for name in PRICE_COLUMNS}
    for prices in columns.values():
        prices[1000:1400] = bars.close[999]
    panel = create_instrument_panel(replace(bars, **columns), 1, panel.horizons)
    effects = fit_norm_stats(panel, TRAINING_WINDOW).effects
    assert effects[0].strength == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"gate": "unknown"}, "found .'unknown'"), ({"coefficients": []}, "coefficients, found 0")],
)
def test_norm_stats_reject_damaged_term(change, message):
    panel, _ = simulate_panel(DRIFTS["reversion"])
    document = fit_norm_stats(panel, TRAINING_WINDOW).model_dump()
    document["effects"][0]["terms"][0].update(change)
    with pytest.raises(ValueError, match=message):
        NormStats.model_validate(document)


def test_seasonal_feature_is_relative_to_its_time_of_day():
    panel, _ = simulate_panel(lambda trend, activity: 0)
    column = panel.feature_names.index("volume_level_9")
    z_scores = compute_inputs(panel)[:9000, column]
    hourly_means = pd.Series(z_scores).groupby(HOURS[WARM_UP_BAR_COUNT:][:9000]).mean()
    assert hourly_means.abs().max() < 0.05


GATED_TERM = Term(signal="a", gate="b", edges=[0], coefficients=[-1, 2], probability=1)
Z_SCORES = np.array([[1, -1], [3, 1], [5, 1]], np.float32)


def test_compute_terms_multiplies_signal_by_coefficient_of_gate_bin():
    assert compute_terms([GATED_TERM], Z_SCORES, ["a", "b"]).tolist() == [-1, 6, 10]


def test_compute_forecasts_applies_effect_from_its_start():
    effect = Effect(
        terms=[GATED_TERM],
        start=TIMES[1],
        stop=None,
        mean=1,
        strength=1,
        persistence=0.75,
        log_bayes_factor=9,
    )
    times = TIMES[:3].as_unit("ns").asi8
    forecasts = compute_forecasts([effect], {"own": Z_SCORES}, ["a", "b"], times)
    assert forecasts.tolist() == [[0, 0], [5, 20], [9, 36]]
