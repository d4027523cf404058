"""Build the simulator's per-bar inputs: prices, events, financing and the ends of sessions."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.array_types import ArrayDict, FloatArray
from engine.data.bars import DAY_NS, YEAR_NS, Bars, format_bar_duration
from engine.data.funding import load_funding_history
from engine.errors import InputError
from engine.instruments import resolve_instrument
from engine.settings import Settings

RECENT_SESSION_COUNT = 11  # from which the closing time of an unfinished session is predicted


def build_bar_arrays(bars: Bars, settings: Settings) -> ArrayDict:
    """Return the fields of MarketArrays that have a value for each bar."""
    check_flat_overnight(bars, settings)
    instrument = resolve_instrument(settings)
    must_flatten = np.zeros(len(bars), bool)
    if settings.flat_overnight:
        must_flatten = mark_bars_before_session_close(bars)
    if isinstance(instrument.funding_rate, str):
        history = load_funding_history(Path(instrument.funding_rate), bars.timezone)
        funding_fractions = history.sum_payments(bars.start_times)
    else:
        funding_fractions = _accrue_yearly_rate(bars, instrument.funding_rate)
    return {
        "open": bars.open,
        "high": bars.high,
        "low": bars.low,
        "close": bars.close,
        "has_trades": bars.has_trades,
        "roll_prices": bars.roll_prices,
        "split_ratios": bars.split_ratios,
        "dividends": bars.dividends,
        "borrow_fractions": _accrue_yearly_rate(bars, instrument.borrow_rate),
        "funding_fractions": funding_fractions,
        "must_flatten": must_flatten,
    }


def _accrue_yearly_rate(bars: Bars, rate: float) -> FloatArray:
    """Return the part of `rate` that accrues between each bar's open and the previous bar's."""
    if not rate:
        return np.zeros(len(bars))
    return np.diff(bars.times, prepend=bars.times[0]) * (rate / YEAR_NS)


def check_flat_overnight(bars: Bars, settings: Settings) -> None:
    if settings.flat_overnight and bars.bar_duration_ns >= DAY_NS:
        raise InputError(
            "flat_overnight=true needs intraday bars, but these are "
            f"{format_bar_duration(bars.bar_duration_ns)} bars."
        )


def mark_bars_before_session_close(bars: Bars) -> NDArray[np.bool_]:
    """Mark each bar that precedes the last traded bar of a session.

    The schedule of sessions is known in advance, so this reveals nothing about prices. The last
    session of `bars` may be unfinished, and is taken to close when the recent ones did.
    """
    traded_indices = np.flatnonzero(bars.has_trades)
    is_closing = np.diff(bars.trading_days[traded_indices]) != 0
    closing_indices = traded_indices[:-1][is_closing]
    is_closing_bar = np.zeros(len(bars) + 1, bool)  # the extra element is the bar still to come
    is_closing_bar[closing_indices] = True
    if len(closing_indices):
        times_in_session = bars.session_times_ns % DAY_NS
        closing_time = np.median(times_in_session[closing_indices[-RECENT_SESSION_COUNT:]])
        if times_in_session[-1] >= closing_time:
            is_closing_bar[traded_indices[-1]] = True
        elif times_in_session[-1] + bars.bar_duration_ns >= closing_time:
            is_closing_bar[-1] = True
    return is_closing_bar[1:]
