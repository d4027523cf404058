"""Select the columns of a file that are read. Memory use then does not depend on the others."""

from collections.abc import Sequence

from engine.data.loading.column_names import count_price_roles, has_known_role
from engine.data.loading.wide_columns import find_wide_columns
from engine.setting_parsers import parse_column_roles
from engine.settings import Settings

RequestedNames = frozenset[str]  # lowercase names of the columns that the settings refer to
MIN_PRICE_ROLES = 3  # names are a header of bars if they match this many of the four prices
CURRENCY_COLUMN_NAMES = ("currency", "currency_code", "currencycode", "ccy", "crncy", "curcd")
_VENDOR_ID_NAMES = ("instrument_id", "publisher_id")
_MAX_POSITIONAL_COLUMNS = 16


def list_requested_names(settings: Settings) -> RequestedNames:
    column_names = list(settings.own_columns)
    if settings.symbols:
        column_names.extend(CURRENCY_COLUMN_NAMES)
    symbol_roles = [values.get("columns") for values in settings.symbol_settings.values()]
    for roles in filter(None, {settings.columns, *symbol_roles}):
        column_names.extend(parse_column_roles(roles).values())
    return frozenset(name.lower() for name in column_names)


def is_relevant_name(column_name: str, requested_names: RequestedNames) -> bool:
    """Return whether `column_name` has a role, or the settings refer to it."""
    if column_name.lower() in requested_names or column_name in _VENDOR_ID_NAMES:
        return True
    return bool(column_name) and has_known_role(column_name)


def select_column_indices(
    column_names: Sequence[str], requested_names: RequestedNames
) -> list[int]:
    """Return the indices of the columns to read. A column without a header has the name ""."""
    has_price_names = count_price_roles(column_names) >= MIN_PRICE_ROLES
    # The first column may be a DataFrame index. Without names, positions determine the roles.
    leading_column_count = 1 if has_price_names else _MAX_POSITIONAL_COLUMNS
    # A ticker can hide the role of a column: "Close MA" also reads as a moving average.
    wide_indices = {
        index for fields in find_wide_columns(column_names).values() for index in fields.values()
    }
    return [
        index
        for index, column_name in enumerate(column_names)
        if index < leading_column_count
        or index in wide_indices
        or str(index + 1) in requested_names
        or is_relevant_name(column_name, requested_names)
    ]
