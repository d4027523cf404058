"""The widgets of the Compare screen."""

from collections.abc import Callable

from rich.console import RenderableType
from rich.text import Text

from engine.schemas.results import Curve, Result
from foxhunt_tui.formatting.result_tables import render_fold_table
from foxhunt_tui.formatting.value_text import format_series_label
from foxhunt_tui.state.run_state import RunState
from foxhunt_tui.tui.widgets.chart import (
    SECONDS_PER_DAY,
    Chart,
    LegendEntry,
    RunChartPane,
    Series,
    SeriesStyle,
)
from foxhunt_tui.tui.widgets.status import LiveText

# Later curves are drawn over earlier ones.
CURVE_STYLES = {
    "buy_and_hold": SeriesStyle("·", "·", "foreground"),
    "backtest": SeriesStyle("braille", "⠒", "text-primary"),
    "test": SeriesStyle("hd", "▄", "text-accent"),
    "eval": SeriesStyle("×", "×", "text-success"),
}
# The eval curve is subsampled, so that the backtest curve under it stays visible.
EVAL_CURVE_STRIDE = 12


class FoldMetricsTable(LiveText):
    def on_mount(self) -> None:
        self.add_class("box")
        self.border_title = "Backtest, eval and test"

    def get_cache_key(self) -> object:
        return id(self.state.selected_fold), self.state.terminal_event is None

    def build_content(self) -> RenderableType:
        if fold := self.state.selected_fold:
            return render_fold_table(fold)
        if self.state.terminal_event:
            return Text("No fold to compare.")
        return Text("Figures appear as folds end…")


class ResultSection(LiveText):
    """The output of `render_result`, hidden until the job has a result."""

    def __init__(
        self, state: RunState, title: str, render_result: Callable[[Result], RenderableType]
    ) -> None:
        super().__init__(state)
        self.add_class("box")
        self.border_title = title
        self._render_result = render_result

    def get_cache_key(self) -> object:
        return id(self.state.result)

    def build_content(self) -> RenderableType:
        return self._render_result(self.state.result) if self.state.result else ""


class CurveOverlayPane(RunChartPane):
    """The selected fold's curves, each plotted against the days since its window's start."""

    PLACEHOLDER = "Waiting for a fold to end…"

    def get_curve_values(self, curve: Curve) -> list[float]:
        raise NotImplementedError

    def get_cache_key(self) -> object:
        return id(self.state.selected_fold)

    def build_chart(self) -> Chart | None:
        fold = self.state.selected_fold
        if not fold:
            return None
        series = []
        legend = []
        for name, style in CURVE_STYLES.items():
            curve = fold.curves.get(name)
            if not curve:
                continue
            is_eval = name == "eval"
            stride = EVAL_CURVE_STRIDE if is_eval else 1
            days = [(time - curve.times[0]) / SECONDS_PER_DAY for time in curve.times[::stride]]
            percentages = [100 * value for value in self.get_curve_values(curve)[::stride]]
            series.append(Series(days, percentages, style.colour, style.marker, is_scatter=is_eval))
            label = format_series_label(name, bool(fold.symbols)).removeprefix("buy_and_")
            qualifier, _, noun = label.rpartition(" ")
            legend.append(LegendEntry(style.symbol, qualifier, noun, style.colour))
        return Chart(series, legend, y_unit="%")


class EquityOverlayPane(CurveOverlayPane):
    TITLE = "Equity, by day of the window"

    def get_curve_values(self, curve: Curve) -> list[float]:
        return curve.equity


class DrawdownOverlayPane(CurveOverlayPane):
    TITLE = "Drawdown, by day of the window"

    def get_curve_values(self, curve: Curve) -> list[float]:
        return [-value for value in curve.drawdown]
