"""The live training dashboard: five chart panes, a status line and a status banner."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from foxhunt_tui.tui.screens.chart_screen import create_footer
from foxhunt_tui.tui.screens.compare import CompareScreen
from foxhunt_tui.tui.screens.job_screen import JobScreen
from foxhunt_tui.tui.screens.symbols import SymbolsScreen
from foxhunt_tui.tui.screens.trades import TradesScreen
from foxhunt_tui.tui.widgets.status import StatusBanner, StatusLine
from foxhunt_tui.tui.widgets.training_panes import TRAINING_PANE_CLASSES

EPOCH_BINDING_GROUP = Binding.Group("Epoch", compact=True)

AGENT_BINDING_GROUP = Binding.Group("Agent", compact=True)


class DashboardScreen(JobScreen):
    HELP = """\
Q-value: the mean and range of what the agent expects. σ is a full position's typical return \
per decision. Q is discounted and shifted by CQL, so it is no profit forecast.

CQL penalty: how far Q strays from the logged actions; near 3.8 is normal. The TD loss is above.

Quantile distribution: each exposure's possible returns, less the mean of staying flat.

Trade count: each epoch's backtest, against the limit.

Drawdown: the backtest's drawdown, with its equity above."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("c", "show_comparison", "Compare"),
        Binding("t", "show_trades", "Trades"),
        Binding("y", "show_symbols", "Symbols"),
        Binding("left", "step_history(-1)", "Previous fold or seed", group=AGENT_BINDING_GROUP),
        Binding("right", "step_history(1)", "Next fold or seed", group=AGENT_BINDING_GROUP),
        Binding("up", "step_epoch(-1)", "Earlier epoch", group=EPOCH_BINDING_GROUP),
        Binding("down", "step_epoch(1)", "Later epoch", group=EPOCH_BINDING_GROUP),
    ]

    def compose(self) -> ComposeResult:
        self.panes = [pane_class(self.state) for pane_class in TRAINING_PANE_CLASSES]
        yield StatusLine(self.monitor)
        yield Horizontal(*self.panes[:2])
        yield Horizontal(*self.panes[2:])
        yield StatusBanner(self.state)
        yield create_footer()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "step_history":
            return len(self.state.histories) > 1
        if action == "show_trades":
            return bool(self.state.folds)
        return super().check_action(action, parameters)

    def action_step_history(self, offset: int) -> None:
        self.state.step_agent(offset)
        self.invalidate_panes()

    def action_step_epoch(self, offset: int) -> None:
        self.state.step_epoch(offset)
        self.invalidate_panes()

    def action_show_comparison(self) -> None:
        self.app.push_screen(CompareScreen(self.monitor, is_nested=True))

    def action_show_trades(self) -> None:
        self.app.push_screen(TradesScreen(self.monitor, is_nested=True))

    def action_show_symbols(self) -> None:
        self.app.push_screen(SymbolsScreen(self.monitor, is_nested=True))
