"""Find the columns of each symbol in a wide table, such as a yfinance download of several."""

import re
from collections.abc import Sequence

from engine.data.bars import PRICE_COLUMNS

ColumnsBySymbol = dict[str, dict[str, int]]  # symbol -> field name -> column index
_TUPLE_PATTERN = re.compile(r"""\(['"](.*?)['"], ['"](.*?)['"]\)""")
_FIELD_FIRST_PATTERN = re.compile(r"(?i)(open|high|low|close)[ _.](.+)")
_SYMBOL_FIRST_PATTERN = re.compile(r"(?i)(.+)[ _.](open|high|low|close)")
# The words that distinguish several prices of one symbol, as in "Bid Open" and "Open Price".
_QUALIFIER_PATTERN = re.compile(
    r"(?i)bid|ask|mid|offer|(?:un)?adj(?:usted)?\.?|raw|prev|previous|price|time|\(.*\)|\d+[a-z]?\."
)


def find_wide_columns(column_names: Sequence[str]) -> ColumnsBySymbol:
    """Return the columns of each symbol that has all four prices, or {} for any other header.

    A name is "Close AAPL", "AAPL Close" or "('Close', 'AAPL')".
    """
    if set(PRICE_COLUMNS) <= {name.lower() for name in column_names}:
        return {}
    names = [" ".join(_split_tuple(name)).strip() for name in column_names]
    # LOW and OPEN are also tickers, so the whole header determines the order.
    leading_symbols = _find_priced_symbols(names, is_symbol_first=True)
    trailing_symbols = _find_priced_symbols(names, is_symbol_first=False)
    is_symbol_first = len(leading_symbols) > len(trailing_symbols)
    symbols = leading_symbols if is_symbol_first else trailing_symbols
    if all(_QUALIFIER_PATTERN.fullmatch(symbol) for symbol in symbols):
        return {}
    # "Adj Close AAPL" and "AAPL Adj Close" are fields of AAPL.
    symbols = {symbol for symbol in symbols if not _is_qualified(symbol, symbols)}
    columns_by_symbol: ColumnsBySymbol = {}
    for index, name in enumerate(names):
        for symbol, field in _list_splits(name, is_symbol_first):
            if symbol in symbols:
                columns_by_symbol.setdefault(symbol, {}).setdefault(field, index)
                break
    return columns_by_symbol


def _split_tuple(column_name: str) -> tuple[str, ...]:
    match = _TUPLE_PATTERN.fullmatch(column_name)
    return match.groups() if match else (column_name,)


def _find_priced_symbols(names: list[str], is_symbol_first: bool) -> set[str]:
    pattern = _SYMBOL_FIRST_PATTERN if is_symbol_first else _FIELD_FIRST_PATTERN
    roles_by_symbol: dict[str, set[str]] = {}
    for name in names:
        if match := pattern.fullmatch(name):
            symbol, role = match.groups() if is_symbol_first else match.groups()[::-1]
            roles_by_symbol.setdefault(symbol, set()).add(role.lower())
    return {symbol for symbol, roles in roles_by_symbol.items() if len(roles) == len(PRICE_COLUMNS)}


def _is_qualified(symbol: str, symbols: set[str]) -> bool:
    """Return whether `symbol` is another of `symbols` with a qualifier, as "AAPL Adj" is."""
    splits = [*_list_splits(symbol, True), *_list_splits(symbol, False)]
    return any(base in symbols and _QUALIFIER_PATTERN.fullmatch(word) for base, word in splits)


def _list_splits(name: str, is_symbol_first: bool) -> list[tuple[str, str]]:
    """Return each division of `name` into a symbol and a field, with the longest symbol first."""
    offsets = [match.start() for match in re.finditer(r"[ _.]", name)]
    if is_symbol_first:
        return [(name[:offset], name[offset + 1 :]) for offset in reversed(offsets)]
    return [(name[offset + 1 :], name[:offset]) for offset in offsets]
