"""A joined row appears once its own period has closed."""

import numpy as np
import pandas as pd
import pytest

from engine.errors import InputError
from engine.setting_enums import TimestampPosition
from tests.indicators.helpers import create_bars, evaluate_expression, write_file

DAILY_SERIES = "DATE,VIXCLS\n2024-01-02,1\n2024-01-03,2\n2024-01-04,.\n2024-01-05,6\n"
DAILY_BARS = "date,open,high,low,close\n2024-01-02,1,1,1,1\n2024-01-03,2,2,2,2\n"
HOURLY_SERIES = "time,value\n2024-01-03 09:00,1\n2024-01-03 10:00,2\n2024-01-03 11:00,3\n"
MONTHLY_SERIES = "date,cpi\n2023-12-01,1\n2024-01-01,2\n2024-02-01,3\n"
# Each timestamp is the bar's close.
HOURLY_BARS = create_bars(np.full(1500, 100), timestamp_position=TimestampPosition.END)


def evaluate_join(directory, text, expression="j.close", bars=HOURLY_BARS, join=None, **settings):
    joins = {"j": {"path": write_file(directory, text), **(join or {})}}
    values = evaluate_expression(expression, bars, joins=joins, **settings)
    return pd.Series(values, bars.timestamps)


@pytest.mark.parametrize(
    ("text", "join", "expected_utc_time"),
    [
        (DAILY_SERIES, {}, "2024-01-04 08:00"),
        (DAILY_SERIES, {"timezone": "Asia/Tokyo"}, "2024-01-03 15:00"),
        (DAILY_SERIES, {"timestamp_position": "end"}, "2024-01-04 08:00"),
        (DAILY_SERIES, {"timezone": "UTC", "delay": "2h"}, "2024-01-04 02:00"),
        (DAILY_BARS, {}, "2024-01-04 08:00"),
        (DAILY_BARS, {"instrument": "stock"}, "2024-01-03 21:00"),
        (HOURLY_SERIES, {}, "2024-01-03 11:00"),
        (HOURLY_SERIES, {"timestamp_position": "end"}, "2024-01-03 10:00"),
        (HOURLY_SERIES, {"timezone": "America/Chicago"}, "2024-01-03 17:00"),
        (HOURLY_SERIES.replace(":00,", ":00+01:00,"), {}, "2024-01-03 10:00"),
        ("date,x\n2023-12-25,1\n2024-01-01,2\n2024-01-08,3\n", {}, "2024-01-08 08:00"),
        (MONTHLY_SERIES, {}, "2024-02-01 08:00"),
        (MONTHLY_SERIES.replace("-01,", "-01 00:00+09:00,"), {}, "2024-01-31 15:00"),
        ("date,x\n2023-12-29,1\n2024-01-31,2\n2024-02-29,3\n", {}, "2024-02-01 08:00"),
    ],
)
def test_row_appears_when_its_period_has_closed(tmp_path, text, join, expected_utc_time):
    values = evaluate_join(tmp_path, text, join=join)
    assert values.index[values == 2][0] == pd.Timestamp(expected_utc_time, tz="UTC")


def test_naive_intraday_join_has_time_zone_of_run(tmp_path):
    values = evaluate_join(tmp_path, HOURLY_SERIES, timezone="America/Chicago")
    assert values.index[values == 2][0] == pd.Timestamp("2024-01-03 17:00", tz="UTC")


@pytest.mark.parametrize(("instrument", "expected_hour"), [("stock", 21), (None, 12)])
def test_daily_bar_sees_join_up_to_its_earliest_close(tmp_path, instrument, expected_hour):
    rows = [f"2024-01-03 {hour:02}:00Z,{hour + 1}" for hour in range(24)]
    bars = create_bars([100] * 3, start="2024-01-02", frequency="B")
    values = evaluate_join(tmp_path, "\n".join(["time,x", *rows]), bars=bars, instrument=instrument)
    assert values["2024-01-03"] == expected_hour


def test_lag_counts_traded_bars(tmp_path):
    changes = evaluate_join(tmp_path, DAILY_SERIES, "j.close - lag(j.close, 1)")
    assert changes["2024-01-06 07:00":"2024-01-06 09:00"].tolist() == [0, 4, 0]


def test_native_counts_joined_rows_that_have_a_value(tmp_path):
    changes = evaluate_join(tmp_path, DAILY_SERIES, "native(change(j.close, 1))")
    assert changes["2024-01-06 07:00":"2024-01-06 09:00"].tolist() == [1, 4, 4]


def test_join_column_may_be_named_like_keyword(tmp_path):
    text = "date,Yield,return\n2024-01-02,1,2\n2024-01-03,5,3\n"
    assert evaluate_join(tmp_path, text, "j.yield - j.return").iloc[-1] == 2


def test_join_selects_symbol_and_column(tmp_path):
    text = "date,symbol,10 Yr,Rate\n2024-01-02,A,1,0\n2024-01-02,B,-2,0\n2024-01-03,B,-3,0\n"
    assert evaluate_join(tmp_path, text, "j._10_yr", join={"symbol": "B"}).iloc[-1] == -3


@pytest.mark.parametrize(
    ("text", "expression", "expected_message"),
    [
        (DAILY_SERIES, "j.vixcl", r"Did you mean j.vixcls\?"),
        (DAILY_BARS, "j.clos", r"Did you mean j.close\?"),
        ("date,a,b\n2024-01-02,1,2\n2024-01-03,1,2\n", "j.close", "It has j.a and j.b"),
        (DAILY_SERIES + "2024-01-05,7\n", "j.close", "different values for 2024-01-05"),
        ("no table", "j.close", "Join j: series.csv holds no series"),
    ],
)
def test_join_error_names_its_cause(tmp_path, text, expression, expected_message):
    with pytest.raises(InputError, match=expected_message):
        evaluate_join(tmp_path, text, expression)


def test_weekly_rows_after_daily_ones_are_refused(tmp_path):
    dates = pd.date_range("2023-01-02", periods=70).append(
        pd.date_range("2023-03-13", periods=20, freq="W-MON")
    )
    text = pd.DataFrame({"date": dates, "x": range(len(dates))}).to_csv(index=False)
    with pytest.raises(InputError, match="1-day rows, but 7-day rows from 2023-03-13"):
        evaluate_join(tmp_path, text)
