"""Fit a forecast as a sum of single effects, each on the residuals of the others."""

from collections.abc import Sequence

import numpy as np

from engine.array_types import FloatArray
from engine.features.forecast.prediction import compute_terms
from engine.features.forecast.samples import Sample
from engine.features.forecast.single_effect import EffectFit, SingleEffectRegression
from engine.schemas.forecast import Effect

MAX_EFFECT_COUNT = 8


def fit_effects(sample: Sample, names: Sequence[str]) -> list[Effect]:
    """Return the effects for which `sample`, whose features have `names`, holds evidence."""
    returns = sample.returns
    z_scores = sample.z_scores
    regression = SingleEffectRegression(z_scores, names, returns, sample.variance_inflation)

    def predict_returns(parts: Sequence[EffectFit]) -> FloatArray:
        predictions = np.zeros(len(returns))
        for part in parts:
            predictions[part.rows] = compute_terms(part.terms, z_scores[part.rows], names)
        return predictions

    residuals = returns.copy()
    fits: list[list[EffectFit]] = []
    while len(fits) < MAX_EFFECT_COUNT and (parts := regression.fit(residuals)):
        fits.append(parts)
        residuals -= predict_returns(parts)
    if len(fits) > 1:  # the earlier effects were fitted without the later ones
        for index, parts in enumerate(fits):
            residuals += predict_returns(parts)
            fits[index] = regression.fit(residuals)
            residuals -= predict_returns(fits[index])

    return [_build_effect(sample, part, names) for parts in fits for part in parts]


def _build_effect(sample: Sample, part: EffectFit, names: Sequence[str]) -> Effect:
    rows = part.rows
    values = compute_terms(part.terms, sample.z_scores[rows], names)
    deviations = values - values.mean()
    previous_indices = sample.previous_rows[rows] - rows.start
    has_previous = previous_indices >= 0
    covariance = deviations[has_previous] @ deviations[previous_indices[has_previous]]
    start, stop = (
        sample.timeline.get_timestamp(sample.steps[row]) if 0 < row < len(sample.steps) else None
        for row in (rows.start, rows.stop)
    )
    return Effect(
        terms=part.terms,
        start=start,
        stop=stop,
        mean=values.mean(),
        strength=values.std(),
        persistence=covariance / (deviations @ deviations),
        log_bayes_factor=part.log_bayes_factor,
        scope=sample.scope,
        weight=sample.weight,
    )
