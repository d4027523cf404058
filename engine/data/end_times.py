"""The time at which each bar closes, and its prices become known."""

import numpy as np
import pandas as pd

from engine.array_types import IntArray
from engine.data.bars import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS, Bars
from engine.setting_enums import TimestampPosition
from engine.setting_parsers import parse_session_start
from engine.settings import Settings

US_STOCK_CLOSE_NS = 16 * HOUR_NS  # in New York
OTHER_STOCK_CLOSE_NS = 17 * HOUR_NS + 35 * MINUTE_NS  # local time; Europe's closing auctions
CME_BREAK_NS = HOUR_NS  # between the close of a session and the start of the next


def has_weekend_bars(bars: Bars) -> bool:
    return not np.is_busday(bars.trading_days.astype("M8[D]")).all()


def _is_stock(settings: Settings) -> bool:
    return (settings.instrument or "").lower() == "stock"


def has_session_close(bars: Bars, settings: Settings) -> bool:
    """Return whether the preset or an evening's session_start gives the time of a day's close."""
    start_seconds, _ = parse_session_start(bars.session_start)
    return _is_stock(settings) or start_seconds * SECOND_NS > DAY_NS // 2


def compute_end_times(bars: Bars, settings: Settings) -> IntArray:
    """Return the time at which each bar closes. A bar of a day or more closes with its session."""
    if bars.timestamp_position == TimestampPosition.END:
        return bars.times
    period_ends = bars.times + bars.bar_duration_ns
    if bars.bar_duration_ns < DAY_NS:
        # A session's first bar may be shorter than the others.
        period_ends[:-1] = np.minimum(period_ends[:-1], bars.times[1:])
        return period_ends
    if not has_session_close(bars, settings):
        return period_ends

    last_days = bars.trading_days + bars.bar_duration_ns // DAY_NS - 1
    start_seconds, timezone = parse_session_start(bars.session_start)
    is_stock = _is_stock(settings)
    if is_stock and bars.timezone.startswith(("UTC", "America/", "US/")):
        close_ns = US_STOCK_CLOSE_NS
        timezone = "America/New_York"
    elif is_stock:
        close_ns = OTHER_STOCK_CLOSE_NS
    else:
        close_ns = start_seconds * SECOND_NS
        if timezone == "America/Chicago":
            close_ns -= CME_BREAK_NS
    if not has_weekend_bars(bars):  # a week closes on its Friday
        last_dates = np.busday_offset(last_days.astype("M8[D]"), 0, roll="backward")
        last_days = last_dates.astype(np.int64)
    local_closes = pd.DatetimeIndex((last_days * DAY_NS + close_ns).view("M8[ns]"))
    closes = local_closes.tz_localize(
        timezone or bars.timezone, ambiguous=np.ones(len(bars), bool), nonexistent="shift_forward"
    )
    return closes.tz_convert(None).to_numpy().view(np.int64)
