"""Select and label the rows of an explanation's feature importance."""

from typing import NamedTuple

from engine.schemas.explanation import Explanation, FeatureImportance

IMPORTANCE_TITLE = "Feature importance"
MAX_UNUSED_ROW_COUNT = 3  # besides the user's own features; a note names the rest


class ImportanceRow(NamedTuple):
    label: str
    value_text: str
    bar_length: float  # from 0 to 1
    is_used: bool
    remark: str


class ImportanceChart(NamedTuple):
    rows: list[ImportanceRow]
    floor_position: float  # on the scale of bar_length
    notes: list[str]


def build_importance_chart(explanation: Explanation) -> ImportanceChart:
    """Return a row for each feature that is used or the user's own, and for a few unused ones."""
    features = explanation.feature_importance
    unused_names = [
        feature.name for feature in features if not (feature.is_above_floor or feature.is_own)
    ]
    omitted_names = unused_names[MAX_UNUSED_ROW_COUNT:]
    listed_features = [feature for feature in features if feature.name not in omitted_names]
    importances = [feature.importance for feature in features]
    scale = max([explanation.noise_floor, *importances]) or 1.0
    rows = [_build_row(feature, scale) for feature in listed_features]
    notes = [
        "Importance is the share of the agent's preferences that shuffling a feature changes. "
        f"The dashed line is the noise floor, {explanation.noise_floor:.1%}."
    ]
    for feature in listed_features:
        notes.extend(_format_near_copy_notes(feature))
    if omitted_names:
        notes.append(f"Also unused: {', '.join(omitted_names)}.")
    return ImportanceChart(rows, explanation.noise_floor / scale, notes)


def _list_other_members(feature: FeatureImportance) -> list[str]:
    return [name for name in feature.members if name != feature.name]


def _build_row(feature: FeatureImportance, scale: float) -> ImportanceRow:
    label = feature.name
    if other_members := _list_other_members(feature):
        label += f" +{len(other_members)}"
    remarks = []
    if feature.is_own:
        remarks.append("yours")
    if not feature.is_above_floor:
        remarks.append("unused")
    return ImportanceRow(
        label=label,
        value_text=f"{feature.importance:z.1%}",
        bar_length=max(feature.importance, 0) / scale,
        is_used=feature.is_above_floor,
        remark=", ".join(remarks),
    )


def _format_near_copy_notes(feature: FeatureImportance) -> list[str]:
    notes = []
    if other_members := _list_other_members(feature):
        notes.append(f"{feature.name} is grouped with {', '.join(other_members)}.")
    if feature.near_copy_of:
        notes.append(f"{feature.name} nearly duplicates {', '.join(feature.near_copy_of)}.")
    return notes
