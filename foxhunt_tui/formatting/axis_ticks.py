"""Tick positions and labels for numeric and date axes."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86_400
FIXED_STEPS_SECONDS = (
    *(hours * SECONDS_PER_HOUR for hours in (1, 3, 6, 12)),
    *(days * SECONDS_PER_DAY for days in (1, 2, 4, 7, 14)),
)
CALENDAR_STEPS_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000)

Ticks = tuple[list[float], list[str]]  # (positions, labels)


def compute_numeric_ticks(low: float, high: float, max_count: int, unit: str = "") -> Ticks:
    """Return at most `max_count` ticks in [low, high], 1, 2 or 5 times a power of ten apart."""
    magnitude = 10.0 ** math.floor(math.log10((high - low) / max_count))
    for multiplier in (1, 2, 5, 10, 20):
        step = magnitude * multiplier
        tick_indices = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        if len(tick_indices) <= max_count:
            break
    positions = [index * step for index in tick_indices]
    labels = [_format_numeric_label(position, step) + unit for position in positions]
    return positions, labels


def _format_numeric_label(value: float, step: float) -> str:
    if step >= 1000 and abs(value) < 1e7:
        return f"{value / 1000:g}k" if value else "0"
    return f"{value:z.10g}"


def compute_axis_range(values: Sequence[float]) -> tuple[float, float]:
    """Return the minimum and maximum of `values`, padded if all the values are equal."""
    low = min(values)
    high = max(values)
    has_spread = high - low > 1e-9 * max(1, abs(high))
    margin = 0.0 if has_spread else max(abs(high) / 10, 1.0)
    return low - margin, high + margin


def compute_date_ticks(
    start_timestamp: float, end_timestamp: float, max_count: int, timezone: str = "UTC"
) -> Ticks:
    """Return ticks on whole hours, days, months or years in `timezone`.

    The step is the smallest that gives at most `max_count` ticks.
    """
    zone = ZoneInfo(timezone)
    local_start = _convert_to_local_seconds(start_timestamp, zone)
    local_end = _convert_to_local_seconds(end_timestamp, zone)
    for step in FIXED_STEPS_SECONDS:
        tick_indices = range(math.ceil(local_start / step), math.floor(local_end / step) + 1)
        if len(tick_indices) <= max_count:
            local_times = [datetime.fromtimestamp(index * step, UTC) for index in tick_indices]
            positions = [time.replace(tzinfo=zone).timestamp() for time in local_times]
            labels = [time.strftime("%H:%M" if time.hour else "%d %b") for time in local_times]
            return positions, labels
    return _compute_month_ticks(local_start, local_end, max_count, zone)


def _convert_to_local_seconds(timestamp: float, zone: ZoneInfo) -> float:
    """Add the UTC offset of `zone`, so that multiples of a day fall on local midnight."""
    return datetime.fromtimestamp(timestamp, zone).replace(tzinfo=UTC).timestamp()


def _compute_month_ticks(
    local_start: float, local_end: float, max_count: int, zone: ZoneInfo
) -> Ticks:
    start = datetime.fromtimestamp(local_start, UTC)
    end = datetime.fromtimestamp(local_end, UTC)
    # A month's index is 12 * year + month - 1, so the range begins with the month after `start`.
    month_indices = range(12 * start.year + start.month, 12 * end.year + end.month)
    for step in CALENDAR_STEPS_MONTHS:
        tick_indices = [index for index in month_indices if index % step == 0]
        if len(tick_indices) <= max_count:
            break
    label_format = "%b %Y" if step < 12 else "%Y"
    local_times = [datetime(index // 12, index % 12 + 1, 1, tzinfo=zone) for index in tick_indices]
    positions = [time.timestamp() for time in local_times]
    labels = [time.strftime(label_format) for time in local_times]
    return positions, labels
