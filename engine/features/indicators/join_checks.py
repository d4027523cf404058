"""Check the joins against the traded bars: a wrong clock, a stale file and a misread window."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.data.bars import DAY_NS, format_bar_duration
from engine.data.joins.joined_series import JoinedSeries
from engine.data.joins.known_times import WEEK_NS, compute_decision_times
from engine.errors import InputError
from engine.expressions.tree import iter_calls
from engine.features.indicators.evaluation import IndicatorSet
from engine.features.listings import Listing
from engine.features.lookahead.correlation import Leak, select_strongest_leak
from engine.features.lookahead_check import find_column_leak, format_leak
from engine.features.panel import Panel
from engine.settings import Settings

MAX_CHECKED_LISTINGS = 3  # a wrong clock is a fault of the file, so the longest listings show it
# With stated clocks, a weaker lead may be real: New York's close does predict Tokyo's next.
MAX_PLAUSIBLE_CORRELATION = 0.25
RECENT_HISTORY_NS = 30 * DAY_NS
MIN_RECENT_ROW_COUNT = 12


def check_joins(panel: Panel) -> list[str]:
    """Raise InputError if a join predicts the bars as a wrong clock does, or return warnings."""
    if panel.indicators is None:
        return []
    return [
        *_check_join_clocks(panel.indicators, panel.listings),
        *_format_staleness_warnings(panel.indicators, panel.listings),
    ]


def _check_join_clocks(indicators: IndicatorSet, listings: Sequence[Listing]) -> list[str]:
    settings = indicators.settings
    trusted_names = {name.casefold() for name in settings.trusted_features}
    longest_listings = sorted(listings, key=lambda listing: -len(listing.bars))
    warnings = []
    for name, series in indicators.joins.items():
        if name.casefold() in trusted_names:
            continue
        leaks = _iter_leaks(series, longest_listings[:MAX_CHECKED_LISTINGS], settings)
        leak = select_strongest_leak(leaks)
        if leak is None:
            continue
        description = (
            f"join {name}: {format_leak(leak)} Check the timezone and timestamp_position of both "
            f"files; the join's go in a table [joins.{name}] of --config, with any delay. Only if "
            f"every value was known when its bar closed, add {name} to trusted_features."
        )
        if series.is_zone_assumed or abs(leak.correlation) > MAX_PLAUSIBLE_CORRELATION:
            raise InputError(f"Look-ahead bias in {description}")
        warnings.append(f"Possible look-ahead bias in {description}")
    return warnings


def _iter_leaks(
    series: JoinedSeries, listings: Sequence[Listing], settings: Settings
) -> Iterator[Leak]:
    for listing in listings:
        times = compute_decision_times(listing.bars, settings.for_symbol(listing.symbol))
        for name, values in series.columns.items():
            adjusted_values = values * series.adjustment_factors.get(name, 1.0)
            bars = replace(listing.bars, extras={name: series.align_values(adjusted_values, times)})
            if leak := find_column_leak(bars, name):
                yield leak


def find_last_decision_time(listings: Sequence[Listing], settings: Settings) -> int:
    return max(
        int(compute_decision_times(listing.bars, settings.for_symbol(listing.symbol))[-1])
        for listing in listings
    )


def _format_staleness_warnings(indicators: IndicatorSet, listings: Sequence[Listing]) -> list[str]:
    """Name each join whose next row is more overdue than any recent one was."""
    warnings = []
    for name, series in indicators.joins.items():
        times = series.known_times
        if not (series.columns and len(times)):
            continue
        age_ns = find_last_decision_time(listings, indicators.settings) - times[-1]
        recent_count = int(np.count_nonzero(times >= times[-1] - RECENT_HISTORY_NS))
        recent_gaps = np.diff(times[-max(recent_count, MIN_RECENT_ROW_COUNT) :])
        if age_ns >= recent_gaps.max(initial=series.period_ns):
            last_time = pd.Timestamp(times[-1], tz="UTC").tz_convert(indicators.settings.timezone)
            warnings.append(
                f"The join {name} is stale: its last row became known at "
                f"{last_time:%Y-%m-%d %H:%M}, {age_ns / DAY_NS:,.1f} days before the last bar "
                f"closed, and later bars repeat it. Update the file, or pass --join {name}=PATH."
            )
    return warnings


def format_definition_warnings(indicators: IndicatorSet, bar_duration_ns: int) -> list[str]:
    """Name what a new run's joins leave unused or assume, and windows within one joined row."""
    settings = indicators.settings
    warnings = []
    for name, series in indicators.joins.items():
        join = settings.joins[name]
        table = f"a table [joins.{name}] of --config"
        states_publication = bool(join.delay or join.timestamp_position)
        if not series.columns:
            warnings.append(
                f"No indicator reads the join {name}, so it has no effect. Add one, such as "
                f"--indicator '{name}_change=native(change({name}.close, 1))'."
            )
        elif series.is_zone_assumed:
            warnings.append(
                f"The timestamps of the join {name} state no zone, so they are read as "
                f"{settings.timezone}. Give its timezone in {table}."
            )
        elif series.period_ns >= WEEK_NS and not (series.adjustment_factors or states_publication):
            warnings.append(
                f"Each row of the join {name} is used as soon as its period has ended. If it is "
                f'published later, give its delay, such as "15d", in {table}.'
            )
    for call in iter_calls(settings.expressions.values(), opaque_name="native"):
        join_names = {column.join for column in call.columns}
        if not call.window or len(join_names) != 1 or not (join_name := join_names.pop()):
            continue
        period_ns = indicators.joins[join_name].period_ns
        if call.window * bar_duration_ns < period_ns:
            location = call.location
            text = location.text[location.start : location.stop]
            warnings.append(
                f"Indicator {location.indicator_name}: {text} counts "
                f"{format_bar_duration(bar_duration_ns)} bars, which span less than one row of "
                f"{join_name}. To count its rows, write native({text})."
            )
    return warnings
