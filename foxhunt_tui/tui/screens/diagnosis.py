"""The dialog of a result's diagnosis, whose number keys copy the commands of its next steps."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from engine.schemas.results import Result
from foxhunt_tui.formatting.diagnosis_tables import (
    render_headline,
    render_interval_costs,
    render_next_steps,
    render_reasons,
)
from foxhunt_tui.formatting.rich_tables import join_sections

MAX_STEP_KEY = 9


class DiagnosisScreen(ModalScreen[None]):
    """The steps precede the reasons, so that they are visible at 80x24 without scrolling."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,w,q", "dismiss", "Close")]

    def __init__(self, result: Result) -> None:
        super().__init__()
        self._result = result
        self._steps = result.evidence.next_steps[:MAX_STEP_KEY]
        for step_number in range(1, len(self._steps) + 1):
            self._bindings.bind(str(step_number), f"copy_command({step_number})")

    def compose(self) -> ComposeResult:
        result = self._result
        sections = [
            render_headline(result),
            render_next_steps(result),
            render_reasons(result),
            render_interval_costs(result),
        ]
        with VerticalScroll(id="diagnosis") as container:
            container.border_title = "What to try next" if self._steps else "Verdict"
            container.border_subtitle = self._format_key_hints()
            yield Static(join_sections(sections))

    def _format_key_hints(self) -> Text:
        hints = ["↑↓ scroll", "esc closes"]
        if self._steps:
            hints.insert(0, "a step's number copies its command")
        return Text(" · ".join(hints))

    def action_copy_command(self, step_number: int) -> None:
        self.app.copy_to_clipboard(self._steps[step_number - 1].command)
        self.notify(f"Sent the command of step {step_number} to the terminal's clipboard.")
