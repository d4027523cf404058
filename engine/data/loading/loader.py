"""Load validated bars from files or a DataFrame. Invalid or ambiguous input raises InputError."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from engine.data.bad_prints import repair_bad_prints
from engine.data.bars import Bars
from engine.data.corporate_actions.inference import attach_corporate_actions
from engine.data.loading.raw_table import RawTable, TooFewBarsError
from engine.data.loading.repeated_bars import drop_repeated_bars
from engine.data.loading.session_breaks import align_session_with_breaks
from engine.data.loading.source_reader import get_source_label, read_tables
from engine.data.loading.source_rows import MixedFilesError
from engine.data.loading.symbol_selection import (
    check_not_wide,
    check_symbol_tables,
    explain_mixed_files,
    select_tables,
)
from engine.data.loading.table_merging import merge_parsed_tables
from engine.data.loading.table_parsing import parse_tables
from engine.data.loading.timestamp_position import infer_timestamp_position
from engine.data.resampling import resample_bars
from engine.data_source import Source
from engine.instruments import choose_instrument, resolve_instrument
from engine.setting_enums import TimestampPosition
from engine.settings import Settings


@dataclass(frozen=True)
class LoadResult:
    bars: Bars
    repairs: list[str]  # a message for each correction applied to the input
    columns: dict[str, str]  # role -> column name in the file
    has_timezone: bool  # whether the timestamps specify their time zone
    timestamp_position: TimestampPosition  # of the source, before any resampling


def load_bars(
    source: Source | pd.DataFrame,
    settings: Settings,
    default_timestamp_position: TimestampPosition = TimestampPosition.START,
) -> LoadResult:
    """Read, validate and merge the tables of `source`, then apply `settings.resample`.

    `default_timestamp_position` applies where neither `settings` nor the timestamps decide it.
    """
    return load_instrument(source, settings, {"": default_timestamp_position})


def load_instrument(
    source: Source | pd.DataFrame,
    settings: Settings,
    default_positions: Mapping[str, TimestampPosition],
    allow_missing: bool = False,
) -> LoadResult:
    """Load `settings.symbol`, or else the only instrument of `source`.

    With `allow_missing`, `settings.symbol_settings` may name symbols that `source` lacks.
    """
    repairs: list[str] = []
    source_label = get_source_label(source)
    tables = read_tables(source, source_label, settings, repairs)
    if settings.symbol is None:
        check_not_wide(tables, source_label, settings)
    elif selection := select_tables(tables, source, settings, repairs, allow_missing):
        tables.clear()  # free the rows of the other symbols
        ((symbol, symbol_tables),) = selection.tables_by_symbol.items()
        positions = {"": _get_default_position(default_positions, settings.symbol)}
        settings = symbol_tables.complete_settings(settings, symbol)
        return build_bars(
            symbol_tables.tables, source, settings, positions, repairs, is_selected=True
        )
    else:
        settings = settings.for_symbol(settings.symbol or "")
    file_paths = [path for table in tables for path in table.file_paths]
    is_selected = isinstance(source, Source) and source.symbol == settings.symbol
    try:
        result = build_bars(tables, source, settings, default_positions, repairs, is_selected)
    except MixedFilesError as error:
        raise explain_mixed_files(error, file_paths, source_label, settings) from None
    if not allow_missing:
        check_symbol_tables(settings, [settings.symbol or result.bars.symbol or ""], source_label)
    return result


def _get_default_position(
    default_positions: Mapping[str, TimestampPosition], symbol: str | None
) -> TimestampPosition:
    fallback_position = default_positions.get("", TimestampPosition.START)
    return default_positions.get(symbol or "", fallback_position)


def build_bars(
    raw_tables: list[RawTable],
    source: Source | pd.DataFrame,
    settings: Settings,
    default_positions: Mapping[str, TimestampPosition],
    repairs: list[str],
    is_selected: bool = False,
) -> LoadResult:
    """Parse, merge and repair the tables of one instrument. This empties `raw_tables`."""
    source_label = get_source_label(source)
    parsed_tables, symbols = parse_tables(raw_tables, source_label, settings, repairs, is_selected)
    raw_tables.clear()  # free the unparsed columns before the merge allocates its arrays
    bars, action_columns = merge_parsed_tables(parsed_tables, symbols, settings, repairs)
    if len(bars) < 2:
        raise TooFewBarsError(f"{source_label} has only one bar; expected at least 2.")
    if settings.repair_bad_prints:
        bars, action_columns = drop_repeated_bars(bars, action_columns, repairs)
    if isinstance(source, Source) and source.symbol:
        bars = replace(bars, symbol=source.symbol)
    column_names_by_role = parsed_tables[0].column_names_by_role
    has_timezone = all(table.has_timezone for table in parsed_tables)
    is_tick_data = any(table.is_tick_data for table in parsed_tables)
    timestamp_position = TimestampPosition.START
    if not is_tick_data:
        timestamp_position = (
            settings.timestamp_position
            or infer_timestamp_position(bars, column_names_by_role)
            or _get_default_position(default_positions, settings.symbol or bars.symbol)
        )
    instrument = resolve_instrument(choose_instrument(settings, bars.symbol)[0])
    bars = replace(
        bars, timestamp_position=timestamp_position, session_start=instrument.session_start
    )
    if not has_timezone and settings.timezone == "UTC" and settings.session_start is None:
        bars = align_session_with_breaks(bars, repairs)
    if settings.adjust_prices:
        bars = attach_corporate_actions(bars, action_columns, repairs)
    if settings.repair_bad_prints:
        bars, bad_print_repairs = repair_bad_prints(bars)
        repairs.extend(bad_print_repairs)
    if settings.resample:
        bars = resample_bars(bars, settings.resample, is_tick_data)
    unique_repairs = list(dict.fromkeys(repairs))
    return LoadResult(bars, unique_repairs, column_names_by_role, has_timezone, timestamp_position)
