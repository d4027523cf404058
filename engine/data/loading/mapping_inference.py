"""Map the columns of a table to roles, by the `columns` setting, the header or their order."""

from dataclasses import replace

from engine.data.bars import PRICE_COLUMNS
from engine.data.loading.column_mapping import ColumnMapping, build_missing_column_error
from engine.data.loading.column_names import (
    find_columns_by_alias,
    find_columns_by_keyword,
    find_first_alias,
    has_known_role,
)
from engine.data.loading.optional_columns import (
    ACTION_ROLES,
    find_action_columns,
    find_symbol_column,
    find_volume_candidates,
)
from engine.data.loading.positional_mapping import get_sample_row, infer_mapping_by_position
from engine.data.loading.price_columns import TICK_ROLES, find_price_columns, find_tick_columns
from engine.data.loading.raw_table import RawTable
from engine.data.loading.timestamp_columns import find_timestamp_columns
from engine.errors import InputError
from engine.expressions.signatures import SIGNATURES
from engine.expressions.tree import BAR_COLUMNS, list_columns
from engine.setting_parsers import parse_column_roles
from engine.settings import Settings
from engine.text import suggest_name


def infer_column_mapping(table: RawTable, settings: Settings) -> ColumnMapping:
    """Return the mapping for `table`. `settings.symbol` selects among per-product columns."""
    assigned_indices = find_assigned_columns(table, settings.columns)
    _check_indicator_columns(table, settings)
    extra_indices = [
        _find_column_by_name(table, name, "extra_features") for name in settings.own_columns
    ]
    has_assigned_prices = any(role in assigned_indices for role in (*PRICE_COLUMNS, *TICK_ROLES))
    if not has_assigned_prices and _has_positional_prices(table):
        mapping = _apply_assigned_roles(infer_mapping_by_position(table), assigned_indices)
    else:
        mapping = _infer_mapping_by_name(table, settings, assigned_indices, extra_indices)
    action_indices = mapping.action_indices if settings.adjust_prices else {}
    return replace(mapping, extra_indices=extra_indices, action_indices=action_indices)


def _check_indicator_columns(table: RawTable, settings: Settings) -> None:
    header = table.column_names or []
    lowercase_names = {name.lower() for name in header}
    for column in list_columns(settings.expressions.values()):
        if not column.is_own or column.name.lower() in lowercase_names:
            continue
        other_names = settings.indicators.keys() - {column.location.indicator_name}
        advice = suggest_name(column.name, [*header, *BAR_COLUMNS, *other_names])
        for name in (name for name in header if not name.isidentifier()):
            advice = advice.replace(f" mean {name}?", f' mean column("{name}")?')
        if column.name in SIGNATURES:
            advice = f" Did you mean {SIGNATURES[column.name].format_call(column.name)}?"
        raise column.location.build_error(
            f"{table.first_file_name} has no column {column.name}.{advice}"
        )


def find_assigned_columns(table: RawTable, columns_setting: str | None) -> dict[str, int]:
    """Return the index of each column that the `columns` setting gives by name or number."""
    if columns_setting is None:
        return {}
    indices_by_role = {}
    for role, name in parse_column_roles(columns_setting).items():
        is_number = name.isdecimal() and name not in (table.column_names or ())
        if is_number and 1 <= int(name) <= len(table.columns):
            indices_by_role[role] = int(name) - 1
        else:
            indices_by_role[role] = _find_column_by_name(table, name, "the columns setting")
    return indices_by_role


def _find_column_by_name(table: RawTable, column_name: str, setting_label: str) -> int:
    """Return the index of `column_name`, preferring an exact match to a case-insensitive one."""
    column_names = table.column_names or []
    if column_name in column_names:
        return column_names.index(column_name)
    lowercase_names = [name.lower() for name in column_names]
    if column_name.lower() in lowercase_names:
        return lowercase_names.index(column_name.lower())
    raise InputError(
        f"{table.first_file_name} has no column {column_name}, which {setting_label} lists."
        f"{suggest_name(column_name, column_names)}"
    )


def _has_positional_prices(table: RawTable) -> bool:
    """Return whether `table` has no header, or a foreign one that agrees with the default order."""
    column_names = table.column_names
    if column_names is None:
        return True
    if any(find_columns_by_keyword(role, column_names) for role in PRICE_COLUMNS):
        return False
    if len(column_names) <= len(PRICE_COLUMNS) or find_tick_columns(column_names, {}):
        return False
    named_indices = {role: find_columns_by_alias(role, column_names) for role in PRICE_COLUMNS}
    if all(named_indices.values()):
        return False
    try:
        mapping = infer_mapping_by_position(table)
    except InputError:
        return False
    row = get_sample_row(table)
    return not mapping.is_tick_data and all(
        row[index][-1:].isdigit()
        and (index in named_indices[role] or not has_known_role(column_names[index]))
        for role, index in mapping.price_indices.items()
    )


def _apply_assigned_roles(mapping: ColumnMapping, indices: dict[str, int]) -> ColumnMapping:
    """Return `mapping` with the roles other than prices that `indices` assigns."""
    if "volume" in indices:
        mapping = replace(mapping, volume_candidates=[(indices["volume"],)])
    action_indices = {role: indices[role] for role in ACTION_ROLES if role in indices}
    return replace(
        mapping,
        timestamp_index=indices.get("time", mapping.timestamp_index),
        time_of_day_index=indices.get("time_of_day", mapping.time_of_day_index),
        symbol_index=indices.get("symbol", mapping.symbol_index),
        action_indices=mapping.action_indices | action_indices,
    )


def _infer_mapping_by_name(
    table: RawTable, settings: Settings, assigned_indices: dict[str, int], extra_indices: list[int]
) -> ColumnMapping:
    # A column with an assigned role has no other role, whatever its name.
    header = table.column_names or [""] * len(table.columns)
    column_names = [
        "" if index in assigned_indices.values() else name for index, name in enumerate(header)
    ]
    price_indices = find_price_columns(table, column_names, assigned_indices, settings.symbol)
    row = get_sample_row(table)
    used_indices = [*price_indices.values(), *assigned_indices.values()]
    timestamp_index, time_of_day_index = find_timestamp_columns(
        column_names, row, used_indices, assigned_indices.get("time")
    )
    if timestamp_index is None and len(table) > 1:
        # A serial date at midnight looks like a time of day, but the next one has a fraction.
        timestamp_index, time_of_day_index = find_timestamp_columns(
            column_names, get_sample_row(table, start_index=1), used_indices, None
        )
    if timestamp_index is None:
        raise build_missing_column_error(table, "time")
    timestamp_indices = [timestamp_index]
    if time_of_day_index is not None:
        timestamp_indices.append(time_of_day_index)
    symbol_index = find_symbol_column(
        replace(table, column_names=column_names), timestamp_indices, extra_indices, settings
    )
    is_tick_data = "close" not in price_indices
    action_indices = {}
    if not is_tick_data:
        column_names[price_indices["close"]] = header[price_indices["close"]]
        action_indices = find_action_columns(column_names, price_indices["close"], row)
    mapping = ColumnMapping(
        timestamp_index=timestamp_index,
        time_of_day_index=time_of_day_index,
        price_indices=price_indices,
        volume_candidates=find_volume_candidates(column_names, settings.symbol, is_tick_data),
        symbol_index=symbol_index,
        instrument_id_index=find_first_alias("instrument_id", column_names),
        publisher_id_index=find_first_alias("publisher_id", column_names),
        action_indices=action_indices,
    )
    return _apply_assigned_roles(mapping, assigned_indices)
