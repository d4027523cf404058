"""The test equity of several runs on one chart, with a table of the settings that differ."""

import asyncio
from itertools import cycle
from typing import ClassVar, NamedTuple

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from engine.errors import InputError
from engine.schemas.results import DailyReturns, join_daily_returns
from engine.storage.json_files import read_manifest, read_result
from engine.storage.run_index import RunSummary
from foxhunt_tui.formatting.run_list import RUN_COLUMNS, get_run_name
from foxhunt_tui.formatting.value_text import format_setting_value
from foxhunt_tui.tui.screens.chart_screen import ChartScreen, create_footer
from foxhunt_tui.tui.widgets.chart import (
    SECONDS_PER_DAY,
    Chart,
    LegendEntry,
    Series,
    SeriesStyle,
    StaticChartPane,
)

# Pairs of a plotext marker and its legend symbol.
MARKERS = (("hd", "▄"), ("braille", "⠒"), ("•", "•"), ("×", "×"), ("+", "+"), ("o", "o"))
COLOURS = ("text-accent", "text-primary", "text-success", "text-error", "foreground")
SUMMARY_ROW_NAMES = ("Data", "Status", "Verdict", "Sharpe", "Return", "Trades")


class _ComparedRun(NamedTuple):
    summary: RunSummary
    settings: dict[str, str]  # for a finished study, those of its best trial
    test_returns: DailyReturns | None  # None if the run has no test result
    style: SeriesStyle


def _read_run(summary: RunSummary, style: SeriesStyle) -> _ComparedRun:
    directory = summary.directory
    test_returns = None
    if directory.result.exists():
        result = read_result(directory)
        test_returns = join_daily_returns(result.get_tested_folds())
        directory = directory.get_model_directory(result.best_trial)
    manifest = read_manifest(directory)
    settings = {name: format_setting_value(value) for name, value in manifest.settings}
    return _ComparedRun(summary, settings, test_returns, style)


def _read_runs(summaries: list[RunSummary]) -> list[_ComparedRun]:
    runs = []
    for summary, (marker, symbol), colour in zip(summaries, cycle(MARKERS), cycle(COLOURS)):
        runs.append(_read_run(summary, SeriesStyle(marker, symbol, colour)))
    return runs


def _build_equity_chart(runs: list[_ComparedRun]) -> Chart | None:
    series = []
    legend = []
    for run in runs:
        if not run.test_returns:
            continue
        timestamps = [SECONDS_PER_DAY * day for day in run.test_returns.days]
        equity_curve = run.test_returns.compute_equity_curve("test")[1:]
        percent_returns = [100 * (equity - 1) for equity in equity_curve]
        style = run.style
        series.append(Series(timestamps, percent_returns, style.colour, style.marker))
        legend.append(LegendEntry(style.symbol, get_run_name(run.summary), "", style.colour))
    if not series:
        return None
    return Chart(series, legend, y_unit="%", has_date_axis=True)


def _build_differences_table(runs: list[_ComparedRun]) -> Table:
    table = Table("", box=None, pad_edge=False)
    for run in runs:
        table.add_column(Text(f"{run.style.symbol} {get_run_name(run.summary)}"), overflow="fold")
    for name in SUMMARY_ROW_NAMES:
        values = [RUN_COLUMNS[name].format_cell(run.summary) for run in runs]
        table.add_row(Text(name), *map(Text, values))
    for name in runs[0].settings:
        values = [run.settings[name] for run in runs]
        if len(set(values)) > 1:
            table.add_row(Text(name, "bold"), *map(Text, values))
    return table


class RunComparisonScreen(ChartScreen):
    HELP = "Each run's equity over its test windows, and below it the settings that differ."
    AUTO_FOCUS = "#differences"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def __init__(self, summaries: list[RunSummary]) -> None:
        super().__init__()
        self._summaries = summaries

    def compose(self) -> ComposeResult:
        self._equity_pane = StaticChartPane("Equity on the test windows", "Reading the runs…")
        self.panes = [self._equity_pane]
        yield self._equity_pane
        with VerticalScroll(id="differences", classes="box") as container:
            container.border_title = "What differs"
            yield Static()
        yield create_footer()

    def on_mount(self) -> None:
        self.run_worker(self._load_runs())

    async def _load_runs(self) -> None:
        try:
            runs = await asyncio.to_thread(_read_runs, self._summaries)
        except InputError as error:
            self._equity_pane.set_chart(None, str(error))
            return
        chart = _build_equity_chart(runs)
        self._equity_pane.set_chart(chart, "None of these runs has finished a test.")
        self.query_one("#differences Static", Static).update(_build_differences_table(runs))
