"""The mean chosen exposure against one feature, and against two together."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.data.bars import DAY_NS, HOUR_NS, convert_to_local_times
from engine.explain.replay import Replay
from engine.features.feature_table import COST_FEATURE, TIME_OF_DAY_FEATURE, is_own_feature
from engine.schemas.explanation import ExposureGrid, ExposureProfile, FeatureBins

PROFILE_BIN_COUNT = 10
HOUR_PROFILE_BIN_COUNT = 24
GRID_BIN_COUNT = 5
NO_BIN = -1  # of a decision before an own feature's first value
HOUR_UNIT = "hour"
Z_SCORE_UNIT = "z-score"
MIN_SIGNIFICANT_DIGITS = 3
MAX_SIGNIFICANT_DIGITS = 15


def _read_feature(replay: Replay, name: str) -> tuple[FloatArray, str]:
    """Return the feature's value at each acting row, and the unit of the values."""
    environment = replay.environment
    rows = environment.acting_rows
    if name == TIME_OF_DAY_FEATURE:
        start_times = replay.bar_start_times[environment.market.decisions[rows]]
        local_times = convert_to_local_times(start_times, replay.model.settings.timezone)
        return local_times % DAY_NS / HOUR_NS, HOUR_UNIT
    if name == COST_FEATURE:
        return environment.cost_ratios[rows], "volatilities"
    if is_own_feature(name):
        return environment.get_feature(name)[rows].astype(np.float64), ""
    column = environment.panel.feature_names.index(name)
    return environment.features[rows, column].astype(np.float64), Z_SCORE_UNIT


def _format_values(values: Sequence[float], unit: str) -> list[str]:
    """An own feature gets as many digits as tell the distinct `values` apart."""
    if unit == HOUR_UNIT:
        return ["{:02}:{:02}".format(*divmod(int(round(60 * hour, 6)), 60)) for hour in values]
    if unit == Z_SCORE_UNIT:
        return [f"{value:z.2f}" for value in values]
    for digit_count in range(MIN_SIGNIFICANT_DIGITS, MAX_SIGNIFICANT_DIGITS + 1):
        rounded_values = [float(f"{value:.{digit_count}g}") for value in values]
        if len(set(rounded_values)) == len(set(values)):
            break
    return [f"{value:z.{MAX_SIGNIFICANT_DIGITS}g}" for value in rounded_values]


def divide_into_bins(
    name: str, values: FloatArray, unit: str, max_bin_count: int
) -> tuple[FeatureBins, IntArray]:
    """Return quantile bins, or one for each value if there are few, and the bin of each value."""
    is_known = np.isfinite(values)
    known_values = values[is_known] if is_known.any() else np.zeros(1)
    lower_edges = np.unique(known_values)
    is_discrete = len(lower_edges) <= max_bin_count
    if not is_discrete:
        levels = np.arange(max_bin_count) / max_bin_count
        lower_edges = np.unique(np.quantile(known_values, levels, method="higher"))
    edges = [*lower_edges.tolist(), float(known_values.max())]
    texts = _format_values(edges, unit)
    labels = texts[:-1] if is_discrete else [f"{low} to {high}" for low, high in pairwise(texts)]
    indices = np.where(is_known, np.searchsorted(lower_edges, values, "right") - 1, NO_BIN)
    return FeatureBins(feature=name, unit=unit, edges=edges, labels=labels), indices


def _bin_feature(
    replays: Sequence[Replay], name: str, max_bin_count: int
) -> tuple[FeatureBins, IntArray]:
    values, units = zip(*(_read_feature(replay, name) for replay in replays), strict=True)
    return divide_into_bins(name, np.concatenate(values), units[0], max_bin_count)


def _average_exposures(
    replays: Sequence[Replay], indices: IntArray, bin_count: int
) -> tuple[list[float | None], list[int]]:
    """Return the mean exposure and the number of decisions in each bin."""
    exposures = np.concatenate([replay.chosen_exposures for replay in replays])
    has_bin = indices != NO_BIN
    sums = np.bincount(indices[has_bin], exposures[has_bin], bin_count).tolist()
    counts = np.bincount(indices[has_bin], minlength=bin_count).tolist()
    means = [total / count if count else None for total, count in zip(sums, counts, strict=True)]
    return means, counts


def build_exposure_profile(replays: Sequence[Replay], name: str) -> ExposureProfile:
    bin_count = HOUR_PROFILE_BIN_COUNT if name == TIME_OF_DAY_FEATURE else PROFILE_BIN_COUNT
    bins, indices = _bin_feature(replays, name, bin_count)
    exposures, counts = _average_exposures(replays, indices, len(bins.labels))
    return ExposureProfile(bins=bins, exposures=exposures, decision_counts=counts)


def build_exposure_grid(replays: Sequence[Replay], row_name: str, column_name: str) -> ExposureGrid:
    rows, row_indices = _bin_feature(replays, row_name, GRID_BIN_COUNT)
    columns, column_indices = _bin_feature(replays, column_name, GRID_BIN_COUNT)
    width = len(columns.labels)
    has_cell = (row_indices != NO_BIN) & (column_indices != NO_BIN)
    cells = np.where(has_cell, row_indices * width + column_indices, NO_BIN)
    exposures, counts = _average_exposures(replays, cells, len(rows.labels) * width)
    starts = range(0, len(counts), width)
    return ExposureGrid(
        rows=rows,
        columns=columns,
        exposures=[exposures[start : start + width] for start in starts],
        decision_counts=[counts[start : start + width] for start in starts],
    )
