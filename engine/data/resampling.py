"""Aggregates bars into longer periods. Each output bar's timestamp is its period's start."""

from dataclasses import replace

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import (
    DAY_NS,
    HOUR_NS,
    SECOND_NS,
    Bars,
    CorporateAction,
    Roll,
    convert_to_utc,
    format_bar_duration,
)
from engine.data.loading.raw_table import TooFewBarsError
from engine.errors import InputError
from engine.setting_enums import TimestampPosition
from engine.setting_parsers import parse_period_seconds

FIRST_MONDAY_NS = 4 * DAY_NS  # the first Monday after the Unix epoch


def resample_bars(bars: Bars, period: str, is_tick_data: bool = False) -> Bars:
    """Aggregate `bars` into bars of length `period`, dropping an incomplete last period.

    Periods of whole days consist of sessions, and start at local midnight of their first day.
    With `is_tick_data`, the bars are sparse seconds, whose last period is always incomplete.
    """
    period_ns = parse_period_seconds(period) * SECOND_NS
    if not is_tick_data and period_ns % bars.bar_duration_ns:
        raise InputError(
            f"--resample {period} must be a multiple of the duration of the input's "
            f"{format_bar_duration(bars.bar_duration_ns)} bars."
        )
    local_times = bars.local_times_ns if period_ns % DAY_NS else bars.session_times_ns
    offsets_in_period = (local_times - FIRST_MONDAY_NS) % period_ns
    # Periods of up to an hour are grouped in UTC, so that the local hour that repeats at the end
    # of daylight saving time remains two separate hours.
    uses_local_time = period_ns > HOUR_NS
    bar_times = local_times if uses_local_time else bars.start_times
    period_starts = bar_times - offsets_in_period
    first_indices = np.flatnonzero(np.diff(period_starts, prepend=period_starts[0] - 1) > 0)
    last_indices = np.append(first_indices[1:], len(bars)) - 1
    period_times = period_starts[first_indices]
    if uses_local_time:
        period_times = convert_to_utc(period_times, bars.timezone)

    # Prices before a mid-period roll, dividend or split are rescaled to the period's last bar.
    factors = bars.adjustment_factors
    bar_counts = last_indices - first_indices + 1
    price_scale = factors / np.repeat(factors[last_indices], bar_counts)
    volume_scale = np.repeat(bars.share_counts[last_indices], bar_counts) / bars.share_counts
    resampled_bars = replace(
        bars,
        times=period_times,
        open=(bars.open * price_scale)[first_indices],
        high=np.maximum.reduceat(bars.high * price_scale, first_indices),
        low=np.minimum.reduceat(bars.low * price_scale, first_indices),
        close=bars.close[last_indices],
        volume=np.add.reduceat(bars.volume * volume_scale, first_indices),
        extras={name: values[last_indices] for name, values in bars.extras.items()},
        rolls=_resample_rolls(bars, last_indices, period_times),
        corporate_actions=_resample_corporate_actions(bars, last_indices, period_times),
        timestamp_position=TimestampPosition.START,
    )
    if is_tick_data or _is_last_period_incomplete(offsets_in_period, last_indices):
        resampled_bars = resampled_bars[:-1]
    if len(resampled_bars) < 2:
        raise TooFewBarsError(
            f"--resample {period} leaves too few bars: expected at least 2, "
            f"got {len(resampled_bars)}."
        )
    return resampled_bars


def _resample_corporate_actions(
    bars: Bars, last_indices: IntArray, period_times: IntArray
) -> tuple[CorporateAction, ...]:
    """Combine the actions of each period into one at its start."""
    last_times = bars.times[last_indices]
    actions_by_period: dict[int, CorporateAction] = {}
    for action in bars.corporate_actions:
        period_index = int(np.searchsorted(last_times, action.time))
        if period_index == 0:
            continue
        time = int(period_times[period_index])
        earlier = actions_by_period.get(period_index, CorporateAction(time))
        actions_by_period[period_index] = CorporateAction(
            time,
            dividend=earlier.dividend / action.split_ratio + action.dividend,
            split_ratio=earlier.split_ratio * action.split_ratio,
        )
    return tuple(actions_by_period.values())


def _resample_rolls(bars: Bars, last_indices: IntArray, period_times: IntArray) -> tuple[Roll, ...]:
    """Move each roll to the start of its period, keeping the last roll of each period."""
    factors = bars.adjustment_factors
    rolls_by_period = {}
    for roll in bars.rolls:
        period_index = int(np.searchsorted(bars.times[last_indices], roll.time))
        if period_index == 0:
            continue
        previous_last_index = last_indices[period_index - 1]
        adjusted_close = bars.close[previous_last_index] * factors[previous_last_index]
        price = adjusted_close / factors[last_indices[period_index]]
        rolls_by_period[period_index] = roll._replace(
            time=int(period_times[period_index]), price=float(price)
        )
    return tuple(rolls_by_period.values())


def _is_last_period_incomplete(offsets_in_period: IntArray, last_indices: IntArray) -> bool:
    """Return whether the last period ends earlier than the median of the five before it."""
    if len(last_indices) <= 1:
        return False
    median_end_offset = np.median(offsets_in_period[last_indices[-6:-1]])
    return bool(offsets_in_period[-1] < median_end_offset)
