"""Parse the values of the signal command's --position option."""

import math

from engine.errors import InputError

POSITION_SYNTAX = "one number, or SYMBOL=UNITS for each symbol held, such as AAPL=10,MSFT=-5"


def parse_position(arguments: list[str]) -> float | dict[str, float] | None:
    """Return the units of one instrument, the units by symbol, or None without `arguments`."""
    if not arguments:
        return None
    entries = [entry.strip() for argument in arguments for entry in argument.split(",")]
    if len(entries) == 1 and "=" not in entries[0]:
        return _parse_units(entries[0], entries[0])
    units_by_symbol: dict[str, float] = {}
    for entry in entries:
        # The last = is the separator, because a symbol may contain one, as in ES=F.
        symbol, _, units_text = (part.strip() for part in entry.rpartition("="))
        if not symbol:
            raise _create_syntax_error(",".join(arguments))
        if symbol in units_by_symbol:
            raise InputError(f"Invalid --position: the symbol {symbol} is given more than once.")
        units_by_symbol[symbol] = _parse_units(units_text, entry)
    return units_by_symbol


def _parse_units(units_text: str, entry: str) -> float:
    try:
        units = float(units_text)
    except ValueError:
        raise _create_syntax_error(entry) from None
    if not math.isfinite(units):
        raise InputError(f"Invalid --position: expected a finite number, found {entry!r}.")
    return units


def _create_syntax_error(text: str) -> InputError:
    return InputError(f"Invalid --position: expected {POSITION_SYNTAX}; found {text!r}.")
