"""Infer a column's role (open, volume, time, ...) from its name."""

import re
from collections.abc import Sequence
from functools import lru_cache

from engine.data.bars import PRICE_COLUMNS
from engine.data.loading.column_aliases import look_up_alias

_KEYWORDS_BY_ROLE = {
    "open": {"open", "o", "opening", "first", "openprice", "bidopen"},
    "high": {"high", "h", "hi", "max", "highest", "highprice", "bidhigh"},
    "low": {"low", "l", "lo", "min", "lowest", "lowprice", "bidlow"},
    "close": {"close", "c", "closing", "last", "latest", "closeprice", "bidclose"},
    "price": {"price", "settle"},
    "volume": {"volume", "vol", "v", "tickvol", "qty", "volumefrom", "totalvolume"},
    "time": {"time", "date", "datetime", "timestamp", "ts", "t", "unix", "epoch", "day", "dt"}
    | {"opentime", "start", "datum", "begins"},
    "symbol": {"symbol", "ticker", "contract", "pair", "instrument", "sym"},
}
# Tokens that rule out a price or volume role, as in Open Interest, Volume MA and Close Time.
_NON_OHLCV_TOKENS = {"time", "date", "interest", "int", "prev", "previous", "change", "ma", "avg"}
_NON_OHLCV_TOKENS |= {"timestamp", "id", "week", "wk", "52", "pre", "prior"}
_EXCLUDED_TOKENS_BY_ROLE = {
    **dict.fromkeys(("open", "high", "low", "close", "price"), _NON_OHLCV_TOKENS),
    "volume": _NON_OHLCV_TOKENS | {"quote", "taker", "buy", "sell", "up", "down"},
    "time": {"close", "end", "zone", "frame", "code"},
    "symbol": {"id", "size", "type", "volume", "multiplier"},
}
# With a ticker beside it, as in "Dividends AAPL", only a token shows that a name may be an alias.
_ACTION_TOKENS = {"adj", "adjusted", "adjclose", "dividend", "dividends", "div", "gains"}
_ACTION_TOKENS |= {"split", "splits"}


@lru_cache(maxsize=1024)
def split_tokens(column_name: str) -> list[str]:
    """Split `column_name` into lowercase words and numbers, also at camelCase boundaries."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column_name)
    return re.findall(r"[a-z]+|\d+", spaced_name.lower())


def has_known_role(column_name: str) -> bool:
    """Return whether a column named `column_name` could be mapped to any role."""
    if not column_name or column_name.startswith("__index"):
        return True
    if look_up_alias(column_name)[0] or _ACTION_TOKENS.intersection(split_tokens(column_name)):
        return True
    return bool(_find_keyword_roles(column_name))


def find_columns_by_role(role: str, column_names: Sequence[str]) -> list[int]:
    """Return the indices of the names with an English keyword of `role`, else its best alias."""
    if role in _KEYWORDS_BY_ROLE and (indices := find_columns_by_keyword(role, column_names)):
        return indices
    return find_columns_by_alias(role, column_names)[:1]


def find_columns_by_alias(role: str, column_names: Sequence[str]) -> list[int]:
    """Return the indices of the `column_names` that are aliases of `role`, best first."""
    ranks_by_index = {}
    for index, column_name in enumerate(column_names):
        alias_role, rank = look_up_alias(column_name)
        if alias_role == role:
            ranks_by_index[index] = rank
    return sorted(ranks_by_index, key=ranks_by_index.__getitem__)


def find_columns_by_keyword(role: str, column_names: Sequence[str]) -> list[int]:
    """Return the indices of the names with an English keyword of `role`, in ascending order."""
    return [index for index, name in enumerate(column_names) if role in _find_keyword_roles(name)]


@lru_cache(maxsize=1024)
def _find_keyword_roles(column_name: str) -> frozenset[str]:
    tokens = set(split_tokens(column_name))
    # A single letter is a keyword only if it is the whole name.
    significant_tokens = {token for token in tokens if len(token) > 1 or len(tokens) == 1}
    return frozenset(
        role
        for role, keywords in _KEYWORDS_BY_ROLE.items()
        if significant_tokens & keywords and not tokens & _EXCLUDED_TOKENS_BY_ROLE[role]
    )


def select_shortest_names(
    indices: list[int], column_names: Sequence[str], ignored_token: str | None = None
) -> list[int]:
    """Return the `indices` whose names have the fewest tokens: Close rather than Adj Close."""
    token_counts = {}
    for index in indices:
        tokens = split_tokens(column_names[index])
        token_counts[index] = sum(token != ignored_token for token in tokens)
    min_token_count = min(token_counts.values(), default=0)
    return [index for index in indices if token_counts[index] == min_token_count]


def filter_by_keyword(
    keyword: str | None, indices: list[int], column_names: Sequence[str]
) -> list[int]:
    """Return the `indices` whose names contain `keyword`, or all `indices` if none does."""
    if not keyword or len(indices) < 2:
        return indices
    matching_indices = [
        index for index in indices if contains_keyword(column_names[index], keyword)
    ]
    return matching_indices or indices


def contains_keyword(column_name: str, keyword: str) -> bool:
    pattern = rf"(?i)(?<![a-z\d]){re.escape(keyword)}(?![a-z\d])"
    name_and_tokens = f"{column_name} {' '.join(split_tokens(column_name))}"
    return bool(re.search(pattern, name_and_tokens))


def count_price_roles(column_names: Sequence[str]) -> int:
    """Count how many of open, high, low and close match at least one of `column_names`."""
    return sum(bool(find_columns_by_role(role, column_names)) for role in PRICE_COLUMNS)


def find_first_alias(role: str, column_names: Sequence[str]) -> int | None:
    return next(iter(find_columns_by_alias(role, column_names)), None)
