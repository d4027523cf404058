"""Classify a symbol as a product, a futures contract or a spread."""

import re
import string
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from engine.errors import InputError
from engine.instruments import FUTURES_PRICE_RANGES
from engine.text import suggest_name

MONTH_CODES = "FGHJKMNQUVXZ"
_MAX_LISTED_PRODUCTS = 30
_EXCHANGE_PREFIX = r"(?:\w+:|[/@])?"
_CONTRACT_CODE = rf"(?P<root>[A-Z\d]{{1,4}}?)(?P<month>[{MONTH_CODES}])(?P<year>\d{{1,2}}|\d{{4}})"
_CONTRACT_PATTERNS = (
    re.compile(rf"{_EXCHANGE_PREFIX}{_CONTRACT_CODE}(?:\.\w+)?"),
    re.compile(r"(?P<root>[A-Z\d]{1,4}) (?P<month>0[1-9]|1[0-2])-(?P<year>\d\d)"),
)
_CONTINUOUS_PATTERN = re.compile(
    rf"{_EXCHANGE_PREFIX}([A-Z\d]{{1,4}}?)(?:\.[CNV]\.\d+|\d!|=F|\.FUT|)"
)
_SPREAD_PATTERN = re.compile(rf"\w+[{MONTH_CODES}]\d+(?:-\w+[{MONTH_CODES}]\d+)+|\w+:\w+[: ].*")
_FUTURES_MARKER_PATTERN = re.compile(
    r"(?:[/@]|(?:CME|CBOT|GLOBEX|XCME|XCBT)\w*:).*|.*(?:\.[CNV]\.\d+|\d!|=F|\.FUT)"
)
_STOCK_EXCHANGE_PATTERN = re.compile(
    r"(?:NYSE|NASDAQ|AMEX|BVMF|XETR|FWB|LSE|ASX):.*|.*\.(?:SA|DE|SI|AX|L|PA|MI|SW|TO)"
)
# A B3 ticker is four letters and a share class, so CMIG4 also parses as February 2024 of CMI.
_B3_TICKER_PATTERN = re.compile(rf"{_EXCHANGE_PREFIX}[A-Z]{{4}}(?:[3-8]|11|3[1-59])")
_THREE_LETTER_ROOT_PATTERN = re.compile(
    "MES|MNQ|MYM|RTY|EMD|NKD|NIY|MCL|MNG|MGC|MHG|SIL|BTC|MBT|ETH|MET|BRN|WBS|HRC|LBS|LBR|VXM"
)


class Contract(NamedTuple):
    root: str
    month_index: int  # 0 is January
    year_digits: str  # the last 1, 2 or 4 digits of the year


def parse_contract(symbol: str) -> Contract | None:
    """Parse a `symbol` such as ESH4 or "ES 03-24". Return None if it is not a contract."""
    if _STOCK_EXCHANGE_PATTERN.fullmatch(symbol.upper()):
        return None
    for pattern in _CONTRACT_PATTERNS:
        if match := pattern.fullmatch(symbol.upper()):
            root, month, year_digits = match.groups()
            month_index = int(month) - 1 if month.isdigit() else MONTH_CODES.index(month)
            return Contract(root, month_index, year_digits)
    return None


def get_product_symbol(symbol: str) -> str:
    """Return the product of `symbol`: ES for both ESH4 and ES.c.0."""
    contract = parse_contract(symbol)
    if contract and not _could_be_ticker(symbol, contract):
        return contract.root
    match = _CONTINUOUS_PATTERN.fullmatch(symbol.upper())
    return match[1] if match else symbol


def _could_be_ticker(symbol: str, contract: Contract) -> bool:
    """Return whether `symbol`, which parses as `contract`, could be a stock such as CMIG4."""
    is_known_root = _THREE_LETTER_ROOT_PATTERN.fullmatch(contract.root)
    return bool(_B3_TICKER_PATTERN.fullmatch(symbol.upper()) and not is_known_root)


def has_futures_marker(symbol: str) -> bool:
    """Return whether `symbol` names a contract, a continuous future or a futures exchange."""
    return bool(parse_contract(symbol) or _FUTURES_MARKER_PATTERN.fullmatch(symbol.upper()))


def is_continuous(symbol: str) -> bool:
    return bool(re.fullmatch(r"\w+\.[CNV]\.\d+", symbol.upper()))


def is_spread(symbol: str) -> bool:
    return bool(_SPREAD_PATTERN.fullmatch(symbol.upper()))


