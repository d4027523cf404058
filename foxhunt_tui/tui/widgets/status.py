"""Text widgets that poll a job's state."""

from collections.abc import Mapping

from rich.text import Text
from textual.content import Content
from textual.visual import VisualType
from textual.widgets import Static

from engine.schemas.events import Failed
from engine.schemas.results import Result
from foxhunt_tui.formatting.progress_text import (
    format_exit_message,
    format_run_header,
    format_status,
)
from foxhunt_tui.formatting.result_tables import render_result_header
from foxhunt_tui.formatting.result_text import format_verdict_explanation, format_verdict_title
from foxhunt_tui.state.diagnostics import detect_training_warnings
from foxhunt_tui.state.job_monitor import JobMonitor
from foxhunt_tui.state.run_state import RunState

REFRESH_SECONDS = 0.25
MIN_PROGRESS_BAR_WIDTH = 8
MAX_PROGRESS_BAR_WIDTH = 40


class LiveText(Static):
    """A widget whose content is rebuilt from `state`. It is hidden while the content is empty."""

    HAS_FIXED_SIZE = False  # if True, a content update skips the screen's layout pass

    def __init__(self, state: RunState) -> None:
        super().__init__()
        self.state = state
        self._displayed_cache_key: object = None

    def build_content(self) -> VisualType:
        raise NotImplementedError

    def get_cache_key(self) -> object:
        """Return a value that changes whenever the content does."""
        return self.build_content()

    def on_mount(self) -> None:
        self.sync_content()
        self.set_interval(REFRESH_SECONDS, self.sync_content)

    def sync_content(self) -> None:
        cache_key = self.get_cache_key()
        if cache_key != self._displayed_cache_key:
            self._displayed_cache_key = cache_key
            content = self.build_content()
            self.display = bool(content)
            self.update(content, layout=not self.HAS_FIXED_SIZE)


def _get_job_name(monitor: JobMonitor) -> str:
    path = monitor.job.directory.path
    if path.parent.name == "trials":
        return f"Trial {path.name}"
    if monitor.job.is_temporary:
        return "Eval"
    return path.name


class StatusLine(LiveText):
    """The job's name and header, above its status and progress bar."""

    HAS_FIXED_SIZE = True

    def __init__(self, monitor: JobMonitor) -> None:
        super().__init__(monitor.state)
        self._job_name = _get_job_name(monitor)

    def build_content(self) -> Text:
        header = self._format_header()
        separator = " · " if header else ""
        status_text = format_status(self.state)
        progress_bar = self._format_progress_bar(self.size.width - len(status_text) - 1)
        return Text.assemble(
            (self._job_name, "bold"), separator, header, "\n", (status_text, "bold"), progress_bar
        )

    def _format_header(self) -> str:
        if self.state.started:
            return format_run_header(self.state.started)
        if self.state.result:
            return render_result_header(self.state.result).plain
        return ""

    def _format_progress_bar(self, available_width: int) -> str:
        bar_width = min(MAX_PROGRESS_BAR_WIDTH, available_width)
        if bar_width < MIN_PROGRESS_BAR_WIDTH or self.state.result:
            return ""
        filled_width = round(bar_width * self.state.progress_fraction)
        return " " + "━" * filled_width + "┄" * (bar_width - filled_width)


class StatusBanner(LiveText):
    """The job's error, exit message or warnings.

    If `show_assessment`, it also shows the training diagnostics and, at the end, the verdict.
    """

    def __init__(self, state: RunState, show_assessment: bool = True) -> None:
        super().__init__(state)
        self._show_assessment = show_assessment

    def build_content(self) -> Text:
        state = self.state
        has_failed = isinstance(state.terminal_event, Failed)
        self.set_class(has_failed, "failed")
        if has_failed:
            return Text.assemble(("Error: ", "bold"), format_exit_message(state))
        if state.result and self._show_assessment:
            return _render_brief_verdict(state.result)
        if state.terminal_event and not state.result:
            return Text(f"{format_exit_message(state)} What it had saved is kept.")
        warnings: list[str] = []
        if state.started and self._show_assessment:
            warnings += detect_training_warnings(state.visible_history, state.started)
        warnings += state.warnings
        return Text("\n".join(f"Warning: {warning}" for warning in warnings))


def _render_brief_verdict(result: Result) -> Text:
    evidence = result.evidence
    sentences = [f"{format_verdict_title(result)}."]
    if evidence.headline:
        sentences.insert(0, evidence.headline)
    if explanation := format_verdict_explanation(evidence, brief=True):
        sentences.append(explanation)
    if evidence.next_steps:
        sentences.append("Press c for more, or w for what to try next.")
    else:
        sentences.append("Press c for more.")
    return Text.assemble((sentences[0], "bold"), " ", " ".join(sentences[1:]))


def render_fraction_bars(fractions: Mapping[str, float], width: int) -> Content:
    """Return one labelled horizontal bar per fraction, scaled so that the largest fills `width`."""
    label_width = max(map(len, fractions))
    max_bar_width = max(width - label_width - 6, 1)  # the percentage and its spaces take 6 cells
    max_fraction = max(fractions.values()) or 1
    lines = []
    for name, fraction in fractions.items():
        label = f"{name:<{label_width}} {fraction:4.0%} "
        bar = "■" * round(max_bar_width * fraction / max_fraction)
        lines.append(Content.assemble(label, (bar, "$text-primary")))
    return Content("\n").join(lines)
