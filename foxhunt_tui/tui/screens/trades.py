"""The Trades screen: a test window's fills as a chart and a table, and the action distribution."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container

from foxhunt_tui.state.job_monitor import JobMonitor
from foxhunt_tui.state.trade_selection import TradeSelection
from foxhunt_tui.tui.screens.chart_screen import create_footer
from foxhunt_tui.tui.screens.job_screen import FOLD_BINDINGS, JobScreen
from foxhunt_tui.tui.widgets.fills_table import FillsTable
from foxhunt_tui.tui.widgets.status import StatusLine
from foxhunt_tui.tui.widgets.trade_panes import ActionDistribution, PricePane


class TradesScreen(JobScreen):
    """The fills of `symbol`, or all fills if it is None."""

    HELP = """\
The fills of a fold's test window. The chart shows the stretch that the ledger shows, so the \
arrow and page keys move both. Prices include spread and slippage.

For a portfolio, the chart is the equal-weight market. Enter on the Symbols screen opens one \
symbol's prices and fills.

Actions counts every decision by its target exposure and by the style of its order."""
    AUTO_FOCUS = "FillsTable"
    BINDINGS: ClassVar[list[BindingType]] = [*FOLD_BINDINGS]

    def __init__(
        self, monitor: JobMonitor, is_nested: bool = False, symbol: str | None = None
    ) -> None:
        super().__init__(monitor, is_nested)
        self._selection = TradeSelection(self.state, symbol)
        self.set_class(self._selection.is_whole_portfolio, "portfolio")

    def compose(self) -> ComposeResult:
        fills_table = FillsTable(self._selection)
        price_pane = PricePane(self._selection, fills_table)
        self.panes = [price_pane]
        yield StatusLine(self.monitor)
        with Container(id="trades"):
            yield price_pane
            yield ActionDistribution(self._selection)
            yield fills_table
        yield create_footer()
