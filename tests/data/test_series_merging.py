"""Tests of mixed sources, repeated rows and live rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.errors import InputError
from engine.settings import Settings

AGGREGATIONS = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


def create_frame(frequency, row_count, start="2024-01-01", price=100.0, volatility=0.002):
    """Return a random walk, in which each bar opens at the previous close."""
    times = pd.date_range(start, periods=row_count, freq=frequency, name="time")
    returns = np.random.default_rng(0).normal(0, volatility, row_count)
    prices = (price * np.exp(np.r_[0, returns.cumsum()])).round(2)
    frame = pd.DataFrame({"open": prices[:-1], "close": prices[1:], "volume": 100.0}, times)
    frame["high"] = (frame[["open", "close"]].max(axis=1) + 0.01).round(2)
    frame["low"] = (frame[["open", "close"]].min(axis=1) - 0.01).round(2)
    return frame


def append_row(frame, time, **values):
    """Return `frame` and a copy of its last row, with `time` and `values` replaced."""
    row = frame.iloc[[-1]].assign(**values).set_axis(pd.DatetimeIndex([time], name="time"))
    return pd.concat([frame, row])


def load_files(directory, frames_by_name):
    for name, frame in frames_by_name.items():
        frame.to_csv(directory / f"{name}.csv")
    return load_bars(find_source(str(directory)), Settings())


@pytest.mark.parametrize(
    ("fine", "coarse", "start", "expected"),
    [
        ("1min", "5min", "2024-01-01", "a.csv has 1-minute bars, but b.csv has 5-minute"),
        ("1min", "2min", "2024-03-01", "a.csv has 1-minute bars, but b.csv has 2-minute"),
        ("5min", "B", "2023-12-20", "a.csv has 5-minute bars, but b.csv has 1-day"),
        ("B", "W-MON", "2020-01-06", "a.csv has 1-day bars, but b.csv has 7-day"),
        ("B", "MS", "2020-01-01", "a.csv has 1-day bars, but b.csv has 30-day"),
    ],
)
def test_load_bars_rejects_files_of_different_bar_sizes(tmp_path, fine, coarse, start, expected):
    frames = {"a": create_frame(fine, 100), "b": create_frame(coarse, 30, start)}
    with pytest.raises(InputError, match=f"{expected}.*glob"):
        load_files(tmp_path, frames)


def test_load_bars_rejects_consecutive_bar_sizes_in_one_table():
    frame = pd.concat([create_frame("B", 60, "2023-06-01"), create_frame("5min", 5000)])
    with pytest.raises(InputError, match=r"5-minute bars near .* and 1-day bars near"):
        load_bars(frame, Settings())


def test_load_bars_rejects_daily_bars_sorted_among_intraday_bars():
    intraday_frame = create_frame("15min", 96 * 6).between_time("09:30", "16:00")
    daily_frame = intraday_frame.resample("D").agg(AGGREGATIONS)
    with pytest.raises(InputError, match="5 more rows are daily bars among 15-minute bars"):
        load_bars(pd.concat([intraday_frame, daily_frame]).sort_index(), Settings())


@pytest.mark.parametrize(
    ("names", "start", "price"),
    [
        (("AAPL", "MSFT"), "2024-01-01", 370),
        (("AAPL", "MSFT"), "2024-03-01", 104),
        (("PETR3", "PETR4"), "2024-03-01", 104),
        (("aapl_2024", "msft_2024"), "2024-03-01", 120),
        (("1", "2"), "2024-03-01", 370),
        (("1", "2"), "2024-01-01 12:00", 110),
    ],
)
def test_load_bars_rejects_files_of_different_instruments(tmp_path, names, start, price):
    frames = [create_frame("D", 60), create_frame("D", 60, start, price)]
    with pytest.raises(InputError, match=f"{names[0]}.csv.*different instruments.*glob"):
        load_files(tmp_path, dict(zip(names, frames, strict=True)))


@pytest.mark.parametrize(
    ("names", "price"),
    [(("X_2024-01", "X_2024-03"), 50), (("ESH4", "ESM4"), 103), (("JAN", "MAR"), 103)],
)
def test_load_bars_accepts_split_or_roll_between_files(tmp_path, names, price):
    frames = [create_frame("D", 60), create_frame("D", 60, "2024-03-01", price)]
    assert len(load_files(tmp_path, dict(zip(names, frames, strict=True))).bars) == 120


@seed(11)
@settings(max_examples=15, deadline=None)
@given(st.floats(0.02, 1), st.integers(0, 1000))
def test_load_bars_keeps_every_row_of_sparse_files(tmp_path_factory, density, random_seed):
    frame = create_frame("1min", 1500)
    frame = frame[np.random.default_rng(random_seed).random(len(frame)) < density]
    parts = [frame[:4], frame[4:12], frame[12:-1], frame[-1:]]
    frames = {f"bars_{index}": part for index, part in enumerate(parts)}
    assert len(load_files(tmp_path_factory.mktemp("sparse"), frames).bars) == len(frame)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("volume", [100, 150])
def test_load_bars_keeps_later_values_of_repeated_last_row(step, volume):
    frame = create_frame("D", 10)
    updated_frame = append_row(frame, "2024-01-10", high=111, close=110, volume=volume)
    result = load_bars(updated_frame[::step], Settings())
    assert result.bars.close.tolist() == [*frame["close"][:-1], 110]
    assert "1 repeated last row" in result.repairs[0]


@pytest.mark.parametrize("names", [("1", "2"), ("2", "1")])
def test_load_bars_replaces_live_row_of_earlier_download(tmp_path, names):
    frame = create_frame("D", 20)
    earlier_frame = append_row(frame[:10], "2024-01-10", volume=40).iloc[[*range(9), 10]]
    result = load_files(tmp_path, dict(zip(names, [earlier_frame, frame[5:]], strict=True)))
    assert result.bars.volume.tolist() == [100] * 20


def test_load_bars_rejects_updated_row_before_last_row():
    frame = create_frame("D", 10)
    frame = pd.concat([append_row(frame[:5], "2024-01-05", volume=150), frame[5:]])
    with pytest.raises(InputError, match="same timestamp"):
        load_bars(frame, Settings())


def test_load_bars_keeps_more_precise_of_rounded_repeats():
    frame = create_frame("D", 10)
    result = load_bars(pd.concat([frame, frame + 0.0012]), Settings())
    assert result.bars.volume.tolist() == [100.0012] * 10
    assert "10 repeats of a bar with only a rounding difference" in result.repairs[0]


def test_load_bars_rejects_repeats_that_differ_by_one_cent():
    frame = create_frame("D", 10)
    with pytest.raises(InputError, match="same timestamp"):
        load_bars(pd.concat([frame, frame.assign(high=frame["high"] + 0.01)]), Settings())


@pytest.mark.parametrize(
    ("frequency", "last_time", "expected_count"),
    [
        ("5min", "2024-01-01 00:57:13", 12),
        ("1h", "2024-01-01 11:30", 12),
        ("D", "2024-01-13 16:00", 12),
        ("W-MON", "2024-03-22", 12),
        ("MS", "2024-12-30", 12),
        ("5min", "2024-01-01 01:15", 13),
        ("4h", "2024-01-03 01:00", 13),
        ("D", "2024-01-13 01:00", 13),
        ("W-MON", "2024-03-26", 13),
        ("ME", "2025-01-30", 13),
    ],
)
def test_load_bars_drops_last_row_only_off_grid(frequency, last_time, expected_count):
    result = load_bars(append_row(create_frame(frequency, 12), last_time), Settings())
    assert len(result.bars) == expected_count
    assert len(result.repairs) == 13 - expected_count


def test_load_bars_keeps_live_row_without_repair_bad_prints():
    frame = append_row(create_frame("D", 12), "2024-01-13 16:00")
    assert len(load_bars(frame, Settings(repair_bad_prints=False)).bars) == 13


def test_load_bars_drops_off_grid_row_of_earlier_download(tmp_path):
    frame = create_frame("5min", 30)
    frames = {"1": append_row(frame[:12], "2024-01-01 00:57:13"), "2": frame[8:]}
    assert len(load_files(tmp_path, frames).bars) == 30
