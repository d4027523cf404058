"""Chart descriptions, and panes that plot them with plotext only when they have changed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.text import Text
from textual.app import RenderResult
from textual.color import Color
from textual.content import Content
from textual.strip import Strip
from textual_plotext import PlotextPlot

from foxhunt_tui.formatting.axis_ticks import (
    Ticks,
    compute_axis_range,
    compute_date_ticks,
    compute_numeric_ticks,
)
from foxhunt_tui.tui.widgets.ansi_strips import convert_ansi_to_strips

if TYPE_CHECKING:
    from foxhunt_tui.state.run_state import RunState

SECONDS_PER_DAY = 86_400
MIN_PLOT_WIDTH = 12
MIN_PLOT_HEIGHT = 3


@dataclass(frozen=True)
class Series:
    x_values: Sequence[float]
    y_values: Sequence[float]
    colour: str  # the name of a theme variable, such as "primary"
    marker: str = "braille"
    is_scatter: bool = False
    uses_right_axis: bool = False  # if True, it is plotted above the left axis's series


class SeriesStyle(NamedTuple):
    marker: str  # a plotext marker
    symbol: str  # the marker's symbol in the legend
    colour: str


class LegendEntry(NamedTuple):
    """One entry of a legend. `name` is omitted if the pane is too narrow for the full legend."""

    symbol: str
    name: str
    value: str
    colour: str


@dataclass(frozen=True)
class Chart:
    series: list[Series]
    legend: list[LegendEntry] = field(default_factory=list)
    x_range: tuple[float, float] | None = None
    y_unit: str = ""
    y_ticks: Ticks | None = None
    has_date_axis: bool = False
    timezone: str = "UTC"


def _format_legend(entries: list[LegendEntry], include_names: bool) -> Content:
    labels = []
    for entry in entries:
        name = entry.name if include_names else ""
        text = " ".join(filter(None, (entry.symbol, name, entry.value)))
        labels.append(Content.styled(text, f"${entry.colour}"))
    return Content("  ").join(labels)


def _configure_x_axis(plot: Any, chart: Chart, x_values: list[float], width: int) -> None:
    lower_limit, upper_limit = chart.x_range or compute_axis_range(x_values)
    plot.xlim(lower_limit, upper_limit)
    max_tick_count = max(3, width // 10)
    if chart.has_date_axis:
        ticks = compute_date_ticks(lower_limit, upper_limit, max_tick_count, chart.timezone)
    else:
        ticks = compute_numeric_ticks(lower_limit, upper_limit, max_tick_count)
    plot.xticks(*ticks)


def _configure_y_axes(
    plot: Any, chart: Chart, y_values_by_side: dict[str, list[float]], height: int
) -> None:
    axis_count = len(y_values_by_side)
    max_tick_count = max(3, height // (3 * axis_count))
    for side, y_values in y_values_by_side.items():
        lower_limit, upper_limit = compute_axis_range(y_values)
        tick_values, tick_labels = chart.y_ticks or compute_numeric_ticks(
            lower_limit, upper_limit, max_tick_count, chart.y_unit
        )
        # With two axes, each range is extended so that their series do not overlap.
        padding = 1.1 * (upper_limit - lower_limit) * (axis_count - 1)
        if side == "left":
            upper_limit += padding
        else:
            lower_limit -= padding
        plot.ylim(lower_limit, upper_limit, yside=side)
        plot.yticks(tick_values, [f" {label} " for label in tick_labels], yside=side)


class ChartPane(PlotextPlot, can_focus=True):
    """A bordered chart that caches its rendered lines. Its screen decides when to redraw it."""

    TITLE = ""
    PLACEHOLDER = ""

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.border_title = self.TITLE
        self.chart: Chart | None = None
        self._drawn_cache_key: object = None
        self._drawn_layout_key: object = None
        self._strips: list[Strip] = []

    def get_cache_key(self) -> object:
        """Return a value that changes whenever the chart does."""
        raise NotImplementedError

    def build_chart(self) -> Chart | None:
        """Return the chart, or None to display the placeholder text."""
        raise NotImplementedError

    def get_placeholder(self) -> str:
        return self.PLACEHOLDER

    def _get_layout_key(self) -> object:
        return self.size, self.app.theme, self.get_placeholder()

    @property
    def needs_layout(self) -> bool:
        """Whether the pane was invalidated, or its size, theme or placeholder has changed."""
        return self._drawn_layout_key != self._get_layout_key()

    @property
    def is_stale(self) -> bool:
        """Whether the layout or the data has changed since the last redraw."""
        return self.needs_layout or self._drawn_cache_key != self.get_cache_key()

    def invalidate(self) -> None:
        self._drawn_layout_key = None

    def redraw(self) -> None:
        self._drawn_cache_key = self.get_cache_key()
        self._drawn_layout_key = self._get_layout_key()
        self.chart = self.build_chart()
        width, height = self.size
        if self.chart and width >= MIN_PLOT_WIDTH and height >= MIN_PLOT_HEIGHT:
            self._plot_chart(self.chart)
            self._strips = convert_ansi_to_strips(self.plt.build(), self.rich_style)
            self.border_subtitle = self._fit_legend(self.chart.legend)
        else:
            self._strips = []
            self.border_subtitle = ""
        self.refresh()

    def render(self) -> RenderResult:
        return "" if self._strips else Text(self.get_placeholder(), "dim")

    def render_line(self, y: int) -> Strip:
        if y < len(self._strips) and self._strips[y].cell_length == self.size.width:
            return self._strips[y]
        return super().render_line(y)

    def _fit_legend(self, entries: list[LegendEntry]) -> Content:
        full_legend = _format_legend(entries, include_names=True)
        if len(full_legend) <= self.size.width - 4:
            return full_legend
        return _format_legend(entries, include_names=False)

    def _plot_chart(self, chart: Chart) -> None:
        plot: Any = self.plt  # its annotations declare the wrong type for `yside`
        width, height = self.size
        plot.clear_figure()
        plot.theme("clear")
        # By default plotext limits the plot to the size that the terminal had at start-up.
        plot._limit_size(False, False)
        plot.plotsize(width, height)
        plot.frame(False)

        all_x_values: list[float] = []
        y_values_by_side: dict[str, list[float]] = {}
        for series in chart.series:
            points = zip(series.x_values, series.y_values, strict=True)
            finite_points = [point for point in points if math.isfinite(point[1])]
            if not finite_points:
                continue
            x_values, y_values = zip(*finite_points, strict=True)
            side = "right" if series.uses_right_axis else "left"
            draw_series = plot.scatter if series.is_scatter else plot.plot
            colour = Color.parse(self.app.theme_variables[series.colour]).rgb
            draw_series(x_values, y_values, marker=series.marker, color=colour, yside=side)
            all_x_values += x_values
            y_values_by_side.setdefault(side, []).extend(y_values)
        if all_x_values:
            _configure_x_axis(plot, chart, all_x_values, width)
            _configure_y_axes(plot, chart, y_values_by_side, height)


class StaticChartPane(ChartPane):
    """A pane that displays the chart passed to `set_chart`."""

    def __init__(self, title: str, placeholder: str) -> None:
        super().__init__()
        self.border_title = title
        self.set_chart(None, placeholder)

    def set_chart(self, chart: Chart | None, placeholder: str = "") -> None:
        self._source_chart = chart
        self._placeholder = placeholder
        self.invalidate()

    def get_placeholder(self) -> str:
        return self._placeholder

    def get_cache_key(self) -> object:
        return id(self._source_chart)

    def build_chart(self) -> Chart | None:
        return self._source_chart


class RunChartPane(ChartPane):
    """A pane whose chart is built from a `RunState`."""

    def __init__(self, state: "RunState") -> None:
        super().__init__()
        self.state = state

    def get_placeholder(self) -> str:
        return "Nothing to show." if self.state.terminal_event else self.PLACEHOLDER
