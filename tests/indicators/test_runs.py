"""Indicators and joins in `data`, in training and in a stored run."""

import numpy as np
import pandas as pd
import pytest

from engine import api
from engine.data_source import find_source
from engine.errors import InputError
from engine.runs.data_inspection import inspect_source
from engine.settings import parse_settings
from tests.helpers import train_small_run
from tests.portfolio.helpers import create_frame

BAR_COUNT = 120 * 24
SLOW_EMA_WARM_UP = 1727  # ceil(log(1e-5) / log(1 - 2 / 301))


@pytest.fixture(scope="module")
def walk_frame():
    """Return hourly bars of a random walk, with each day's close pasted in by date."""
    closes = 100 * np.exp(np.random.default_rng(3).normal(0, 0.002, BAR_COUNT).cumsum())
    timestamps = pd.date_range("2024-01-01", periods=BAR_COUNT, freq="h", tz="UTC")
    frame = create_frame(closes, timestamps)
    return frame.assign(daily=frame.groupby(timestamps.date)["close"].transform("last"))


@pytest.fixture(scope="module")
def data_directory(walk_frame, tmp_path_factory):
    directory = tmp_path_factory.mktemp("joins")
    walk_frame.to_csv(directory / "bars.csv", index=False)
    daily_closes = walk_frame.groupby(walk_frame["timestamp"].dt.date.rename("date"))[
        "close"
    ].last()
    daily_closes.to_csv(directory / "daily.csv")
    daily_closes[:100].to_csv(directory / "stale.csv")
    return directory


def inspect_walk(directory, expression, join_name=None):
    joins = {"j": directory / join_name} if join_name else {}
    values = {"instrument": "crypto", "indicators": {"x": expression}, "joins": joins}
    return inspect_source(find_source(str(directory / "bars.csv")), parse_settings(values))


def test_data_accepts_joined_daily_close(data_directory):
    summary = inspect_walk(data_directory, "j.close / close", "daily.csv")
    assert summary.cannot_train is None
    assert "look-ahead" not in " ".join(summary.warnings)


def test_data_refuses_daily_close_pasted_by_date(data_directory):
    assert "Look-ahead bias" in inspect_walk(data_directory, "daily / close").cannot_train


def test_data_refuses_join_with_wrong_clock(data_directory, walk_frame):
    early_frame = walk_frame.assign(timestamp=walk_frame["timestamp"] - pd.Timedelta("1h"))
    early_frame.to_csv(data_directory / "early.csv", index=False)
    summary = inspect_walk(data_directory, "return(j.close)", "early.csv")
    assert "Look-ahead bias in join j" in summary.cannot_train


def test_data_previews_indicator(data_directory, walk_frame):
    (feature,) = inspect_walk(data_directory, "lag(close, 2)").features
    assert feature.first_time == walk_frame["timestamp"][2]
    assert feature.warm_up_bars == 2
    assert feature.max == pytest.approx(walk_frame["close"][:-2].max())
    assert feature.last == pytest.approx(walk_frame["close"].iloc[-3])


@pytest.mark.parametrize(
    ("expression", "expected_message"),
    [
        ("close / 0", "Indicator x has no value in training"),
        ("volume", "Indicator x is constant"),
        ("rank(close)", "needs --symbols"),
        ("mean(close, 5001)", "the first 5,000 bars as warm-up"),
    ],
)
def test_data_names_useless_indicator(data_directory, expression, expected_message):
    summary = inspect_walk(data_directory, expression)
    assert expected_message in " ".join([summary.cannot_train or "", *summary.warnings])


def test_data_suggests_near_column(data_directory):
    with pytest.raises(InputError, match=r"no column clse. Did you mean close\?"):
        inspect_walk(data_directory, "rsi(clse, 14)")


@pytest.fixture(scope="module")
def joined_run(data_directory):
    """Return a run whose join ends 20 days before its bars."""
    indicators = {"slow": "close / ema(close, 300)", "move": "native(return(j.close))"}
    return train_small_run(
        data_directory / "bars.csv",
        data_directory / "run",
        instrument="crypto",
        epochs=1,
        updates_per_epoch=16,
        indicators=indicators,
        joins={"j": data_directory / "stale.csv"},
    )


def test_training_warns_of_stale_join(joined_run):
    assert any("The join j is stale" in warning for warning in joined_run.result.warnings)


def test_eval_ignores_rows_appended_to_join(joined_run, data_directory):
    run = api.evaluate(joined_run.directory.path, joins={"j": data_directory / "daily.csv"})
    assert run.result.folds[0].test == joined_run.result.folds[0].test


def test_eval_refuses_changed_join(joined_run, data_directory, tmp_path):
    series = pd.read_csv(data_directory / "daily.csv")
    series.loc[50, "close"] += 1
    series.to_csv(tmp_path / "revised.csv", index=False)
    with pytest.raises(InputError, match="The join j has changed"):
        api.evaluate(joined_run.directory.path, joins={"j": tmp_path / "revised.csv"})


def test_eval_names_option_for_missing_join(joined_run, tmp_path):
    with pytest.raises(InputError, match="pass --join j=PATH"):
        api.evaluate(joined_run.directory.path, joins={"j": tmp_path / "moved.csv"})


def test_signal_on_shortest_file_equals_that_on_whole_file(joined_run, walk_frame):
    short_frame = walk_frame[-SLOW_EMA_WARM_UP - 1 :]
    expected_signal = api.signal(joined_run.directory.path, walk_frame, position=0)
    signal = api.signal(joined_run.directory.path, short_frame, position=0)
    assert signal["action"] == expected_signal["action"]


def test_signal_names_warm_up_of_indicator(joined_run, walk_frame):
    with pytest.raises(
        InputError, match=f"the first {SLOW_EMA_WARM_UP:,} are used only as warm-up"
    ):
        api.signal(joined_run.directory.path, walk_frame[-SLOW_EMA_WARM_UP:])
