"""The base class of screens with chart panes: schedules their redraws and zooms one pane."""

import time
from typing import TYPE_CHECKING, ClassVar, cast

from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer

from foxhunt_tui.tui.widgets.chart import ChartPane

if TYPE_CHECKING:
    from foxhunt_tui.tui.app import FoxhuntApp

REDRAW_INTERVAL_SECONDS = 0.04
# The delay before the next redraw, as a multiple of the last redraw's duration. It limits the
# CPU time that live charts take from training.
REDRAW_IDLE_RATIO = 14


def create_footer() -> Footer:
    return Footer(compact=True, show_command_palette=False)


class ChartScreen(Screen[None]):
    ALLOW_IN_MAXIMIZED_VIEW = "Footer, StatusLine"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("z", "toggle_zoom", "Zoom")]

    def __init__(self) -> None:
        super().__init__()
        self.panes: list[ChartPane] = []
        self._next_redraw_time = 0.0

    def on_mount(self) -> None:
        self.set_interval(REDRAW_INTERVAL_SECONDS, self._redraw_next_pane)

    def _redraw_next_pane(self) -> None:
        """Redraw at most one pane, in round-robin order.

        Redraws pause after a key press, so that a key is delayed by at most one redraw.
        """
        start_time = time.monotonic()
        last_key_time = cast("FoxhuntApp", self.app).last_key_time
        if not self.is_current or start_time < last_key_time + REDRAW_INTERVAL_SECONDS:
            return
        pane = self._find_pane_to_redraw(start_time)
        if pane is None:
            return
        pane.redraw()
        self.panes.remove(pane)
        self.panes.append(pane)
        redraw_seconds = time.monotonic() - start_time
        self._next_redraw_time = start_time + REDRAW_IDLE_RATIO * redraw_seconds

    def _find_pane_to_redraw(self, current_time: float) -> ChartPane | None:
        has_delay_elapsed = current_time > self._next_redraw_time
        for pane in self.panes:
            if self.maximized not in (None, pane):
                continue
            if pane.needs_layout or (has_delay_elapsed and pane.is_stale):
                return pane
        return None

    def invalidate_panes(self) -> None:
        """Redraw every pane without the idle delay, after the user has changed the selection."""
        for pane in self.panes:
            pane.invalidate()

    def action_toggle_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused and self.focused.border_title:
            self.maximize(self.focused, container=False)
        elif panes := self.query(ChartPane):
            self.maximize(panes.first().focus(), container=False)
