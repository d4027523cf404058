"""Z-scores of the features, by the statistics of a training window."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.features.feature_table import (
    SEASONAL_FEATURES,
    TIME_OF_DAY_FEATURE,
    is_own_feature,
)
from engine.features.panel import Segment
from engine.schemas.manifest import TIME_SLOT_COUNT, NormStats

MAX_Z_SCORE = 5.0
# A feature whose standard deviation does not exceed its threshold is treated as constant.
MIN_STD = 1e-6
MIN_RELATIVE_STD = 1e-12  # relative to the mean, for own features, which can have any unit
SLOT_TOLERANCE = 1e-4  # above the rounding error of single precision
PRIOR_SLOT_ROWS = 5  # each time slot's mean includes this many rows of the overall mean


def find_time_slots(features: NDArray[Any], names: Sequence[str]) -> IntArray:
    """Return the quarter of an hour, within its session's day, of each row of `features`."""
    times_of_day = features[:, names.index(TIME_OF_DAY_FEATURE)].astype(np.float64)
    return (times_of_day * TIME_SLOT_COUNT + SLOT_TOLERANCE).astype(np.int64) % TIME_SLOT_COUNT


def compute_daily_profile(values: FloatArray, time_slots: IntArray) -> FloatArray:
    """Return the mean of `values` in each time slot."""
    sums = np.bincount(time_slots, values, TIME_SLOT_COUNT) + PRIOR_SLOT_ROWS * values.mean()
    counts = np.bincount(time_slots, minlength=TIME_SLOT_COUNT) + PRIOR_SLOT_ROWS
    return np.asarray(sums / counts)


def _subtract_daily_profiles(
    features: NDArray[Any], names: Sequence[str], daily_profiles: dict[str, list[float]]
) -> FloatArray:
    values = features.astype(np.float64)
    if daily_profiles:
        time_slots = find_time_slots(features, names)
        for name, profile in daily_profiles.items():
            values[:, names.index(name)] -= np.array(profile)[time_slots]
    return values


def _fit_daily_profiles(tables: list[NDArray[Any]], names: Sequence[str]) -> dict[str, list[float]]:
    if TIME_OF_DAY_FEATURE not in names:
        return {}
    time_slots = np.concatenate([find_time_slots(table, names) for table in tables])
    daily_profiles = {}
    for column, name in enumerate(names):
        if name in SEASONAL_FEATURES:
            values = np.concatenate([table[:, column] for table in tables], dtype=np.float64)
            daily_profiles[name] = compute_daily_profile(values, time_slots).tolist()
    return daily_profiles


def fit_standardisation(segments: Sequence[Segment]) -> NormStats:
    """Pool the `segments` of a training window, one at a time, so that none is copied for long.

    With a time of day among the features, each seasonal one is relative to its usual level.
    """
    names = segments[0].dataset.feature_names
    tables = [segment.dataset.features[segment.acting_rows] for segment in segments]
    daily_profiles = _fit_daily_profiles(tables, names)
    counts = np.maximum(sum(np.isfinite(table).sum(axis=0) for table in tables), 1)

    def compute_moment(centre: FloatArray, power: int) -> FloatArray:
        totals = np.zeros(len(names))
        for table in tables:
            deviations = _subtract_daily_profiles(table, names, daily_profiles) - centre
            totals += np.where(np.isfinite(deviations), deviations**power, 0).sum(axis=0)
        return np.asarray(totals / counts)

    mean = compute_moment(np.zeros(len(names)), 1)
    std = np.sqrt(compute_moment(mean, 2))
    return NormStats(
        features=list(names), mean=mean.tolist(), std=std.tolist(), daily_profiles=daily_profiles
    )


def compute_z_scores(features: NDArray[Any], norm_stats: NormStats) -> Float32Matrix:
    values = _subtract_daily_profiles(features, norm_stats.features, norm_stats.daily_profiles)
    return standardise_columns(values, list(range(values.shape[1])), norm_stats)


def standardise_columns(
    values: FloatArray, columns: list[int], norm_stats: NormStats
) -> Float32Matrix:
    """Return the clipped z-scores of `values`, which hold the features `columns` and are modified.

    A feature that was constant in training is 0, and so is an own feature before its first value.
    """
    mean = np.array(norm_stats.mean)[columns]
    std = np.array(norm_stats.std)[columns]
    is_own = [is_own_feature(norm_stats.features[column]) for column in columns]
    min_std = np.where(is_own, MIN_RELATIVE_STD * np.abs(mean), MIN_STD)
    values -= mean
    values /= np.where(std > min_std, std, np.inf)
    values.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=values)
    return np.nan_to_num(values.astype(np.float32), copy=False)
