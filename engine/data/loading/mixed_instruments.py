"""Refuse files without a symbol column whose prices and names show different instruments."""

import re

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import DAY_NS
from engine.data.loading.source_rows import SELECT_FILES_ADVICE, MixedFilesError, SourceRows
from engine.data.loading.symbols import get_product_symbol

# The largest accepted price step between two files, as (multiple of the typical move over the
# elapsed time, log return). A step must exceed both. The more the names differ, the lower they are.
DIFFERENT_TICKER_LIMITS = (1.0, 0.0)
INTERLEAVED_LIMITS = (4.0, 0.0)
DIFFERENT_NAME_LIMITS = (6.0, 0.05)
SAME_NAME_LIMITS = (10.0, 0.25)
MIN_INTERLEAVED_SWITCH_COUNT = 4
MIN_LONG_FILE_NS = 20 * DAY_NS
MAX_SAMPLED_ROW_COUNT = 5000
SPLIT_RATIOS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 50])
SPLIT_RATIO_TOLERANCE = 0.03
_GENERIC_WORD_PATTERN = re.compile(
    r"(?:JAN(?:UARY)?|FEB(?:RUARY)?|MAR(?:CH)?|APR(?:IL)?|MAY|JUNE?|JULY?|AUG(?:UST)?|"
    r"SEPT?(?:EMBER)?|OCT(?:OBER)?|NOV(?:EMBER)?|DEC(?:EMBER)?|"
    r"PART|DATA|SHEET|COPY|OLD|NEW|TRAIN|VAL|TEST|CSV|TSV|TXT|JSON|PARQUET|XLSX|ZIP|GZ|[A-Z]?)",
    re.IGNORECASE,
)


def check_file_instruments(rows: SourceRows, row_indices: IntArray | slice) -> None:
    """Raise if the price level changes where the rows at `row_indices` switch between files."""
    if len(rows.file_slices) == 1:
        return
    sorted_rows = np.arange(len(rows.times))[row_indices]
    switch_indices = np.flatnonzero(np.diff(rows.file_indices[sorted_rows]))
    switches = np.stack([sorted_rows[switch_indices], sorted_rows[switch_indices + 1]])
    file_pairs = np.sort(rows.file_indices[switches], axis=0)
    pair_ids = file_pairs[0] * len(rows.file_names) + file_pairs[1]
    volatility = _estimate_volatility(rows)
    if volatility == 0 or len(pair_ids) == 0:
        return
    steps = np.abs(np.log(rows.values[0, switches[1]] / rows.values[3, switches[0]]))
    elapsed_ns = np.maximum(rows.times[switches[1]] - rows.times[switches[0]], 1)
    typical_moves = volatility * np.sqrt(elapsed_ns)
    step_multiples = steps / typical_moves
    for pair_id in np.unique(pair_ids[step_multiples > DIFFERENT_TICKER_LIMITS[0]]):
        is_pair = pair_ids == pair_id
        step = float(np.median(steps[is_pair]))
        limits = _choose_limits(rows, file_pairs[:, is_pair.argmax()], is_pair.sum(), step)
        if limits and np.median(step_multiples[is_pair]) > limits[0] and step > limits[1]:
            old_row, new_row = switches[:, is_pair][:, steps[is_pair].argmax()]
            raise MixedFilesError(
                f"{rows.get_file_name(old_row)} and {rows.get_file_name(new_row)} appear to hold "
                f"different instruments: the price goes from {rows.values[3, old_row]:.10g} "
                f"({rows.format_location(old_row)}) to {rows.values[0, new_row]:.10g} "
                f"({rows.format_location(new_row)}). {SELECT_FILES_ADVICE} If they are one "
                "instrument, add a symbol column with the same value to each file."
            )


def _estimate_volatility(rows: SourceRows) -> float:
    """Return the mean absolute log return within files, per square root of a nanosecond."""
    scaled_moves = []
    for file_rows in rows.file_slices.values():
        times = rows.times[file_rows][:MAX_SAMPLED_ROW_COUNT]
        closes = rows.values[3, file_rows][:MAX_SAMPLED_ROW_COUNT]
        unique_times, time_order = np.unique(times, return_index=True)
        moves = np.abs(np.diff(np.log(closes[time_order])))
        scaled_moves.append(moves / np.sqrt(np.diff(unique_times)))
    all_moves = np.concatenate(scaled_moves)
    return float(all_moves.mean()) if len(all_moves) else 0.0


def _choose_limits(
    rows: SourceRows, file_indices: IntArray, switch_count: int, step: float
) -> tuple[float, float] | None:
    """Return the limits for two files, or None if a `step` between them is no evidence."""
    first_words, second_words = (_extract_words(rows.file_names[index]) for index in file_indices)
    distinct_words = (first_words - second_words, second_words - first_words)
    if all(any(word.isupper() for word in words) for words in distinct_words):
        return DIFFERENT_TICKER_LIMITS
    if switch_count >= MIN_INTERLEAVED_SWITCH_COUNT:
        return INTERLEAVED_LIMITS
    if all(distinct_words):
        return DIFFERENT_NAME_LIMITS
    # Between daily or weekly files, many splits and news gaps fall on a file boundary.
    start_times, end_times = rows.file_time_ranges[:, file_indices]
    are_short_periods = (end_times - start_times).max() < MIN_LONG_FILE_NS
    is_split = (np.abs(np.log(SPLIT_RATIOS) - step) < SPLIT_RATIO_TOLERANCE).any()
    if is_split or (are_short_periods and step < np.log(SPLIT_RATIOS[-1])):
        return None
    return SAME_NAME_LIMITS


def _extract_words(file_name: str) -> set[str]:
    """Return the words of `file_name` that could name an instrument, without dates and numbers."""
    words = set()
    for token in re.findall(r"[A-Za-z\d]+", file_name):
        product = get_product_symbol(token)
        if product.upper() != token.upper():  # a futures contract
            words.add(product)
        elif re.fullmatch(r"[A-Z]{4}\d{1,2}", token):  # the digits are a share class, as in PETR4
            words.add(token)
        else:
            words.update(re.findall(r"[A-Za-z]+", token))
    return {
        word for word in words if not _GENERIC_WORD_PATTERN.fullmatch(word.rstrip("0123456789"))
    }
