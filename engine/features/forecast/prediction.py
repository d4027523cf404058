"""The values of fitted effects."""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.data.bars import to_unix_nanoseconds
from engine.schemas.forecast import Effect, Scope, Term

MAX_PERSISTENCE = 0.98


def find_bins(values: Float32Matrix, edges: FloatArray) -> IntArray:
    return np.searchsorted(edges, values)


def compute_terms(
    terms: Sequence[Term], z_scores: Float32Matrix, feature_names: Sequence[str]
) -> FloatArray:
    """Return the sum of `terms` for each row of `z_scores`."""
    total = np.zeros(len(z_scores))
    for term in terms:
        values = np.array(term.coefficients)
        if term.gate:
            gate_values = z_scores[:, feature_names.index(term.gate)]
            values = values[find_bins(gate_values, np.array(term.edges))]
        if term.signal:
            values = values * z_scores[:, feature_names.index(term.signal)]
        total += values
    return total


def select_current_effects(effects: Sequence[Effect]) -> Sequence[Effect]:
    """Return the effects that set a forecast's scale: those that have not ended, or else all."""
    return [effect for effect in effects if effect.stop is None] or effects


def compute_holding_period(effect: Effect) -> float:
    """Return the sum of `effect`'s expected values over all later decisions, per unit of it now."""
    return 1 / (1 - min(effect.persistence, MAX_PERSISTENCE))


def compute_forecasts(
    effects: Sequence[Effect],
    z_scores: Mapping[Scope, Float32Matrix],
    feature_names: Sequence[str],
    decision_times: IntArray,
) -> FloatArray:
    """Return the expected return until the next decision, and until every effect has decayed.

    The result is (decisions, 2), in the order of FORECAST_FEATURES.
    """
    forecasts = np.zeros((len(decision_times), 2))
    for effect in effects:
        start, stop = (
            np.searchsorted(decision_times, to_unix_nanoseconds(time)) if time else None
            for time in (effect.start, effect.stop)
        )
        values = compute_terms(effect.terms, z_scores[effect.scope][start:stop], feature_names)
        values = effect.weight * (values - effect.mean)
        forecasts[start:stop] += np.outer(values, [1, compute_holding_period(effect)])
    return forecasts