class SymbolCatalogue:
    """The symbols of a source, with the contracts of each futures product under its root."""

    def __init__(self, symbols: Collection[str], source_label: str) -> None:
        self.source_label = source_label
        self.products = _group_by_product(symbols)
        if not self.products:
            raise InputError(f"{source_label} contains only spreads, such as {min(symbols)}.")
        # A product takes precedence over a contract, and an exact spelling over any other.
        self._groups = {symbol: [symbol] for group in self.products.values() for symbol in group}
        self._groups |= self.products
        self._spellings = {name.lower(): name for name in sorted(self._groups, reverse=True)}

    def find(self, name: str) -> tuple[str, list[str]] | None:
        """Match `name` to a product, else a contract, else a continuous symbol's root.

        Return the source's spelling of `name` and the symbols that it selects, or None.
        """
        spelling = name if name in self._groups else self._spellings.get(name.lower())
        if spelling is not None:
            return spelling, self._groups[spelling]
        products = self._products_by_root.get(name.upper(), [])
        if len(products) > 1:
            raise build_several_products_error(products, self.source_label)
        return (name.upper(), self.products[products[0]]) if products else None

    @cached_property
    def _products_by_root(self) -> dict[str, list[str]]:
        products_by_root: dict[str, list[str]] = {}
        for product in self.products:
            products_by_root.setdefault(get_product_symbol(product), []).append(product)
        return products_by_root

    def list_all(self) -> dict[str, list[str]]:
        """Return the symbols of each product. SYM1 and SYM2 are two products, not two Junes."""
        groups: dict[str, list[str]] = {}
        for product, symbols in self.products.items():
            stems = {symbol.rstrip(string.digits) for symbol in symbols}
            if len(symbols) > 1 and len(stems) == 1 and product not in FUTURES_PRICE_RANGES:
                groups |= {symbol: [symbol] for symbol in symbols}
            else:
                groups[product] = symbols
        return groups


def select_symbols(
    symbols: Collection[str], requested_symbol: str | None, source_label: str
) -> list[str]:
    """Return the one symbol, or the contracts of the one product, that `requested_symbol` selects.

    If `requested_symbol` is None, `symbols` must belong to a single product.
    """
    catalogue = SymbolCatalogue(symbols, source_label)
    if requested_symbol is None:
        if len(catalogue.products) > 1:
            raise build_several_products_error(catalogue.products, source_label)
        return next(iter(catalogue.products.values()))
    match = catalogue.find(requested_symbol)
    if match is None:
        raise build_missing_symbol_error([requested_symbol], catalogue.products, source_label)
    return match[1]


def format_symbol_list(symbols: Collection[str]) -> str:
    symbol_list = ", ".join(list(symbols)[:_MAX_LISTED_PRODUCTS])
    if len(symbols) > _MAX_LISTED_PRODUCTS:
        symbol_list += ", …"
    return symbol_list


def format_symbol_groups(symbols_by_label: Mapping[str, list[str]]) -> str:
    """Return text such as "EUR for SAP.DE; USD for AAPL, MSFT"."""
    groups = symbols_by_label.items()
    return "; ".join(f"{label} for {format_symbol_list(symbols)}" for label, symbols in groups)


def format_spread_repair(row_count: int) -> str:
    return f"Dropped {row_count:,} bars of spreads."


def build_several_products_error(products: Collection[str], source_label: str) -> InputError:
    return InputError(
        f"{source_label} contains several products: {format_symbol_list(products)}. Choose one "
        "with --symbol, or a portfolio with --symbols all or a comma-separated list."
    )


def build_missing_symbol_error(
    names: Sequence[str], products: Collection[str], source_label: str
) -> InputError:
    return InputError(
        f"{source_label} has no symbol {format_symbol_list(names)}. "
        f"It contains {format_symbol_list(products)}.{suggest_name(names[0], products)}"
    )


def _group_by_product(symbols: Collection[str]) -> dict[str, list[str]]:
    """Group contracts by root and omit spreads. Any other symbol is a group of one."""
    contracts = {symbol: parse_contract(symbol) for symbol in symbols if not is_spread(symbol)}
    months_by_root: dict[str, set[int]] = {}
    for contract in contracts.values():
        if contract:
            months_by_root.setdefault(contract.root, set()).add(contract.month_index)
    symbols_by_product: dict[str, list[str]] = {}
    for symbol in sorted(contracts):
        product = symbol
        contract = contracts[symbol]
        if contract and contract.root not in contracts:  # beside MU, MUV2 is another stock
            # The share classes of one company all end in the same letter.
            has_several_months = len(months_by_root[contract.root]) > 1
            if has_several_months or not _could_be_ticker(symbol, contract):
                product = contract.root
        symbols_by_product.setdefault(product, []).append(symbol)
    return symbols_by_product
