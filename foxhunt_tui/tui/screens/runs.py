"""The Runs screen: a table of every run, with its status and verdict."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer, Input, Static

from engine.errors import InputError
from engine.storage.run_directory import get_runs_root
from engine.storage.run_index import RunSummary, delete_run, list_runs
from foxhunt_tui.formatting.run_list import RUN_COLUMNS, get_run_name
from foxhunt_tui.tui.messages import OpenJobForm, OpenRun, ResumeRun
from foxhunt_tui.tui.screens.dialogs import ChoiceScreen
from foxhunt_tui.tui.widgets.sortable_table import RowFormat, SortableTable

REFRESH_SECONDS = 1.5
NO_RUNS_TEXT = (
    "No runs yet.\n\nn trains an agent, h searches settings, and d looks at a file of bars."
)
NO_MATCH_TEXT = "No run matches. Escape clears the filter."


def _matches_filter(summary: RunSummary, filter_terms: list[str]) -> bool:
    row_text = " ".join(column.format_cell(summary) for column in RUN_COLUMNS.values()).lower()
    return all(term in row_text for term in filter_terms)


class RunsScreen(Screen[None]):
    HELP = """\
The runs in ./runs (or FOXHUNT_RUNS), and those that --out put elsewhere. Sharpe, return and \
trades are those of the test windows.

An interrupted run was killed, and a stopped one was asked to stop. Both resume with nothing lost.

Mark two or more runs with space, and press c to overlay them."""
    AUTO_FOCUS = "SortableTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "app.open_job_form('training')", "New"),
        Binding("h", "app.open_job_form('study')", "Hyperopt"),
        Binding("d", "app.show_data", "Data"),
        Binding("slash", "edit_filter", "Filter"),
        Binding("escape", "clear_filter", "Clear the filter", show=False),
        Binding("space", "toggle_mark", "Mark for overlay", show=False),
        Binding("c", "compare_marked_runs", "Overlay the marked", show=False),
        Binding("u", "resume_run", "Resume or repair", show=False),
        Binding("e", "copy_run", "Run again with edits", show=False),
        Binding("x,delete", "delete_run", "Delete", show=False),
    ]

    def compose(self) -> ComposeResult:
        self._summaries: list[RunSummary] | None = None
        self._marked_paths: set[str] = set()
        self.table = SortableTable(
            RUN_COLUMNS,
            sort_column="Created",
            get_item_id=lambda summary: summary.run,
            get_row_format=self._get_row_format,
            min_column_count=5,
        )
        self.table.border_subtitle = "space and c overlay runs · u resumes · e edits · x deletes"
        yield Static(Text.assemble(("Foxhunt", "bold"), f" {get_runs_root()}"), id="title")
        yield Input(placeholder="Filter: words from any column", compact=True, id="filter")
        yield self.table
        yield Static("Reading the runs…", id="empty-message")
        yield Footer(compact=True, show_command_palette=False)

    async def on_mount(self) -> None:
        await self._reload_runs()
        self.set_interval(REFRESH_SECONDS, self._reload_runs)

    def _get_row_format(self, summary: RunSummary) -> RowFormat:
        prefix = "● " if summary.run in self._marked_paths else ""
        if summary.verdict == "edge":
            return RowFormat(prefix, "bold")
        if not summary.verdict:
            return RowFormat(prefix, "italic")
        return RowFormat(prefix)

    async def _reload_runs(self) -> None:
        if self._summaries is None or self.is_current:
            summaries = await asyncio.to_thread(list_runs)
            if summaries != self._summaries:
                self._summaries = summaries
                self._update_table()

    def _update_table(self) -> None:
        summaries = self._summaries or []
        filter_terms = self.query_one(Input).value.lower().split()
        if filter_terms:
            matches = [summary for summary in summaries if _matches_filter(summary, filter_terms)]
            title = f"Runs: {len(matches)} of {len(summaries)}"
        else:
            matches = summaries
            title = f"Runs: {len(summaries)}"
        self.table.set_items(matches)
        self.table.border_title = title
        empty_message = self.query_one("#empty-message", Static)
        empty_message.update(NO_MATCH_TEXT if summaries else NO_RUNS_TEXT)
        empty_message.display = not matches

    def action_edit_filter(self) -> None:
        self.query_one(Input).add_class("visible").focus()

    def action_clear_filter(self) -> None:
        filter_input = self.query_one(Input)
        filter_input.remove_class("visible")
        filter_input.value = ""
        self.table.focus()

    def on_input_changed(self) -> None:
        self._update_table()

    def on_input_submitted(self) -> None:
        self.table.focus()

    def on_data_table_row_selected(self) -> None:
        if summary := self.table.selected_item:
            self.post_message(OpenRun(summary.directory))

    def action_toggle_mark(self) -> None:
        if summary := self.table.selected_item:
            self._marked_paths ^= {summary.run}
            self._update_table()
            self.table.action_cursor_down()

    def action_compare_marked_runs(self) -> None:
        from foxhunt_tui.tui.screens.run_comparison import RunComparisonScreen

        summaries = self._summaries or []
        marked_summaries = [summary for summary in summaries if summary.run in self._marked_paths]
        if len(marked_summaries) < 2:
            self.notify("Mark two or more runs with space first.")
        else:
            self.app.push_screen(RunComparisonScreen(marked_summaries))

    def action_resume_run(self) -> None:
        if summary := self.table.selected_item:
            self.post_message(ResumeRun(summary.directory))

    def action_copy_run(self) -> None:
        if summary := self.table.selected_item:
            self.post_message(OpenJobForm(summary.kind, template_run=summary.directory))

    def action_delete_run(self) -> None:
        summary = self.table.selected_item
        if not summary:
            return

        async def delete_if_confirmed(key: str | None) -> None:
            try:
                if key:
                    await asyncio.to_thread(delete_run, summary.directory)
            except InputError as error:
                self.notify(str(error), severity="error", markup=False)
            await self._reload_runs()

        question = f"Delete {get_run_name(summary)}, and everything in {summary.run}?"
        dialog = ChoiceScreen(question, {"y": "delete it for good"})
        self.app.push_screen(dialog, delete_if_confirmed)
