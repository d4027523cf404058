"""The functions that an expression may call. None of them reads a later bar."""

import math
from collections.abc import Callable
from typing import NamedTuple

from engine.text import suggest_name

MAX_WINDOW = 100_000
# A recursive average is warm once the bars before the file's first would have this total weight.
MAX_MISSING_WEIGHT = 1e-5


class Signature(NamedTuple):
    series_names: tuple[str, ...]  # the parameters before the window
    # Maps the window to the number of earlier bars read. None for a function without a window.
    count_earlier_bars: Callable[[int], int] | None = None
    min_window: int = 1
    default_window: int | None = None

    def format_call(self, name: str) -> str:
        window_names = ["n"] if self.count_earlier_bars else []
        return f"{name}({', '.join([*self.series_names, *window_names])})"


def _count_decay_bars(smoothing_factor: float) -> int:
    if smoothing_factor >= 1:
        return 0
    return math.ceil(math.log(MAX_MISSING_WEIGHT) / math.log(1 - smoothing_factor))


def _count_wilder_bars(window: int) -> int:
    return 1 + _count_decay_bars(1 / window)  # the first change needs a previous close


_ELEMENTWISE = Signature(("x",))
_LAGGED = Signature(("x",), lambda window: window, min_window=0, default_window=1)
_ROLLING = Signature(("x",), lambda window: window - 1)
_ROLLING_SPREAD = _ROLLING._replace(min_window=2)
SIGNATURES = {
    **dict.fromkeys(("abs", "sign", "sqrt", "log", "exp", "tanh"), _ELEMENTWISE),
    **dict.fromkeys(("min", "max"), Signature(("x", "y"))),
    "where": Signature(("condition", "x", "y")),
    **dict.fromkeys(("lag", "change", "return"), _LAGGED),
    **dict.fromkeys(("mean", "sma", "median", "sum", "highest", "lowest"), _ROLLING),
    **dict.fromkeys(("std", "zscore", "percent_rank"), _ROLLING_SPREAD),
    "corr": _ROLLING_SPREAD._replace(series_names=("x", "y")),
    "ema": Signature(("x",), lambda window: _count_decay_bars(2 / (window + 1))),
    "rsi": Signature(("x",), _count_wilder_bars),
    "atr": Signature(("high", "low", "close"), _count_wilder_bars),
    "rank": _ELEMENTWISE,
    "native": _ELEMENTWISE,
}
# The names that other tools give to these functions.
_SYNONYMS = {
    **dict.fromkeys(("shift", "delay", "ref", "prev", "previous"), "lag"),
    **dict.fromkeys(("diff", "delta", "mom", "momentum"), "change"),
    **dict.fromkeys(("ret", "returns", "pct_change", "roc"), "return"),
    **dict.fromkeys(("ma", "avg", "average", "rolling"), "mean"),
    **dict.fromkeys(("stdev", "stddev", "sd", "volatility"), "std"),
    **dict.fromkeys(("rolling_max", "ts_max"), "highest"),
    **dict.fromkeys(("rolling_min", "ts_min"), "lowest"),
    **dict.fromkeys(("rolling_rank", "ts_rank"), "percent_rank"),
    **dict.fromkeys(("ewm", "ewma"), "ema"),
    "ln": "log",
    "iif": "where",
}
_LOOKAHEAD_NAMES = ("lead", "future", "next", "forward")
LOOKAHEAD_ADVICE = "An indicator cannot read later bars; lag(x, 1) is x one bar ago."


def format_function_advice(unknown_name: str) -> str:
    """Return a sentence, with a leading space, that names the function to call instead."""
    name = unknown_name.lower()
    if name in _LOOKAHEAD_NAMES:
        return f" {LOOKAHEAD_ADVICE}"
    name = _SYNONYMS.get(name, name.removeprefix("rolling_").removeprefix("ts_"))
    if name in SIGNATURES:
        return f" Did you mean {SIGNATURES[name].format_call(name)}?"
    return suggest_name(name, SIGNATURES) or f" The functions are {', '.join(sorted(SIGNATURES))}."
