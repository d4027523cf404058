"""Infer the symbol of a file without a symbol column from the file's own path."""

import re
from pathlib import PurePath

from engine.data.loading.column_names import find_columns_by_role
from engine.data_source import TABLE_SUFFIXES
from engine.pair_symbols import find_quote_currency

# A token that describes the period, the bar size, the kind of data or its vendor.
_GENERIC_TOKEN_PATTERN = re.compile(
    r"(?:19[5-9]\d|20[0-3]\d)(?:[01]\d(?:[0-3]\d(?:t?\d+z?)?)?|q[1-4])?|q[1-4]|"
    r"\d+(?:s|secs?|m|mins?|minutes?|h|hr|hours?|d|days?|w|wk|weeks?|mo|y)|[mhdw]\d{1,2}|"
    r"(?:part|sheet|chunk|data|file|v)\d+|[\da-f]{16,}|"
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    r"sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|"
    r"daily|hourly|weekly|monthly|intraday|minute|hour|day|eod|adj|adjusted|unadjusted|raw|full|"
    r"data|bars|prices?|quotes|trades|ticks|candles|klines|ohlcv?|history|historical|export|"
    r"part|sheet|copy|old|new|latest|updates?|train|val|test|stocks?|etfs?|spot|futures|"
    r"csv|parquet|snappy|us|nyse|nasdaq|bats|cme|binance|coinbase|kraken|bitstamp|bitfinex|"
    r"yahoo|yfinance|stooq|dukascopy|histdata|dat|ascii",
    re.IGNORECASE,
)
_TOKEN_PATTERN = re.compile(r"[^\s_,()\[\]-]+")
# A dot belongs to a ticker such as BRK.B or 7203.T, unless one of these follows it.
_DOTTED_SUFFIX_PATTERN = re.compile(r"\.(?:us\b|snappy|ohlcv|daily|\d+[a-z]+\b|\d{4}).*")
_SHORT_TICKER_PATTERN = re.compile(r"(?:[a-z]{1,5}|\d{4,6})(?:[.-][a-z]{1,2})?")
_TICKER_DIRECTORY_PATTERN = re.compile(r"(?![A-Z]+\d\d+$)[^a-z]+")  # SP500 is a list of symbols
_GENERIC_TICKER_PATTERN = re.compile(r"mar|day|spot|val")
_MAX_GENERIC_TICKER_LENGTH = 4


def infer_file_symbol(path_parts: tuple[str, ...]) -> str | None:
    """Return the symbol that `path_parts`, the directories and the name of a file, show.

    No other file affects the result, so it is stable when files are added or removed.
    """
    for part in path_parts:
        key, separator, value = part.partition("=")
        if separator and find_columns_by_role("symbol", [key]):
            return value  # a Hive partition, such as symbol=AAPL
    # In order of precedence: a ticker, any other name, then a ticker that is also a generic word.
    stems = [remove_extensions(part) for part in reversed(path_parts)]
    names = [_extract_name(stem) or "" for stem in stems]
    generic_tokens = [_find_generic_ticker(stem) for stem in stems]
    candidates = [
        *filter(_resembles_ticker, names[:1]),
        *filter(_TICKER_DIRECTORY_PATTERN.fullmatch, names[1:]),
        *filter(str.isupper, generic_tokens[:1]),
        *sorted(names, key=str.isdigit),
        *generic_tokens,
    ]
    return next(filter(None, candidates), None)


def remove_extensions(file_name: str) -> str:
    """Return BRK.B for BRK.B.csv.gz, and aapl for aapl.us.txt."""
    while (suffix := PurePath(file_name).suffix).lower() in TABLE_SUFFIXES:
        file_name = file_name.removesuffix(suffix)
    return _DOTTED_SUFFIX_PATTERN.sub("", file_name)


def _resembles_ticker(name: str) -> bool:
    is_pair = find_quote_currency(name) is not None
    return name.isupper() or is_pair or bool(_SHORT_TICKER_PATTERN.fullmatch(name))


def _find_generic_ticker(stem: str) -> str:
    """Return the token of `stem` that may be a ticker although it is generic, as MAR is, or ""."""
    words = [token for token in _TOKEN_PATTERN.findall(stem) if token.isalpha()]
    for word in words:
        if word.isupper() and len(word) <= _MAX_GENERIC_TICKER_LENGTH:
            return str(word)
    return str(words[0]) if words and _GENERIC_TICKER_PATTERN.fullmatch(words[0]) else ""


def _extract_name(stem: str) -> str | None:
    """Return the first sequence of tokens that are not generic, preferably one in upper case."""
    if re.match(r"[a-z_]+=", stem):  # a Hive partition, such as year=2024
        return None
    tokens = list(_TOKEN_PATTERN.finditer(stem))
    is_candidate = [not _GENERIC_TOKEN_PATTERN.fullmatch(token[0]) for token in tokens]
    for index, token in enumerate(tokens):
        # A short number after a generic token is a month, a day or the number of a part.
        if index and not is_candidate[index - 1] and token[0].isdigit():
            is_part_number = tokens[index - 1][0].lower() == "part"
            is_candidate[index] = len(token[0]) > 3 and is_candidate[index] and not is_part_number
    candidate_indices = [index for index in range(len(tokens)) if is_candidate[index]]
    if not candidate_indices:
        return None
    ticker_indices = [index for index in candidate_indices if tokens[index][0].isupper()]
    first_index = (ticker_indices or candidate_indices)[0]
    end = tokens[first_index].end()
    for index in range(first_index + 1, len(tokens)):
        token = tokens[index]
        is_joined = stem[end : token.start()] in ("-", "_")
        has_same_case = not ticker_indices or token[0] == token[0].upper()
        if not (is_candidate[index] and is_joined and has_same_case):
            break
        end = token.end()
    return stem[tokens[first_index].start() : end]
