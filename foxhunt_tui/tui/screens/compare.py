"""The Compare screen: the verdict, and each fold's backtest, eval and test side by side."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalGroup, VerticalScroll

from foxhunt_tui.formatting.diagnosis_tables import (
    render_interval_costs,
    render_next_steps,
    render_verdict,
)
from foxhunt_tui.formatting.result_tables import render_criteria, render_evidence
from foxhunt_tui.tui.screens.chart_screen import create_footer
from foxhunt_tui.tui.screens.job_screen import FOLD_BINDINGS, JobScreen
from foxhunt_tui.tui.screens.symbols import SymbolsScreen
from foxhunt_tui.tui.screens.trades import TradesScreen
from foxhunt_tui.tui.widgets.compare_panes import (
    DrawdownOverlayPane,
    EquityOverlayPane,
    FoldMetricsTable,
    ResultSection,
)
from foxhunt_tui.tui.widgets.status import StatusBanner, StatusLine


class CompareScreen(JobScreen):
    HELP = """\
The verdict rests on the test bars alone. It is edge when the 99% lower bound of the daily \
return, after costs and apart from the market's own move, is above 0.

Backtest: the validation bars as training saw them. They chose the epoch, so they flatter it.

Eval: the same bars again, from the saved files. It should equal the backtest.

Test: later bars that chose nothing. Believe this column."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "show_trades", "Trades"),
        Binding("y", "show_symbols", "Symbols"),
        *FOLD_BINDINGS,
    ]

    def compose(self) -> ComposeResult:
        state = self.state
        self.panes = [EquityOverlayPane(state), DrawdownOverlayPane(state)]
        yield StatusLine(self.monitor)
        with VerticalScroll(id="comparison"):
            with VerticalGroup(id="result-tables"):
                yield ResultSection(state, "Verdict", render_verdict)
                yield FoldMetricsTable(state)
                yield ResultSection(state, "Cost against the move", render_interval_costs)
                yield ResultSection(
                    state, "Next steps · w, then a number, copies one", render_next_steps
                )
                yield ResultSection(state, "Is it luck?", render_evidence)
                yield ResultSection(state, "Criteria", render_criteria)
            yield Container(*self.panes, id="overlays")
        yield StatusBanner(state, show_assessment=False)
        yield create_footer()

    def action_show_trades(self) -> None:
        self.app.push_screen(TradesScreen(self.monitor, is_nested=True))

    def action_show_symbols(self) -> None:
        self.app.push_screen(SymbolsScreen(self.monitor, is_nested=True))
