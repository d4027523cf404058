"""An explanation's header, exposures and profits as plain values, for Rich and for HTML."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.schemas.explanation import (
    Explanation,
    ExposureGrid,
    ExposureProfile,
    FeatureBins,
    ProfitBucket,
)
from engine.text import format_count
from foxhunt_tui.formatting.value_text import format_data_label, format_optional, format_profit

EXPOSURE_CAPTION = "The mean exposure that the agent chose, from -100% (short) to +100% (long)."
CALIBRATION_TITLE = "Calibration"
CALIBRATION_CAPTION = (
    "How often the outcome fell below each predicted quantile, as predicted and with the "
    "predictions' median shift removed. Calibrated quantiles lie on the diagonal."
)
MAX_SYMBOL_BAR_COUNT = 30
EXTREME_SYMBOL_COUNT = 10  # shown from each end of a longer ranking


class SignedBar(NamedTuple):
    label: str
    value_text: str
    length: float  # from -1 to 1
    details: Sequence[str]


class SignedBarChart(NamedTuple):
    title: str
    headers: Sequence[str]  # of the label, the value and each detail
    bars: list[SignedBar]


class HeatMapCell(NamedTuple):
    text: str
    intensity: float  # from -1 to 1


class HeatMap(NamedTuple):
    title: str
    caption: str
    column_labels: list[str]
    rows: list[tuple[str, list[HeatMapCell]]]  # (label, cells)


def format_explanation_header(explanation: Explanation) -> str:
    parts = [format_data_label(explanation.data, len(explanation.symbols))]
    if explanation.trial is not None:
        parts.append(f"trial {explanation.trial}")
    window_count = format_count(len(explanation.folds), f"{explanation.window} window")
    parts.append(f"{window_count}, {explanation.start:%Y-%m-%d} to {explanation.end:%Y-%m-%d}")
    parts.append(format_count(explanation.decision_count, "decision"))
    return " · ".join(parts)


def _scale_to_unit_range(values: Sequence[float | None]) -> list[float]:
    """Return `values` over their largest magnitude. None becomes 0."""
    numbers = [value or 0.0 for value in values]
    scale = max(map(abs, numbers), default=0.0) or 1.0
    return [number / scale for number in numbers]


def _format_mean_exposure(exposure: float | None) -> str:
    return format_optional(exposure, "{:+z.0%}".format).replace("+0%", "0%")


def _format_feature(bins: FeatureBins) -> str:
    return f"{bins.feature} ({bins.unit})" if bins.unit else bins.feature


def build_exposure_charts(explanation: Explanation) -> list[SignedBarChart]:
    """Return one chart per leading feature, all on one scale."""
    profiles = explanation.exposure_by_feature
    exposures = [exposure or 0.0 for profile in profiles for exposure in profile.exposures]
    scale = max(map(abs, exposures), default=0.0) or 1.0
    return [_build_exposure_chart(profile, scale) for profile in profiles]


def _build_exposure_chart(profile: ExposureProfile, scale: float) -> SignedBarChart:
    bars = []
    bins = zip(profile.bins.labels, profile.exposures, profile.decision_counts, strict=True)
    for label, exposure, decision_count in bins:
        length = (exposure or 0.0) / scale
        details = [f"{decision_count:,}"]
        bars.append(SignedBar(label, _format_mean_exposure(exposure), length, details))
    title = f"Exposure by {_format_feature(profile.bins)}"
    return SignedBarChart(title, ("Range", "Exposure", "Decisions"), bars)


def build_heat_map(grid: ExposureGrid) -> HeatMap:
    exposures = [exposure for row in grid.exposures for exposure in row]
    intensities = iter(_scale_to_unit_range(exposures))
    rows = []
    for label, row_exposures in zip(grid.rows.labels, grid.exposures, strict=True):
        cells = [
            HeatMapCell(_format_mean_exposure(exposure), next(intensities))
            for exposure in row_exposures
        ]
        rows.append((label, cells))
    caption = f"Rows: {_format_feature(grid.rows)}. Columns: {_format_feature(grid.columns)}."
    return HeatMap("Exposure by the top two features", caption, grid.columns.labels, rows)


def build_profit_charts(explanation: Explanation) -> list[SignedBarChart]:
    """Return one chart per grouping, without the buckets that had no position and no profit."""
    charts = []
    for grouping, all_buckets in explanation.profit_by.items():
        buckets = [bucket for bucket in all_buckets if bucket.bars_in_market or bucket.net_profit]
        title = f"Profit by {grouping}"
        if grouping == "hour":
            title += f" ({explanation.timezone})"
        if grouping == "symbol":
            buckets.sort(key=lambda bucket: -bucket.net_profit)
            if len(buckets) > MAX_SYMBOL_BAR_COUNT:
                title += f", the {EXTREME_SYMBOL_COUNT} best and worst of {len(buckets):,}"
                buckets = buckets[:EXTREME_SYMBOL_COUNT] + buckets[-EXTREME_SYMBOL_COUNT:]
        if buckets:
            headers = (grouping.capitalize(), "Net", "Costs", "Bars held")
            charts.append(SignedBarChart(title, headers, _build_profit_bars(buckets)))
    return charts


def _build_profit_bars(buckets: list[ProfitBucket]) -> list[SignedBar]:
    lengths = _scale_to_unit_range([bucket.net_profit for bucket in buckets])
    bars = []
    for bucket, length in zip(buckets, lengths, strict=True):
        details = [format_profit(bucket.costs).removeprefix("+"), f"{bucket.bars_in_market:,}"]
        bars.append(SignedBar(bucket.label, format_profit(bucket.net_profit), length, details))
    return bars
