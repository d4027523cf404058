"""The Data screen: a file picker, and the summary and price chart of the selected data."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import DirectoryTree, Static

from engine.data_source import is_data_file
from engine.errors import FoxhuntError
from engine.schemas.data_summary import DataSummary, SymbolSummary
from foxhunt_tui.formatting.data_summary_table import render_data_fields
from foxhunt_tui.formatting.symbol_summaries import select_summary_columns
from foxhunt_tui.formatting.value_text import EQUAL_WEIGHT_LABEL, format_setting_value
from foxhunt_tui.tui.forms.form_screen import FormValues
from foxhunt_tui.tui.forms.job_forms import create_data_options_form
from foxhunt_tui.tui.json_command import run_json_command
from foxhunt_tui.tui.messages import OpenJobForm
from foxhunt_tui.tui.screens.chart_screen import ChartScreen, create_footer
from foxhunt_tui.tui.widgets.chart import Chart, Series, StaticChartPane
from foxhunt_tui.tui.widgets.sortable_table import RowFormat, SortableTable

PROMPT_TEXT = "Choose a file with enter, or a directory with f. p takes a path and options."


class FilePicker(DirectoryTree):
    ICON_NODE = "▸ "
    ICON_NODE_EXPANDED = "▾ "
    ICON_FILE = ""

    def filter_paths(self, paths: Iterable[Path]) -> list[Path]:
        visible_paths = (path for path in paths if not path.name.startswith("."))
        return [path for path in visible_paths if is_data_file(path) or self._safe_is_dir(path)]


class SymbolSummaryTable(SortableTable[SymbolSummary]):
    """The symbols of a portfolio. Its rows open nothing."""

    def __init__(self, summaries: list[SymbolSummary]) -> None:
        columns = select_summary_columns(summaries)
        super().__init__(
            columns,
            sort_column="Symbol",
            get_item_id=lambda summary: summary.symbol,
            get_row_format=lambda _: RowFormat(),
            min_column_count=len(columns),
        )
        self._summaries = summaries
        self.border_title = "Symbols"

    def on_mount(self) -> None:
        self.set_items(self._summaries)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "select_cursor"


class DataScreen(ChartScreen):
    HELP = """\
What Foxhunt understood of a file or directory, and the folds that training would use. Check the \
zone: naive timestamps are read as UTC unless you name one with p.

A jump is a move of over 30 times the usual, which may be a split or a bad print.

To read several symbols as a portfolio, press p and set symbols to all or to a list."""
    AUTO_FOCUS = "FilePicker"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "load_directory", "Directory"),
        Binding("backspace", "open_parent_directory", "Up"),
        Binding("p", "edit_options", "Path"),
        Binding("n", "open_job_form('training')", "Train"),
        Binding("h", "open_job_form('study')", "Hyperopt"),
        Binding("escape", "app.show_runs", "Back"),
    ]

    def compose(self) -> ComposeResult:
        self._data_options: FormValues = {}
        self._price_pane = StaticChartPane("Price", "")
        self.panes = [self._price_pane]
        self._summary_widget = Static()
        self._file_picker = FilePicker(Path.cwd())
        self._file_picker.border_title = "Files"
        self._file_picker.guide_depth = 2
        with Horizontal():
            yield self._file_picker
            with Vertical(id="data-panes"):
                with VerticalScroll(id="summary", classes="box") as container:
                    container.border_title = "Data"
                    yield self._summary_widget
                yield self._price_pane
        yield create_footer()

    def on_mount(self) -> None:
        self._show_message(PROMPT_TEXT)

    def on_directory_tree_file_selected(self, event: DirectoryTree.FileSelected) -> None:
        self._start_loading({"data": str(event.path)})

    def action_load_directory(self) -> None:
        node = self._file_picker.cursor_node
        if node and node.data:
            path = node.data.path
            directory = path if node.allow_expand else path.parent
            self._start_loading({"data": str(directory)})

    def action_open_parent_directory(self) -> None:
        self._file_picker.path = Path(self._file_picker.path).parent

    def action_edit_options(self) -> None:
        self.app.push_screen(create_data_options_form(self._data_options), self._start_loading)

    def action_open_job_form(self, job_kind: str) -> None:
        self.post_message(OpenJobForm(job_kind, self._data_options))

    def _start_loading(self, data_options: FormValues | None) -> None:
        if data_options:
            self._data_options = data_options
            self._show_message(f"Reading {data_options['data']}…")
            self.run_worker(self._load_summary(data_options), exclusive=True)

    async def _load_summary(self, data_options: FormValues) -> None:
        try:
            output = await run_json_command("data", *_build_data_arguments(data_options))
        except FoxhuntError as error:
            self._show_message(f"✘ {error}\n\n{PROMPT_TEXT}")
            return
        self._show_summary(DataSummary.model_validate_json(output))

    def _show_message(self, message: str) -> None:
        self._summary_widget.update(Text(message))
        self._price_pane.display = False
        self._show_symbols([])

    def _show_symbols(self, summaries: list[SymbolSummary]) -> None:
        """Replace the table of symbols, whose columns depend on `summaries`."""
        container = self.query_one("#data-panes")
        container.remove_children(SymbolSummaryTable)
        container.set_class(bool(summaries), "portfolio")
        if summaries:
            container.mount(SymbolSummaryTable(summaries), before=self._price_pane)

    def _show_summary(self, summary: DataSummary) -> None:
        self._summary_widget.update(render_data_fields(summary, chart=False))
        self._show_symbols(summary.symbols)
        price_series = Series(summary.chart_times, summary.chart_prices, "text-accent")
        chart = Chart([price_series], has_date_axis=True, timezone=summary.timezone)
        self._price_pane.border_title = _format_price_title(summary)
        self._price_pane.display = True
        self._price_pane.set_chart(chart)


def _format_price_title(summary: DataSummary) -> str:
    if summary.symbols:
        return EQUAL_WEIGHT_LABEL.capitalize()
    return "Price, roll-adjusted" if summary.rolls else "Price"


def _build_data_arguments(data_options: FormValues) -> list[str]:
    arguments = []
    for name, value in data_options.items():
        if name != "data":
            arguments.append(f"--set={name}={format_setting_value(value)}")
    return [*arguments, "--", data_options["data"]]
