"""The Symbols screen: a portfolio's test window by symbol, and its gross and net exposure."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from foxhunt_tui.tui.screens.chart_screen import create_footer
from foxhunt_tui.tui.screens.job_screen import FOLD_BINDINGS, JobScreen
from foxhunt_tui.tui.screens.trades import TradesScreen
from foxhunt_tui.tui.widgets.status import StatusLine
from foxhunt_tui.tui.widgets.symbol_panes import ExposurePane, SymbolTable


class SymbolsScreen(JobScreen):
    HELP = """\
Each symbol's part in a fold's test window. Enter opens its prices and fills. Contribution is its \
net profit over the whole capital, so the column adds up to the fold's return.

Among many symbols, some look good by luck. The verdict is on the whole portfolio.

Gross exposure is longs plus shorts, and net exposure is longs less shorts."""
    AUTO_FOCUS = "SymbolTable"
    BINDINGS: ClassVar[list[BindingType]] = [*FOLD_BINDINGS]

    def compose(self) -> ComposeResult:
        self.table = SymbolTable(self.state)
        self.panes = [ExposurePane(self.state)]
        yield StatusLine(self.monitor)
        yield self.table
        yield from self.panes
        yield create_footer()

    def on_data_table_row_selected(self) -> None:
        if row := self.table.selected_item:
            self.app.push_screen(TradesScreen(self.monitor, is_nested=True, symbol=row.symbol))
