"""The two clocks of a join. Where a time is uncertain, a row is late and a decision is early."""

import numpy as np
import pandas as pd

from engine.array_types import IntArray
from engine.data.bars import (
    DAY_NS,
    HOUR_NS,
    SECOND_NS,
    YEAR_NS,
    Bars,
    convert_to_local_times,
    convert_to_utc,
    round_up_end_times,
)
from engine.data.end_times import compute_end_times, has_session_close, has_weekend_bars
from engine.setting_enums import TimestampPosition
from engine.setting_own_features import Join
from engine.setting_parsers import parse_period_seconds
from engine.settings import Settings

WEEK_NS = 7 * DAY_NS
MIN_MONTH_NS = 28 * DAY_NS
LATEST_ZONE_DELAY_NS = 8 * HOUR_NS  # US Pacific time; no market's day ends later
EARLIEST_CLOSE_NS = 12 * HOUR_NS  # local time; no market's day ends earlier
FIRST_WEEK_ENDING_WEEKDAY = 3  # a week that is dated Thursday to Sunday may end on that date


def compute_known_times(
    rows: Bars, period_ns: int, join: Join, settings: Settings, has_timezone: bool
) -> IntArray:
    """Return the time from which each of `rows` may be used. `settings` are those of `join`."""
    is_daily = period_ns >= DAY_NS
    states_session = bool(join.instrument or join.session_start)
    is_start = rows.timestamp_position == TimestampPosition.START
    if not is_daily and is_start:
        times = rows.times + period_ns
    elif not is_daily:
        times = round_up_end_times(rows.times, period_ns)
    elif is_start and period_ns == DAY_NS and states_session and has_session_close(rows, settings):
        times = compute_end_times(rows, settings)
    else:
        times = _compute_period_ends(rows, period_ns)
        if not (has_timezone or join.timezone):
            times = times + LATEST_ZONE_DELAY_NS
    if join.delay:
        times = times + parse_period_seconds(join.delay) * SECOND_NS
    return np.maximum.accumulate(times + -times % 1000)  # a stored time has whole microseconds


def _compute_period_ends(rows: Bars, period_ns: int) -> IntArray:
    local_times = convert_to_local_times(rows.times, rows.timezone)
    if rows.timestamp_position == TimestampPosition.END:
        # A midnight, which for a week or a month may be another zone's, names the last day.
        starts_last_day = (local_times % DAY_NS == 0) | (period_ns > DAY_NS)
        local_ends = round_up_end_times(local_times + DAY_NS * starts_last_day, DAY_NS)
    elif period_ns < MIN_MONTH_NS:
        local_ends = local_times + period_ns
    else:
        months = pd.DateOffset(months=round(12 * period_ns / YEAR_NS))
        # East of the clock's zone, a month starts on the last day of the one before.
        next_days = pd.DatetimeIndex((local_times + DAY_NS).view("M8[ns]"))
        local_ends = (next_days + months).to_numpy().view(np.int64) - DAY_NS
    return convert_to_utc(local_ends, rows.timezone)


def compute_decision_times(bars: Bars, settings: Settings) -> IntArray:
    """Return the earliest time at which each of the traded `bars` may have closed."""
    if len(bars) < 2:  # a listing of one bar has no duration
        return bars.times
    duration_ns = bars.bar_duration_ns
    if bars.timestamp_position == TimestampPosition.END:
        return round_up_end_times(bars.times, duration_ns)
    end_times = compute_end_times(bars, settings)
    if duration_ns < DAY_NS:
        return end_times

    days = bars.trading_days
    last_days = days + duration_ns // DAY_NS - 1
    is_close_known = np.full(len(bars), has_session_close(bars, settings) or has_weekend_bars(bars))
    if duration_ns >= WEEK_NS:
        weekdays = pd.DatetimeIndex(days.astype("M8[D]")).dayofweek.to_numpy()
        may_be_last_day = (weekdays >= FIRST_WEEK_ENDING_WEEKDAY) | (duration_ns >= MIN_MONTH_NS)
        last_days = np.where(may_be_last_day, days, last_days)
        is_close_known &= ~may_be_last_day
    last_dates = np.busday_offset(last_days.astype("M8[D]"), 0, roll="backward")
    local_noons = last_dates.astype(np.int64) * DAY_NS + EARLIEST_CLOSE_NS
    earliest_times = np.minimum(end_times, convert_to_utc(local_noons, bars.timezone))
    return np.where(is_close_known, end_times, earliest_times)
