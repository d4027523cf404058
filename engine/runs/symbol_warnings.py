"""Warnings about the symbols of a portfolio, merged so that 500 symbols do not give 500."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from engine.features.listings import NO_END
from engine.features.panel import Panel
from engine.text import format_names

KIND_WORD_COUNT = 8
SURVIVORSHIP_WARNING = "A list of today's survivors flatters long positions, and the market too."


def merge_symbol_warnings(
    warnings_by_symbol: Mapping[str, Sequence[str]], is_portfolio: bool
) -> list[str]:
    """Return one warning for all that begin alike, apart from numbers and the symbol's name."""
    if not is_portfolio:
        return [text for texts in warnings_by_symbol.values() for text in texts]
    groups: dict[tuple[str, int], dict[str, str]] = {}
    for symbol, texts in warnings_by_symbol.items():
        counts: Counter[str] = Counter()
        for text in texts:
            words = re.sub(rf"\b{re.escape(symbol)}\b|[-+]?\d[\d,.e:-]*|s\b", "", text).split()
            kind = " ".join(words[:KIND_WORD_COUNT])
            groups.setdefault((kind, counts[kind]), {})[symbol] = text
            counts[kind] += 1

    warnings = []
    for texts_by_symbol in groups.values():
        first_symbol, *other_symbols = texts_by_symbol
        text = texts_by_symbol[first_symbol]
        if len(set(texts_by_symbol.values())) > 1:
            warnings.append(f"{first_symbol}: {text} Likewise {format_names(other_symbols)}.")
        elif len(texts_by_symbol) < len(warnings_by_symbol):
            warnings.append(f"{format_names(list(texts_by_symbol))}: {text}")
        else:
            warnings.append(text)
    return warnings


def format_listing_warnings(panel: Panel) -> list[str]:
    """Name the symbols of a portfolio that end, that return, or that never finish their warm-up."""
    warnings = []
    ended_names = []
    for listing in panel.listings:
        if listing.end_step != NO_END:
            ended_names.append(f"{listing.symbol} ({listing.bars.timestamps[-1]:%Y-%m-%d})")
    if ended_names:
        warnings.append(
            f"Trading ends in {format_names(ended_names)}: a position is closed at the last close."
        )
    reused_symbols = sorted({listing.symbol for listing in panel.listings if listing.is_reuse})
    if reused_symbols:
        warnings.append(f"The later bars of {format_names(reused_symbols)} count as a new asset.")
    idle_symbols = sorted(set(panel.symbols) - {listing.symbol for listing in panel.listings})
    if idle_symbols:
        warnings.append(
            f"Left out {format_names(idle_symbols)}: missing from this data, or shorter than the "
            f"warm-up of {panel.warm_up_bar_count:,} bars."
        )
    return warnings
