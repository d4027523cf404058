"""The agent's market inputs: z-scores and forecasts, both fitted on a training window."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine.array_types import Float32Matrix, IntArray
from engine.errors import InputError
from engine.features.feature_table import COMMON_FEATURES, FORECAST_FEATURES, RELATIVE_FEATURES
from engine.features.forecast.fitting import fit_effects
from engine.features.forecast.prediction import compute_forecasts, select_current_effects
from engine.features.forecast.samples import iter_samples
from engine.features.panel import Panel
from engine.features.scopes import ScopeBuilder, ScopedZScores
from engine.features.standardisation import fit_standardisation, standardise_columns
from engine.features.walk_forward_split import Window
from engine.schemas.manifest import NormStats


def fit_norm_stats(
    panel: Panel, training_window: Window, market_neutral: bool = False
) -> NormStats:
    segments = panel.list_segments(training_window)
    norm_stats = fit_standardisation(segments)
    forecast_columns = _find_forecast_columns(panel.feature_names)
    if not forecast_columns:
        return norm_stats
    scope_builder = ScopeBuilder(panel, training_window, norm_stats)
    effects = []
    for sample in iter_samples(panel, segments, scope_builder, market_neutral):
        effects.extend(fit_effects(sample, panel.feature_names))
    if not effects:
        return norm_stats

    unbounded_effects = [
        effect.model_copy(update={"start": None, "stop": None})
        for effect in select_current_effects(effects)
    ]
    forecasts = []
    for segment in segments:
        z_scores = scope_builder.compute_z_scores(segment, segment.acting_count)
        times = _get_round_times(panel, segment.rounds[: segment.acting_count])
        forecasts.append(compute_forecasts(unbounded_effects, z_scores, panel.feature_names, times))
    std = list(norm_stats.std)
    for column, values in zip(forecast_columns, np.concatenate(forecasts).T, strict=True):
        std[column] = float(values.std())
    return norm_stats.model_copy(update={"std": std, "effects": effects})


def normalise_features(
    panel: Panel, window: Window, norm_stats: NormStats
) -> Iterator[Float32Matrix]:
    """Yield the result of `derive_inputs` for each segment's rows."""
    _validate_feature_names(norm_stats, panel.feature_names)
    scope_builder = ScopeBuilder(panel, window, norm_stats)
    for segment in panel.list_segments(window):
        z_scores = scope_builder.compute_z_scores(segment, len(segment.rounds))
        yield derive_inputs(z_scores, _get_round_times(panel, segment.rounds), norm_stats)


def derive_inputs(z_scores: ScopedZScores, times: IntArray, norm_stats: NormStats) -> Float32Matrix:
    """Fill in the forecasts of z_scores["own"], whose rows have ascending `times`, and return it.

    A portfolio's RELATIVE_FEATURES and COMMON_FEATURES follow them.
    """
    names = norm_stats.features
    inputs = z_scores["own"]
    if norm_stats.effects:
        columns = _find_forecast_columns(names)
        forecasts = compute_forecasts(norm_stats.effects, z_scores, names, times)
        inputs[:, columns] = standardise_columns(forecasts, columns, norm_stats)
    if "market" not in z_scores:
        return inputs
    columns = [names.index(name) for name in RELATIVE_FEATURES]
    relative_inputs = inputs[:, columns] - z_scores["market"][:, columns]
    common_inputs = z_scores["market"][:, [names.index(name) for name in COMMON_FEATURES]]
    return np.hstack([inputs, relative_inputs, common_inputs])


def _find_forecast_columns(names: Sequence[str]) -> list[int]:
    return [names.index(name) for name in FORECAST_FEATURES if name in names]


def _get_round_times(panel: Panel, rounds: IntArray) -> IntArray:
    return panel.timeline.times[panel.round_steps[rounds]]


def _validate_feature_names(norm_stats: NormStats, expected_names: tuple[str, ...]) -> None:
    if tuple(norm_stats.features) == expected_names:
        return
    missing_names = [name for name in expected_names if name not in norm_stats.features]
    unexpected_names = [name for name in norm_stats.features if name not in expected_names]
    raise InputError(
        f"Feature mismatch in the saved norm_stats: expected the run's {len(expected_names)} "
        f"features in order, found {len(norm_stats.features)}; missing {missing_names}, "
        f"unexpected {unexpected_names}."
    )
