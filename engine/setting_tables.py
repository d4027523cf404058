"""Validate `symbol_settings`, the tables in which a config file sets each symbol's own values."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from engine.errors import InputError
from engine.text import suggest_name

SYMBOL_SETTINGS = (
    *("instrument", "currency", "tick_size", "point_value", "lot_size", "commission"),
    *("commission_bps", "spread_ticks", "slippage_bps", "borrow_rate", "funding_rate"),
    *("session_start", "timezone", "day_first", "columns", "timestamp_position"),
    *("adjust_prices", "repair_bad_prints"),
)
SymbolSettings = dict[str, dict[str, Any]]


def parse_symbol_settings(
    tables: object, parse_values: Callable[[Mapping[str, Any]], object], all_names: Collection[str]
) -> SymbolSettings:
    """Return `tables` with normalised values. Raise ValueError with one line for each fault.

    `parse_values` validates top-level settings, whose names are `all_names`.
    """
    if isinstance(tables, str):  # JSON text, which --set and the app's forms give
        tables = _parse_json(tables)
    if not isinstance(tables, Mapping | None):
        raise ValueError("symbol_settings: expected a table such as [symbol_settings.AAPL]")
    parsed_tables: SymbolSettings = {}
    spellings: dict[str, str] = {}
    messages = []
    for key, table in (tables or {}).items():
        symbol = str(key)
        try:
            if spellings.setdefault(symbol.lower(), symbol) != symbol:
                raise InputError(
                    f"{spellings[symbol.lower()]} is the same symbol; expected one table."
                )
            _check_names(symbol, table, all_names)
            settings = parse_values(table)
        except InputError as error:
            messages += [f"symbol_settings.{symbol}: {line}" for line in str(error).splitlines()]
        else:
            parsed_tables[symbol] = {name: getattr(settings, name) for name in table}
    if messages:
        raise ValueError("\n".join(messages))
    return parsed_tables


def _parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ValueError(
            'symbol_settings: expected JSON such as {"AAPL": {"instrument": "stock"}}, or tables '
            f"in a --config file. {error}"
        ) from None


def _check_names(symbol: str, table: object, all_names: Collection[str]) -> None:
    if not isinstance(table, Mapping):
        raise InputError(
            f"expected a table of one symbol's settings, such as [symbol_settings.AAPL], "
            f"found {table!r}."
        )
    for name, value in table.items():
        if name in SYMBOL_SETTINGS:
            continue
        if name in all_names:
            raise InputError(
                f"{name} applies to the whole portfolio. Set it above the first table of the file."
            )
        suggestion = suggest_name(str(name), SYMBOL_SETTINGS)
        if isinstance(value, Mapping) and not suggestion:
            raise InputError(
                f'a symbol with a dot needs quotes. Write [symbol_settings."{symbol}.{name}"].'
            )
        advice = suggestion or f" Expected one of {', '.join(SYMBOL_SETTINGS)}."
        raise InputError(f"There is no setting {name}.{advice}")
