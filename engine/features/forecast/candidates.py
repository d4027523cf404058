"""The candidate terms of a forecast, and their prior probabilities.

A candidate is a signal times a shape. A shape is a function of the bin of one feature, its gate:
"while volume is high", "from 14:00 to 20:00", or "+1 in a rising market and -1 in a falling one".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from engine.array_types import Float32Matrix, FloatArray
from engine.features.feature_table import (
    FORECAST_FEATURES,
    TIME_OF_DAY_FEATURE,
    is_directional_feature,
)

# A gate's bins are quantiles, at the probabilities of these normal scores.
EDGE_SCORES = np.array([-1.75, -1.25, -0.8, -0.4, 0.0, 0.4, 0.8, 1.25, 1.75])
BIN_SCORES = np.array([-2.15, -1.5, -1.0, -0.6, -0.2, 0.2, 0.6, 1.0, 1.5, 2.15])
MAX_TIME_BIN_COUNT = 48
MAX_WAVE_CYCLES = 6
WAVE_OFFSET_COUNT = 8

# The prior probability of each family of candidates. Its members share it equally.
LINEAR_PRIOR = 0.45  # a signal alone
THRESHOLD_PRIOR = 0.08  # a signal gated by itself
GATED_PRIOR = 0.25  # a signal gated by another feature
SESSION_PRIOR = 0.1  # a signal gated by the time of day
LEVEL_PRIOR = 0.08  # a shape alone
SEASONAL_PRIOR = 0.04  # a shape of the time of day alone


@dataclass(frozen=True)
class Gate:
    column: int | None  # None is a single bin, which holds every row
    edges: FloatArray
    shapes: FloatArray  # (shapes, bins)
    log_priors: FloatArray  # of one shape, with each signal


@dataclass(frozen=True)
class Candidates:
    signal_columns: list[int]  # the constant 1 follows these as the last signal
    gates: list[Gate]


def _build_quantile_shapes() -> FloatArray:
    shapes = [BIN_SCORES, np.tanh(2 * BIN_SCORES), BIN_SCORES.clip(min=0), BIN_SCORES.clip(max=0)]
    masks = [edge < BIN_SCORES for edge in EDGE_SCORES]
    masks += [np.abs(BIN_SCORES) > edge for edge in EDGE_SCORES if edge > 0]
    return np.concatenate([shapes, _convert_masks_to_shapes(np.array(masks))])


def _build_interval_shapes(bin_count: int) -> FloatArray:
    starts, stops = np.triu_indices(bin_count, k=1)
    bins = np.arange(bin_count)
    return _convert_masks_to_shapes((starts[:, None] <= bins) & (bins < stops[:, None]))


def _build_wave_shapes(bin_count: int) -> FloatArray:
    """Return sinusoids with a whole number of cycles over the bins, which span one session."""
    session_phases = 2 * np.pi * np.arange(bin_count) / bin_count
    offsets = np.pi * np.arange(WAVE_OFFSET_COUNT)[:, None] / WAVE_OFFSET_COUNT
    cycle_counts = range(1, MAX_WAVE_CYCLES + 1)
    return np.concatenate([np.sin(count * session_phases + offsets) for count in cycle_counts])


def _convert_masks_to_shapes(masks: np.ndarray) -> FloatArray:
    """An effect may act inside a mask, outside it, or in opposite directions."""
    inside = masks.astype(np.float64)
    return np.concatenate([inside, 1 - inside, 2 * inside - 1])


def _find_time_edges(times_of_day: Float32Matrix) -> FloatArray:
    """Return edges halfway between the times that occur, for at most MAX_TIME_BIN_COUNT bins."""
    times = np.unique(times_of_day).astype(np.float64)
    midpoints = (times[:-1] + times[1:]) / 2
    step = -(-len(times) // MAX_TIME_BIN_COUNT)  # ceiling division
    return midpoints[step - 1 :: step]


def build_candidates(z_scores: Float32Matrix, feature_names: Sequence[str]) -> Candidates:
    """Return the candidates over the features that vary in `z_scores`, a training window."""
    columns = [
        column
        for column, name in enumerate(feature_names)
        if name not in FORECAST_FEATURES and z_scores[:, column].any()
    ]
    signal_columns = [column for column in columns if is_directional_feature(feature_names[column])]
    signal_count = len(signal_columns)
    probabilities = [NormalDist().cdf(score) for score in EDGE_SCORES]

    def create_gate(
        column: int | None, edges: FloatArray, shapes: FloatArray, priors: FloatArray
    ) -> Gate:
        with np.errstate(divide="ignore"):
            return Gate(column, edges, shapes, np.log(priors / len(shapes)))

    def build_priors(signal_prior: float, constant_prior: float) -> FloatArray:
        return np.append(np.full(signal_count, signal_prior) / signal_count, constant_prior)

    # The constant alone would be the window's drift, which is no edge.
    gates = [create_gate(None, np.zeros(0), np.ones((1, 1)), build_priors(LINEAR_PRIOR, 0))]
    for column in columns:
        if feature_names[column] == TIME_OF_DAY_FEATURE:
            edges = _find_time_edges(z_scores[:, column])
            priors = build_priors(SESSION_PRIOR, SEASONAL_PRIOR) / 2
            for build_shapes in (_build_interval_shapes, _build_wave_shapes):
                gates.append(create_gate(column, edges, build_shapes(len(edges) + 1), priors))
        else:
            edges = np.quantile(z_scores[:, column], probabilities).astype(np.float64)
            priors = build_priors(GATED_PRIOR, LEVEL_PRIOR) / len(columns)
            if column in signal_columns:
                priors[signal_columns.index(column)] = THRESHOLD_PRIOR / signal_count
            gates.append(create_gate(column, edges, _build_quantile_shapes(), priors))
    return Candidates(signal_columns, gates)
