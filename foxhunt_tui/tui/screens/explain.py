"""The Explain screen: a finished run's features, exposures, profit, round trips and calibration."""

import asyncio
from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widget import Widget
from textual.widgets import Static, Tab, Tabs

from engine.errors import FoxhuntError
from engine.schemas.explanation import Explanation
from foxhunt_tui.formatting import explanation_tables
from foxhunt_tui.formatting.explanation_rows import CALIBRATION_TITLE, format_explanation_header
from foxhunt_tui.formatting.explanation_tables import Section
from foxhunt_tui.formatting.round_trip_rows import NO_ROUND_TRIPS_TEXT, ROUND_TRIPS_TITLE
from foxhunt_tui.state.job_monitor import JobMonitor
from foxhunt_tui.tui.json_command import run_json_command
from foxhunt_tui.tui.screens.chart_screen import ChartScreen, create_footer
from foxhunt_tui.tui.widgets.chart import ChartPane, StaticChartPane
from foxhunt_tui.tui.widgets.explain_panes import (
    RoundTripTable,
    SectionBox,
    SectionList,
    build_calibration_chart,
)

PAGE_BINDING_GROUP = Binding.Group("Page", compact=True)
EMPTY_PAGE_TEXT = "Nothing to show for this run. The notes on the Features page say why."


def _create_section_page(sections: list[Section]) -> list[Widget]:
    return [SectionList(sections)] if sections else []


def _create_features_page(explanation: Explanation) -> list[Widget]:
    return _create_section_page(explanation_tables.render_feature_sections(explanation))


def _create_exposure_page(explanation: Explanation) -> list[Widget]:
    return _create_section_page(explanation_tables.render_exposure_sections(explanation))


def _create_profit_page(explanation: Explanation) -> list[Widget]:
    if not explanation.round_trips.count:
        return [_create_message(NO_ROUND_TRIPS_TEXT)]
    return _create_section_page(explanation_tables.render_profit_sections(explanation))


def _create_round_trips_page(explanation: Explanation) -> list[Widget]:
    if not explanation.round_trips.count:
        return [_create_message(NO_ROUND_TRIPS_TEXT)]
    summary = explanation_tables.render_round_trip_summary(explanation.round_trips)
    return [SectionBox(Section(ROUND_TRIPS_TITLE, summary)), RoundTripTable(explanation)]


def _create_calibration_page(explanation: Explanation) -> list[Widget]:
    calibration = explanation.calibration
    if calibration is None:
        return []
    pane = StaticChartPane("Outcomes below each predicted quantile, by its level in %", "")
    pane.set_chart(build_calibration_chart(calibration))
    return [SectionBox(Section(CALIBRATION_TITLE, Text(calibration.summary))), pane]


PAGES: dict[str, Callable[[Explanation], list[Widget]]] = {
    "Features": _create_features_page,
    "Exposure": _create_exposure_page,
    "Profit": _create_profit_page,
    ROUND_TRIPS_TITLE: _create_round_trips_page,
    CALIBRATION_TITLE: _create_calibration_page,
}


class ExplainScreen(ChartScreen):
    HELP = """\
Features: how much the agent's preferences change when a feature is shuffled. One that is not \
past the dashed noise floor is unused. +2 means that two near-copies are shuffled with it.

Exposure: the mean position chosen in each range of a leading feature.

Round trips: a position from entry until it is flat or reversed. Best and Worst are its highest \
and lowest profit while open.

Calibration: on the diagonal, the predicted quantiles, and so CVaR, match the outcomes.

These are the test bars. Choosing settings from them tunes on the test."""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (156, "-wide")]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "step_page(-1)", "Previous page", priority=True, group=PAGE_BINDING_GROUP),
        Binding("right", "step_page(1)", "Next page", priority=True, group=PAGE_BINDING_GROUP),
        Binding("escape", "dismiss", "Back"),
    ]

    def __init__(self, monitor: JobMonitor) -> None:
        super().__init__()
        self._monitor = monitor

    def compose(self) -> ComposeResult:
        self._tabs = Tabs(*map(Tab, PAGES))
        self._tabs.can_focus = False
        self._page = Container(id="explain-page")
        yield Static(Text("Explain", "bold"), id="title")
        yield self._tabs
        yield self._page
        yield create_footer()

    def on_mount(self) -> None:
        if self._monitor.explanation is None:
            self._page.mount(_create_message("Replaying the agent over its bars…"))
            self.run_worker(self._load_explanation())

    async def _load_explanation(self) -> None:
        run_path = str(self._monitor.job.directory.path)
        try:
            output = await run_json_command("explain", "--round-trips", "--", run_path)
        except FoxhuntError as error:
            await self._set_page([_create_message(f"✘ {error}")])
            return
        self._monitor.explanation = await asyncio.to_thread(Explanation.model_validate_json, output)
        self.call_later(self._show_active_page)

    async def on_tabs_tab_activated(self) -> None:
        await self._show_active_page()

    async def _show_active_page(self) -> None:
        explanation = self._monitor.explanation
        active_tab = self._tabs.active_tab
        if explanation is None or active_tab is None:
            return
        title = Text.assemble(("Explain", "bold"), " ", format_explanation_header(explanation))
        self.query_one("#title", Static).update(title)
        widgets = PAGES[active_tab.label_text](explanation)
        await self._set_page(widgets or [_create_message(EMPTY_PAGE_TEXT)])

    async def _set_page(self, widgets: list[Widget]) -> None:
        self.minimize()
        self.panes = [widget for widget in widgets if isinstance(widget, ChartPane)]
        async with self._page.batch():
            await self._page.remove_children()
            await self._page.mount_all(widgets)
        widgets[-1].focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "toggle_zoom":
            return bool(self.focused and self.focused.border_title)
        return True

    def action_step_page(self, offset: int) -> None:
        if offset > 0:
            self._tabs.action_next_tab()
        else:
            self._tabs.action_previous_tab()


def _create_message(text: str) -> Static:
    return Static(Text(text), id="empty-message")
