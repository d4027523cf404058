import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.bars import PRICE_COLUMNS
from engine.features.dataset import build_dataset
from engine.features.decision_schedule import find_decision_bars
from engine.features.feature_table import MARKET_FEATURES
from engine.features.market_features import (
    compute_lookback_horizons,
    compute_market_features,
    select_lookback_horizons,
)
from tests.helpers import convert_frame_to_bars

HORIZONS = compute_lookback_horizons()
STORED_MANIFEST_PATH = Path(__file__).parents[1] / "stored_runs/format1/finished/run.json"


def compute_feature_frame(frame):
    dataset = build_dataset(convert_frame_to_bars(frame), 15, HORIZONS)
    decision_timestamps = dataset.bars.timestamps[dataset.decisions]
    return pd.DataFrame(dataset.features, decision_timestamps, MARKET_FEATURES)


def read_stored_market_feature_names():
    """Return the 45 market feature names of a released run. Account features follow them."""
    return json.loads(STORED_MANIFEST_PATH.read_text())["features"][:45]


def test_build_dataset_computes_features_of_stored_run_by_name(bars_frame):
    names = tuple(read_stored_market_feature_names())
    bars = convert_frame_to_bars(bars_frame[:2000])
    dataset = build_dataset(bars, 15, HORIZONS, names)
    assert dataset.feature_names == names
    expected = build_dataset(bars, 15, HORIZONS).get_feature("day_sin")
    assert dataset.features[:, names.index("day_sin")].tolist() == expected.tolist()


@given(cutoff_index=st.integers(1500, 2900))
def test_features_do_not_depend_on_later_bars(bars_frame, cutoff_index):
    modified_frame = bars_frame[:3000].copy()
    modified_frame.loc[cutoff_index:, [*PRICE_COLUMNS, "volume"]] *= 3
    last_timestamp = bars_frame["timestamp"][cutoff_index - 1]
    actual = compute_feature_frame(modified_frame)[:last_timestamp]
    expected = compute_feature_frame(bars_frame[:cutoff_index])
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@given(start_index=st.integers(1, 1000), price_scale=st.sampled_from([1e-7, 1, 1e3]))
def test_features_do_not_depend_on_first_bar_or_price_scale(bars_frame, start_index, price_scale):
    modified_frame = bars_frame[start_index:3000].copy()
    modified_frame[list(PRICE_COLUMNS)] *= price_scale
    actual = compute_feature_frame(modified_frame)
    expected = compute_feature_frame(bars_frame[:3000]).loc[actual.index]
    pd.testing.assert_frame_equal(actual, expected, atol=1e-7)


def test_features_match_pandas_reference(bars_frame):
    bars = bars_frame[:2000].set_index("timestamp")
    log_prices = np.log(bars["close"])
    volatility = (log_prices.diff() ** 2).rolling(1400).mean() ** 0.5
    high = bars["high"].rolling(18).max()
    low = bars["low"].rolling(18).min()
    volume = bars["volume"]
    hours = bars.index.hour + bars.index.minute / 60
    expected_features = {
        "trend_9": log_prices.diff(9) / volatility / 3,
        "stretch_9": (log_prices - log_prices.rolling(9).mean()) / volatility / 3,
        "variance_ratio_4": (log_prices.diff(4) ** 2).rolling(1397).mean() / volatility**2 / 4,
        "volume_level_9": np.log(volume.rolling(9).mean() + 0.05 * volume.rolling(1400).mean()),
        "time_of_day": pd.Series(hours / 24, bars.index),
        "channel_18": 2 * (bars["close"] - low) / (high - low) - 1,
        "volatility_level_1400": np.log(volatility),
        "day_sin": pd.Series(np.sin(np.pi * hours / 12), bars.index),
    }

    features = compute_feature_frame(bars_frame[:2000])
    assert features.shape[1] == 45
    for name, values in expected_features.items():
        expected = values[features.index].to_numpy()
        assert features[name].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_features_are_finite_for_constant_prices_and_zero_volume(bars_frame):
    frame = bars_frame[:2000].assign(volume=0, **dict.fromkeys(PRICE_COLUMNS, 5.0))
    bars = convert_frame_to_bars(frame)
    features = compute_market_features(bars, np.arange(1400, 2000), HORIZONS)
    assert np.isfinite(features).all()


def test_select_lookback_horizons_shortens_for_short_training_window():
    assert select_lookback_horizons(350_000)[-1] == 1400
    assert select_lookback_horizons(2000)[-1] == 100
    assert select_lookback_horizons(10) == list(range(1, 12))


def test_find_decision_bars_aligns_to_clock_and_delays_one_decision_for_missing_bar(bars_frame):
    bars = convert_frame_to_bars(bars_frame[3:70].drop(29))
    decision_timestamps = bars.timestamps[find_decision_bars(bars, 15, 0)]
    assert decision_timestamps.minute.tolist() == [14, 30, 44, 59]
