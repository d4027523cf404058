"""Refuse a portfolio whose data shows prices in different currencies."""

from collections.abc import Iterable, Mapping

import pyarrow.compute as pc

from engine.data.loading.column_selection import CURRENCY_COLUMN_NAMES
from engine.data.loading.raw_table import RawTable
from engine.data.loading.symbols import format_symbol_groups
from engine.errors import InputError
from engine.pair_symbols import DOLLAR_STABLECOINS, find_quote_currency
from engine.setting_parsers import normalise_currency
from engine.settings import Settings

# The suffixes of Yahoo and Stooq. A, B, C, U and V are omitted, because they are share classes.
_SUFFIXES_BY_CURRENCY = {
    "USD": "US",
    "EUR": "DE F PA AS BR MI MC LS VI HE IR AT",
    "GBP": "L UK LON",
    "JPY": "T JP",
    "CAD": "TO NE CN",
    "CHF": "SW",
    "AUD": "AX",
    "NZD": "NZ",
    "HKD": "HK",
    "CNY": "SS SZ SH",
    "INR": "NS BO",
    "KRW": "KS KQ",
    "TWD": "TW TWO",
    "SGD": "SI",
    "BRL": "SA",
    "MXN": "MX",
    "SEK": "ST",
    "NOK": "OL",
    "DKK": "CO",
    "PLN": "WA",
    "TRY": "IS",
    "ZAR": "JO",
    "ILS": "TA",
    "IDR": "JK",
    "THB": "BK",
    "MYR": "KL",
}
_CURRENCY_BY_SUFFIX = {
    suffix: currency
    for currency, suffixes in _SUFFIXES_BY_CURRENCY.items()
    for suffix in suffixes.split()
}
_NO_SUFFIX_LABEL = "USD (assumed, without an exchange suffix)"


def read_currencies(tables: Iterable[RawTable]) -> set[str]:
    """Return the codes in the currency columns of `tables`."""
    currencies = set()
    for table in tables:
        for index, column_name in enumerate(table.column_names or []):
            if column_name.lower() in CURRENCY_COLUMN_NAMES:
                cells = pc.unique(table.get_string_column(index)).to_pylist()
                currencies |= {normalise_currency(cell) for cell in cells if cell.isalpha()}
    return currencies


def check_currencies(column_currencies: Mapping[str, set[str]], settings: Settings) -> str | None:
    """Raise if the symbols that are the keys of `column_currencies` differ in currency.

    Return a notice if some are in a currency other than USD, and the others show none.
    """
    # A vendor that gives exchange suffixes omits them only for listings in the United States.
    has_suffixes = any(map(_find_exchange_currency, column_currencies))
    symbols_by_currency: dict[str, list[str]] = {}
    unknown_symbols = []
    for symbol in column_currencies:
        currencies = _find_currencies(symbol, column_currencies[symbol], settings)
        for currency in sorted(currencies):
            symbols_by_currency.setdefault(currency, []).append(symbol)
        if not currencies:
            unknown_symbols.append(symbol)
    is_foreign = bool(symbols_by_currency.keys() - {"USD"})
    if is_foreign and unknown_symbols and has_suffixes:
        symbols_by_currency[_NO_SUFFIX_LABEL] = unknown_symbols
    if len(symbols_by_currency) > 1:
        raise InputError(
            f"The symbols are in different currencies: {format_symbol_groups(symbols_by_currency)}"
            ". Choose those of one currency with --symbols. If the prices are all in one currency "
            "already, name it, such as --set currency=USD."
        )
    if not (is_foreign and unknown_symbols):
        return None
    (currency,) = symbols_by_currency
    assumption = format_symbol_groups({currency: unknown_symbols})
    return f"The data shows no currency for some symbols; assumed {assumption}."


def _find_currencies(symbol: str, column_currencies: set[str], settings: Settings) -> set[str]:
    """Return the currency from the setting, else from the column, else from the symbol's name."""
    currencies = column_currencies
    if declared_currency := settings.for_symbol(symbol).currency:
        currencies = {declared_currency}
    elif not currencies:
        named_currency = _find_exchange_currency(symbol) or find_quote_currency(symbol)
        currencies = {named_currency} if named_currency else set()
    return {"USD" if currency in DOLLAR_STABLECOINS else currency for currency in currencies}


def _find_exchange_currency(symbol: str) -> str | None:
    ticker, _, suffix = symbol.upper().rpartition(".")
    return _CURRENCY_BY_SUFFIX.get(suffix) if ticker else None
