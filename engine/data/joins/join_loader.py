"""Load a joined file: another instrument's bars, or a dated series."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.data.bars import (
    DAY_NS,
    OHLCV_COLUMNS,
    PRICE_COLUMNS,
    SECOND_NS,
    Bars,
    format_bar_duration,
)
from engine.data.joins.joined_series import JoinedSeries, Joins
from engine.data.joins.known_times import MIN_MONTH_NS, compute_known_times
from engine.data.joins.series_reader import (
    build_unknown_column_error,
    normalise_column_name,
    parse_series,
)
from engine.data.loading.column_names import count_price_roles
from engine.data.loading.column_selection import MIN_PRICE_ROLES
from engine.data.loading.file_formats import read_file
from engine.data.loading.loader import load_bars
from engine.data.loading.mixed_bar_sizes import normalise_intervals
from engine.data.loading.raw_table import RawTable, TentativeTableError, merge_tables_by_format
from engine.data.loading.timestamp_position import infer_timestamp_position
from engine.data_source import Source, find_source
from engine.errors import InputError
from engine.expressions.tree import Column, list_columns
from engine.instruments import resolve_instrument
from engine.schemas.manifest import JoinRecord
from engine.setting_enums import TimestampPosition
from engine.setting_own_features import Join
from engine.setting_parsers import parse_column_roles
from engine.settings import Settings

MAX_COLUMN_COUNT = 1000
MIN_COARSER_ROW_COUNT = 6  # at one interval; fewer may be gaps
MONTH_END_DAY_COUNT = 4  # a month's last business day is among this many
_ALL_COLUMN_NUMBERS = frozenset(str(number + 1) for number in range(MAX_COLUMN_COUNT))


def load_joins(settings: Settings) -> Joins:
    return {name: load_join(name, join, settings) for name, join in settings.joins.items()}


def load_join(
    name: str, join: Join, settings: Settings, record: JoinRecord | None = None
) -> JoinedSeries:
    """Return the columns of `join` that the indicators of `settings` read.

    `record` holds what training inferred about the timestamps, which new rows must not change.
    """
    columns = [each for each in list_columns(settings.expressions.values()) if each.join == name]
    try:
        return _load_series(join, columns, settings.timezone, record)
    except InputError as error:
        message = f"Join {name}: {error}"
        if "--" in str(error):
            message = re.sub(r"--set (\w+)=(\w+)", r"\1=\2", message)
            message += f" For a join, that goes in a table [joins.{name}] of --config."
        raise InputError(message) from None


def _load_series(
    join: Join, columns: Sequence[Column], run_timezone: str, record: JoinRecord | None
) -> JoinedSeries:
    source = find_source(join.path)
    tables = _read_tables(source)
    values = {name: value for name, value in join if name in Settings.model_fields}
    # Repairing a print would read later rows, and would remove a real spike from an index.
    settings = Settings(**values | {"timezone": join.timezone or "UTC"}, repair_bad_prints=False)
    holds_bars = any(_holds_bars(table, join) for table in tables)
    parse_rows = _parse_bars if holds_bars else _parse_dated_rows
    rows, period_ns, has_timezone = parse_rows(source, tables, columns, settings)
    is_zone_assumed = period_ns < DAY_NS and not (has_timezone or join.timezone)
    if is_zone_assumed and run_timezone != settings.timezone:
        settings = settings.model_copy(update={"timezone": run_timezone})
        rows, period_ns, has_timezone = parse_rows(source, tables, columns, settings)
    if record:
        period_ns = _check_period(period_ns, record, source)
        position = join.timestamp_position or record.timestamp_position
        rows = replace(rows, timestamp_position=position)

    known_times = compute_known_times(rows, period_ns, join, settings, has_timezone)
    if not holds_bars:
        frame = pd.DataFrame(rows.extras, known_times)
        frame = frame.dropna(how="all").ffill() if columns else frame
        arrays = {str(name): frame[name].to_numpy() for name in frame}
        times = frame.index.to_numpy()
        return JoinedSeries(times, arrays, {}, period_ns, rows.timestamp_position, is_zone_assumed)
    arrays = {normalise_column_name(name): values for name, values in rows.extras.items()}
    factors = {}
    for name in (column.name for column in columns if column.name in OHLCV_COLUMNS):
        arrays[name] = getattr(rows, name)
        factors[name] = rows.get_adjustment_factors(name)
    position = rows.timestamp_position
    return JoinedSeries(known_times, arrays, factors, period_ns, position, is_zone_assumed)


def _read_tables(source: Source) -> list[RawTable]:
    results = [result for path in source.files for result in read_file(path, _ALL_COLUMN_NUMBERS)]
    tables = [result for result in results if isinstance(result, RawTable)]
    if tables:
        return merge_tables_by_format(tables)
    for result in results:
        if isinstance(result, TentativeTableError):
            raise result.cause
    raise InputError(
        f"{source.label} holds no series: expected rows of a date and a value, such as "
        "2024-01-31,13.2. A month needs its day too."
    )


def _holds_bars(table: RawTable, join: Join) -> bool:
    roles = parse_column_roles(join.columns) if join.columns else {}
    if "close" in roles and "open" not in roles:
        return False
    if table.column_names is None:
        return len(table.columns) > len(PRICE_COLUMNS)
    return "open" in roles or count_price_roles(table.column_names) >= MIN_PRICE_ROLES


def _parse_bars(
    source: Source, tables: list[RawTable], columns: Sequence[Column], settings: Settings
) -> tuple[Bars, int, bool]:
    """Return the bars, their duration, and whether their timestamps state a time zone."""
    header = [name for table in tables for name in table.column_names or ()]
    header_by_name = {normalise_column_name(name): name for name in header if name}
    extra_names = []
    for column in columns:
        if column.name in OHLCV_COLUMNS:
            continue
        if column.name not in header_by_name:
            valid_names = dict.fromkeys([*OHLCV_COLUMNS, *header_by_name])
            raise build_unknown_column_error(column, list(valid_names))
        extra_names.append(header_by_name[column.name])
    result = load_bars(source, settings.model_copy(update={"extra_features": tuple(extra_names)}))
    (period_ns,) = normalise_intervals(np.array([result.bars.bar_duration_ns]))
    return result.bars, int(period_ns), result.has_timezone


def _parse_dated_rows(
    source: Source, tables: list[RawTable], columns: Sequence[Column], settings: Settings
) -> tuple[Bars, int, bool]:
    """Like `_parse_bars`. The values are the `extras` of bars whose prices are all 1."""
    parsed_tables = [parse_series(table, columns, settings) for table in tables]
    frame = pd.concat([table.frame for table in parsed_tables])
    rows_by_time = frame.groupby(level=0)
    is_conflicting = (rows_by_time.nunique() > 1).any(axis=1)
    if is_conflicting.any():
        time = pd.Timestamp(int(is_conflicting.index[is_conflicting][0]), tz=settings.timezone)
        raise InputError(
            f"{source.label} has different values for {time:%Y-%m-%d %H:%M}; expected one series. "
            "If clocks go back then, give the join its timezone."
        )
    frame = rows_by_time.last()
    if len(frame) < 2:
        raise InputError(f"{source.label} has only one row; expected at least 2.")

    times = frame.index.to_numpy()
    period_ns = int(np.quantile(normalise_intervals(np.diff(times)), 0.5, method="lower"))
    ones = np.ones(len(times))
    rows = Bars(
        times,
        *(ones, ones, ones, ones, ones),
        timezone=settings.timezone,
        extras={str(name): frame[name].to_numpy() for name in frame},
        session_start=resolve_instrument(settings).session_start,
    )
    position = settings.timestamp_position
    position = position or _infer_position(rows, period_ns, parsed_tables[0].time_column_name)
    if position == TimestampPosition.START:
        _check_no_longer_periods(rows, period_ns, source)
    has_timezone = all(table.has_timezone for table in parsed_tables)
    return replace(rows, timestamp_position=position), period_ns, has_timezone


def _check_no_longer_periods(rows: Bars, period_ns: int, source: Source) -> None:
    """Refuse a run of coarser rows, whose values would appear before their periods end."""
    intervals = pd.Series(normalise_intervals(np.diff(rows.times)))
    run_lengths = intervals.groupby((intervals != intervals.shift()).cumsum()).transform("size")
    is_coarser = ((intervals >= 2 * period_ns) & (run_lengths >= MIN_COARSER_ROW_COUNT)).to_numpy()
    if is_coarser.any():
        index = int(is_coarser.argmax())
        raise InputError(
            f"{source.label} has {format_bar_duration(period_ns)} rows, but "
            f"{format_bar_duration(int(intervals[index]))} rows from "
            f"{rows.timestamps[index]:%Y-%m-%d}; expected one interval. If each row is dated when "
            "it became known, give the join the timestamp_position end."
        )


def _infer_position(rows: Bars, period_ns: int, time_column_name: str) -> TimestampPosition:
    remaining_day_counts = rows.timestamps.days_in_month - rows.timestamps.day
    is_month_end = (remaining_day_counts < MONTH_END_DAY_COUNT) & (rows.timestamps.hour == 0)
    if period_ns >= MIN_MONTH_NS and is_month_end.all():
        return TimestampPosition.END
    return infer_timestamp_position(rows, {"time": time_column_name}) or TimestampPosition.START


def _check_period(period_ns: int, record: JoinRecord, source: Source) -> int:
    """Return the period of training. An irregular series may have drifted from it a little."""
    expected_period_ns = round(record.period_seconds * SECOND_NS)
    if not 0.5 < period_ns / expected_period_ns < 2:
        raise InputError(
            f"{source.label} has {format_bar_duration(period_ns)} rows, but the run was trained "
            f"on {format_bar_duration(expected_period_ns)} rows."
        )
    return expected_period_ns
