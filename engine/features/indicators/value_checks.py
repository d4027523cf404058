"""Name the indicators that have no value, or only one, in a window."""

from collections.abc import Sequence

import numpy as np

from engine.array_types import FloatArray
from engine.errors import InputError
from engine.features.feature_table import INDICATOR_PREFIX
from engine.features.panel import Panel, Segment
from engine.features.standardisation import MIN_RELATIVE_STD
from engine.features.walk_forward_split import Window
from engine.text import format_names


def _list_indicator_names(panel: Panel) -> list[str]:
    return list(panel.indicators.settings.indicators) if panel.indicators else []


def _collect_values(segments: Sequence[Segment], name: str) -> FloatArray:
    columns = [
        segment.dataset.get_feature(INDICATOR_PREFIX + name)[segment.acting_rows]
        for segment in segments
    ]
    return np.concatenate(columns, dtype=np.float64)


def require_training_values(panel: Panel, training_windows: Sequence[Window]) -> None:
    """Raise InputError for an indicator that has no value in any of `training_windows`."""
    for name in _list_indicator_names(panel):
        window = Window(training_windows[0].start, training_windows[-1].stop)
        if np.isnan(_collect_values(panel.list_segments(window), name)).all():
            time_range = panel.get_time_range(window)
            raise InputError(
                f"Indicator {name} has no value in training, from {time_range.start:%Y-%m-%d} to "
                f"{time_range.end:%Y-%m-%d}. Check it for a division by 0 or the log of a "
                "negative number, and that its joins and columns cover those dates."
            )


def format_training_warnings(panel: Panel, training_windows: Sequence[Window]) -> list[str]:
    warnings = []
    for name in _list_indicator_names(panel):
        folds_by_problem: dict[str, list[str]] = {}
        for fold_number, window in enumerate(training_windows, 1):
            if problem := _describe_problem(_collect_values(panel.list_segments(window), name)):
                folds_by_problem.setdefault(problem, []).append(str(fold_number))
        for problem, fold_numbers in folds_by_problem.items():
            noun = "fold" if len(fold_numbers) == 1 else "folds"
            warnings.append(
                f"Indicator {name} {problem} in the training of {noun} "
                f"{format_names(fold_numbers, len(training_windows))}."
            )
    return warnings


def _describe_problem(values: FloatArray) -> str | None:
    known_values = values[~np.isnan(values)]
    if not len(known_values):
        return "has no value, and so no effect,"
    if known_values.std() <= MIN_RELATIVE_STD * abs(known_values.mean()):
        return "is constant, and so has no effect,"
    if 2 * len(known_values) < len(values):
        return "has no value at most decisions"
    return None


def format_missing_value_warnings(panel: Panel, window: Window) -> list[str]:
    """Name the indicators that no listing has at the first or the last decision of `window`."""
    warnings = []
    for name in _list_indicator_names(panel):
        edge_windows = (
            Window(window.start, window.start + 1),
            Window(window.stop - 1, window.stop),
        )
        edge_values = [_collect_values(panel.list_segments(each), name) for each in edge_windows]
        if any(np.isnan(values).all() for values in edge_values):
            is_missing = np.isnan(_collect_values(panel.list_segments(window), name))
            edge = "latest" if np.isnan(edge_values[-1]).all() else "first"
            warnings.append(
                f"Indicator {name} has no value at {is_missing.sum():,} of {len(is_missing):,} "
                f"decisions, including the {edge}, so its mean in training applies there."
            )
    return warnings
