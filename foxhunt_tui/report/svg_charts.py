"""Compute the SVG coordinates of the line charts that page.html draws."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from foxhunt_tui.formatting.axis_ticks import (
    compute_axis_range,
    compute_date_ticks,
    compute_numeric_ticks,
)

CHART_WIDTH = 960
LEFT_MARGIN = 56
RIGHT_MARGIN = 30
TOP_MARGIN = 8
BOTTOM_MARGIN = 24
MAX_X_TICKS = 8
MAX_Y_TICKS = 6


class LineChart(NamedTuple):
    width: int
    height: int
    left_margin: int
    polylines: dict[str, str]  # series name: the points attribute of its <polyline>
    x_ticks: list[tuple[float, str]]  # (coordinate, label)
    y_ticks: list[tuple[float, str]]


def build_line_chart(
    timestamps: Sequence[int], series: Mapping[str, list[float]], height: int
) -> LineChart:
    """Plot `series`, whose values are fractions, as percentages against `timestamps`."""
    start_timestamp = timestamps[0]
    end_timestamp = timestamps[-1]
    percentages = [100 * fraction for fractions in series.values() for fraction in fractions]
    low, high = compute_axis_range(percentages)
    plot_width = CHART_WIDTH - LEFT_MARGIN - RIGHT_MARGIN
    plot_height = height - TOP_MARGIN - BOTTOM_MARGIN

    def scale_x(timestamp: float) -> float:
        relative_offset = (timestamp - start_timestamp) / (end_timestamp - start_timestamp)
        return round(LEFT_MARGIN + relative_offset * plot_width, 1)

    def scale_y(percentage: float) -> float:
        relative_offset = (high - percentage) / (high - low)
        return round(TOP_MARGIN + relative_offset * plot_height, 1)

    polylines = {}
    for name, fractions in series.items():
        points = []
        for timestamp, fraction in zip(timestamps, fractions, strict=True):
            points.append(f"{scale_x(timestamp)},{scale_y(100 * fraction)}")
        polylines[name] = " ".join(points)

    x_positions, x_labels = compute_date_ticks(start_timestamp, end_timestamp, MAX_X_TICKS)
    y_positions, y_labels = compute_numeric_ticks(low, high, MAX_Y_TICKS, "%")
    x_ticks = list(zip(map(scale_x, x_positions), x_labels, strict=True))
    y_ticks = list(zip(map(scale_y, y_positions), y_labels, strict=True))
    return LineChart(CHART_WIDTH, height, LEFT_MARGIN, polylines, x_ticks, y_ticks)
