"""Reject extra feature columns that reveal later returns.

The check is statistical: a column that passes can still be biased.
"""

from collections.abc import Collection

from engine.data.bars import Bars
from engine.errors import InputError
from engine.features.lookahead.bar_leaks import find_bar_leak
from engine.features.lookahead.column_sample import build_column_sample
from engine.features.lookahead.correlation import Leak, select_strongest_leak
from engine.features.lookahead.period_leaks import find_period_leak

MIN_SAMPLE_SIZE = 30


def check_lookahead_bias(bars: Bars, trusted_names: Collection[str] = ()) -> None:
    """Raise InputError if a column of `bars.extras` correlates too strongly with later returns.

    Columns in `trusted_names`, which is case-insensitive, are skipped.
    """
    skipped_names = {name.casefold() for name in trusted_names}
    leaks = {}
    for name in bars.extras:
        if name.casefold() not in skipped_names and (leak := find_column_leak(bars, name)):
            leaks[name] = leak
    if leaks:
        raise InputError(_format_error_message(leaks))


def find_column_leak(bars: Bars, name: str) -> Leak | None:
    sample = build_column_sample(bars, name)
    if len(sample) < MIN_SAMPLE_SIZE:
        return None
    candidates = (find_bar_leak(sample), find_period_leak(sample))
    return select_strongest_leak(filter(None, candidates))


def format_leak(leak: Leak) -> str:
    return (
        f"its {leak.predictor_name} has a rank correlation of {leak.correlation:.2f} with "
        f"{leak.target_name}, expected a magnitude of at most {leak.threshold:.2f}."
    )


def _format_error_message(leaks: dict[str, Leak]) -> str:
    sentences = []
    for name, leak in leaks.items():
        sentences.append(f"Look-ahead bias in extra_features column '{name}': {format_leak(leak)}")
    sentences.append(
        "Compute each value from data that is known when its bar closes (lag a daily value by one "
        "day, or bring it in with --join), or remove the column from extra_features and the "
        "indicators. Only if every value was known by then, "
        f"add {','.join(leaks)} to trusted_features."
    )
    return " ".join(sentences)
