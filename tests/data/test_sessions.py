"""Tests of timestamp positions, trading days and resampling by session."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from engine.data.bars import Bars
from engine.data.loading.loader import load_bars
from engine.data.resampling import resample_bars
from engine.data_source import find_source
from engine.runs.data_inspection import inspect_source
from engine.setting_enums import TimestampPosition
from engine.settings import Settings

START = TimestampPosition.START
END = TimestampPosition.END
NEW_YORK = "America/New_York"
CME_SESSION = "17:00 America/Chicago"


def build_times(first_time, last_time, period, day_count=4):
    """Return the naive timestamps of `day_count` sessions, the first ending on 2024-01-08."""
    sessions = []
    for day in pd.bdate_range("2024-01-08", periods=day_count):
        start = day + pd.Timedelta(f"{first_time}:00")
        end = day + pd.Timedelta(f"{last_time}:00")
        if start > end:
            start -= pd.Timedelta(days=1)
        sessions.append(pd.date_range(start, end, freq=period))
    return sessions[0].append(sessions[1:])


def build_frame(times, time_name="time"):
    columns = {"open": 100.0, "high": 101.0, "low": 99.0, "close": 100.0, "volume": 1.0}
    return pd.DataFrame({time_name: times, **columns})


def load_times(times, **overrides):
    return load_bars(build_frame(times), Settings(**overrides))


def build_bars(times, **fields):
    ones = np.ones(len(times))
    return Bars(times.as_unit("ns").asi8, ones, ones, ones, ones, ones, **fields)


def format_days(bars):
    return [str(day) for day in bars.trading_days.astype("M8[D]")]


@pytest.mark.parametrize(
    ("first_time", "last_time", "period", "expected"),
    [
        ("09:31", "16:00", "1min", END),
        ("09:35", "16:00", "5min", END),
        ("09:45", "16:00", "15min", END),
        ("10:00", "16:00", "30min", END),
        ("10:01", "18:50", "1min", END),
        ("17:01", "16:00", "1min", END),
        ("00:01", "00:00", "1min", END),
        ("09:30", "15:59", "1min", START),
        ("09:30", "16:00", "1min", START),
        ("09:30", "16:00", "30min", START),
        ("09:15", "15:30", "15min", START),
        ("09:30", "15:30", "1h", START),
        ("10:00", "16:00", "1h", START),
        ("01:05", "23:50", "5min", START),
    ],
)
def test_load_bars_infers_the_timestamp_position(first_time, last_time, period, expected):
    times = build_times(first_time, last_time, period)
    result = load_times(times)
    assert result.timestamp_position == expected
    assert result.bars.times[0] == times[0].value


@pytest.mark.parametrize("fraction", [0.1, 0.3, 0.6])
def test_load_bars_does_not_take_a_thin_file_for_end_timestamps(fraction):
    times = build_times("09:30", "16:00", "5min", day_count=40)
    is_traded = np.random.default_rng(0).random(len(times)) < fraction
    assert load_times(times[is_traded]).timestamp_position == START


def test_load_bars_reads_the_position_from_the_column_name():
    frame = build_frame(build_times("10:00", "16:00", "1h"), "Close Time")
    assert load_bars(frame, Settings(columns="time:Close Time")).timestamp_position == END


def test_load_bars_uses_the_default_position_only_without_evidence():
    hourly_frame = build_frame(build_times("10:00", "16:00", "1h"))
    minute_frame = build_frame(build_times("09:30", "15:59", "1min"))
    assert load_bars(hourly_frame, Settings(), END).timestamp_position == END
    assert load_bars(minute_frame, Settings(), END).timestamp_position == START


def test_resample_groups_end_timestamps_by_bar_start():
    bars = load_times(build_times("09:31", "16:00", "1min"), resample="30min").bars
    assert f"{bars.timestamps[0]:%H:%M}" == "09:30"
    assert bars.volume.tolist() == [30] * 4 * 13
    assert bars.timestamp_position == START


def test_resample_groups_inclusive_end_timestamps_by_bar_start():
    times = pd.date_range("2024-01-08 00:04:59.999", periods=36, freq="5min")
    assert load_times(times, resample="1h").bars.volume.tolist() == [12, 12, 12]


@pytest.mark.parametrize("timezone", [NEW_YORK, "UTC"])
def test_resample_assigns_sunday_evening_to_monday(timezone):
    times = build_times("18:00", "16:00", "1h", day_count=10)
    bars = load_times(times, resample="1d", instrument="ES", timezone=timezone).bars
    assert bars.timestamps[0] == pd.Timestamp("2024-01-08", tz=timezone)
    assert bars.volume.tolist() == [23] * 10


def test_load_bars_reports_a_session_that_it_moves_to_the_break():
    result = load_times(build_times("17:00", "15:00", "1h"), instrument="ES")
    assert result.bars.session_start == "17:00"
    assert "--timezone" in result.repairs[0]


def test_load_bars_keeps_a_session_that_fits_the_break():
    result = load_times(build_times("23:00", "21:00", "1h"), instrument="ES")
    assert result.bars.session_start == CME_SESSION


def test_resample_keeps_the_finished_last_day_of_a_stock():
    times = build_times("09:30", "15:55", "5min")
    assert len(load_times(times, resample="1d").bars) == 4
    assert len(load_times(times[:-1], resample="1d").bars) == 3


def test_resample_takes_any_period_for_ticks_and_drops_the_last():
    times = pd.date_range("2024-01-08", periods=26, freq="7s")
    assert resample_bars(build_bars(times), "1min", is_tick_data=True).volume.tolist() == [9, 9]


def test_trading_days_follow_daylight_saving_time():
    hours = ["2024-03-07 22:00", "2024-03-07 23:00", "2024-03-11 21:00", "2024-03-11 22:00"]
    bars = build_bars(pd.DatetimeIndex(hours), session_start=CME_SESSION)
    assert format_days(bars) == ["2024-03-07", "2024-03-08", "2024-03-11", "2024-03-12"]


@pytest.mark.parametrize(
    ("first_time", "timezone", "position"),
    [
        ("2024-03-08 00:00", NEW_YORK, START),
        ("2024-03-09 00:00", NEW_YORK, END),
        ("2024-03-07 17:00", NEW_YORK, START),
        ("2024-03-08 17:00", NEW_YORK, END),
        ("2024-03-07 21:00", "UTC", START),
        ("2024-03-08 22:00", "UTC", END),
        ("2024-03-08 23:59:59", "UTC", END),
    ],
)
def test_trading_days_of_daily_bars_are_consecutive(first_time, timezone, position):
    times = pd.date_range(first_time, periods=5, freq="D", tz=timezone)
    bars = build_bars(times, timezone=timezone, timestamp_position=position)
    bars = replace(bars, session_start="17:00 America/New_York")
    assert format_days(bars) == [f"2024-03-{day:02}" for day in range(8, 13)]


def test_inspect_source_shows_time_conventions_and_actions(tmp_path):
    frame = build_frame(build_times("09:35", "16:00", "5min"))
    frame.loc[78:, ["open", "high", "low", "close"]] /= 2
    frame.loc[78, "split"] = 2
    frame.to_csv(tmp_path / "bars.csv", index=False)
    summary = inspect_source(find_source(str(tmp_path / "bars.csv")), Settings(instrument="stock"))
    assert summary.timestamp_position == END
    assert summary.session_start == "00:00"
    assert summary.splits == 1
