"""Decide by the clock which bars have closed, and whether the latest one is out of date."""

import numpy as np

from engine.data.bars import DAY_NS, HOUR_NS, MINUTE_NS, Bars
from engine.data.end_times import compute_end_times
from engine.errors import InputError
from engine.settings import Settings
from engine.text import format_count

GAP_HISTORY_NS = 30 * DAY_NS
MAX_UNCONFIRMED_PRICE_RATIO = 3.0


def select_closed_bars(bars: Bars, settings: Settings, now_ns: int) -> tuple[Bars, list[str]]:
    """Return the bars that have closed by `now_ns`, and warnings about the others and their age."""
    closed_count = int(np.searchsorted(compute_end_times(bars, settings), now_ns, side="right"))
    if closed_count < 2:
        raise InputError(
            f"Only {closed_count} of {len(bars):,} bars have closed: the first is timestamped "
            f"{bars.timestamps[0]:%Y-%m-%d %H:%M %Z}, expected a time in the past."
        )
    warnings = []
    if closed_count < len(bars):
        open_bars = format_count(len(bars) - closed_count, "bar")
        warning = (
            f"Left out {open_bars} not yet closed, from "
            f"{bars.timestamps[closed_count]:%Y-%m-%d %H:%M %Z}."
        )
        if bars.start_times[-1] > now_ns:
            warning += " The file has timestamps in the future, so check --timezone."
        warnings.append(warning)
    bars = bars[:closed_count]
    if _is_last_close_implausible(bars):
        warnings.append(
            f"Left out the bar of {bars.timestamps[-1]:%Y-%m-%d %H:%M %Z} as a likely bad print: "
            f"its close is {bars.close[-1]:.6g}, after {bars.close[-2]:.6g}."
        )
        bars = bars[:-1]
    return bars, [*warnings, *_format_staleness_warnings(bars, settings, now_ns)]


def _is_last_close_implausible(bars: Bars) -> bool:
    """No later bar can show that the last close is a bad print, so its size has to."""
    previous_close, last_close = bars.close[-2:] * bars.adjustment_factors[-2:]
    return bool(abs(np.log(last_close / previous_close)) > np.log(MAX_UNCONFIRMED_PRICE_RATIO))


def _format_staleness_warnings(bars: Bars, settings: Settings, now_ns: int) -> list[str]:
    """Warn if a decision is overdue, allowing for the gaps that follow this time of day."""
    age_ns = now_ns - int(compute_end_times(bars, settings)[-1])
    is_recent = bars.times[:-1] >= bars.times[-1] - GAP_HISTORY_NS
    times_of_day = bars.local_times_ns % DAY_NS
    is_comparable = is_recent & (times_of_day[:-1] == times_of_day[-1])
    longest_gap_ns = np.diff(bars.times)[is_comparable].max(initial=bars.bar_duration_ns)
    if age_ns <= longest_gap_ns + (settings.decision_interval or 1) * bars.bar_duration_ns:
        return []
    age = f"{age_ns / MINUTE_NS:.0f} minutes"
    if age_ns >= 2 * DAY_NS:
        age = f"{age_ns / DAY_NS:,.0f} days"
    elif age_ns >= 2 * HOUR_NS:
        age = f"{age_ns / HOUR_NS:.0f} hours"
    return [f"The data is stale: its latest bar closed {age} ago, so this signal is out of date."]
