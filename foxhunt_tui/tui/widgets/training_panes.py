"""The five chart panes of the training dashboard."""

from collections.abc import Sequence

from engine.schemas.events import EpochEnded, Progress
from foxhunt_tui.formatting.value_text import format_exposure
from foxhunt_tui.tui.widgets.chart import Chart, LegendEntry, RunChartPane, Series


class ProgressPane(RunChartPane):
    """A pane that plots the `Progress` events emitted during gradient updates."""

    PLACEHOLDER = "Waiting for the first updates…"

    def get_cache_key(self) -> object:
        return self.state.visible_history.latest_progress

    def build_chart(self) -> Chart | None:
        latest_event = self.state.visible_history.latest_progress
        return self.build_progress_chart(latest_event) if latest_event else None

    def build_progress_chart(self, latest_event: Progress) -> Chart:
        raise NotImplementedError

    def build_series(
        self, field_name: str, colour: str, marker: str = "braille", uses_right_axis: bool = False
    ) -> Series:
        """Return the `Progress` field `field_name` as a function of the update count."""
        events = self.state.visible_history.progress_events
        update_counts = [event.updates for event in events]
        values = [getattr(event, field_name) for event in events]
        return Series(update_counts, values, colour, marker, uses_right_axis=uses_right_axis)


class QValuePane(ProgressPane):
    TITLE = "Q-value"

    def build_progress_chart(self, latest_event: Progress) -> Chart:
        series = [
            self.build_series("q_min", "text-primary"),
            self.build_series("q_max", "text-primary"),
            self.build_series("q_mean", "text-accent", "hd"),
        ]
        range_text = f"{latest_event.q_min:z.2f} to {latest_event.q_max:z.2f}"
        legend = [
            LegendEntry("▄", "", f"mean {latest_event.q_mean:z.2f}σ", "text-accent"),
            LegendEntry("⠒", "range", range_text, "text-primary"),
        ]
        return Chart(series, legend)


class CqlPane(ProgressPane):
    TITLE = "CQL penalty"

    def build_progress_chart(self, latest_event: Progress) -> Chart:
        series = [
            self.build_series("td_loss", "text-primary", uses_right_axis=True),
            self.build_series("cql_penalty", "text-accent", "hd"),
        ]
        legend = [
            LegendEntry("▄", "CQL", f"{latest_event.cql_penalty:.3f}", "text-accent"),
            LegendEntry("⠒", "", f"TD loss {latest_event.td_loss:.2f}", "text-primary"),
        ]
        return Chart(series, legend)


class QuantilePane(ProgressPane):
    """One row per exposure: its return quantiles, minus the mean return of zero exposure."""

    TITLE = "Quantile distribution"

    def build_progress_chart(self, latest_event: Progress) -> Chart:
        distributions = latest_event.outlooks
        series = []
        for distribution in distributions:
            quantiles = distribution.quantiles
            y_values = [distribution.exposure] * len(quantiles)
            series.append(Series(quantiles, y_values, "text-primary", "·", is_scatter=True))
        exposures = [distribution.exposure for distribution in distributions]
        cvar_values = [distribution.cvar for distribution in distributions]
        mean_values = [distribution.mean for distribution in distributions]
        series.append(Series(cvar_values, exposures, "text-error", "▼", is_scatter=True))
        series.append(Series(mean_values, exposures, "text-accent", "●", is_scatter=True))

        cvar_alpha = self.state.started.cvar_alpha if self.state.started else 0
        legend = [
            LegendEntry("●", "", "mean", "text-accent"),
            LegendEntry("▼", "", f"CVaR {cvar_alpha:.0%}", "text-error"),
            LegendEntry("", "σ over flat", "", "foreground"),
        ]
        exposure_labels = [format_exposure(exposure) for exposure in exposures]
        return Chart(series, legend, y_ticks=(exposures, exposure_labels))


class TradeCountPane(RunChartPane):
    TITLE = "Trade count"
    PLACEHOLDER = "Waiting for a backtest…"

    def get_cache_key(self) -> object:
        return self.state.visible_history.epochs[-1:]

    def build_chart(self) -> Chart | None:
        started_event = self.state.started
        epoch_events = self.state.visible_history.epochs
        if not (started_event and epoch_events):
            return None
        epoch_numbers = [event.epoch for event in epoch_events]
        trade_rates = [event.backtest.trades_per_quarter for event in epoch_events]
        trade_limit = started_event.trade_limit
        x_range = (0, max(started_event.epochs, 4))
        series = [
            # An invisible series that extends the y axis to 0.
            Series(x_range, [0, 0], "foreground", " ", is_scatter=True),
            Series(x_range, [trade_limit, trade_limit], "text-error", "╌"),
            Series(epoch_numbers, trade_rates, "text-primary"),
            Series(epoch_numbers, trade_rates, "text-accent", "●", is_scatter=True),
        ]
        rate_name = "per quarter, busiest symbol" if self.state.is_portfolio else "per quarter"
        legend = [
            LegendEntry("●", rate_name, f"{trade_rates[-1]:,.0f}", "text-accent"),
            LegendEntry("╌", "limit", f"{trade_limit:,}", "text-error"),
        ]
        return Chart(series, legend, x_range=x_range)


class DrawdownPane(RunChartPane):
    """The drawdown and equity of the latest backtest, or of the best one once the fold has ended.

    While the latest backtest has no trades, it plots the rollout accounts instead.
    """

    TITLE = "Drawdown"
    PLACEHOLDER = ProgressPane.PLACEHOLDER

    def get_cache_key(self) -> object:
        return self._select_event()

    def _select_event(self) -> EpochEnded | Progress | None:
        history = self.state.visible_history
        if self.state.selected_epoch and history.epochs:
            return history.epochs[-1]
        has_fold_ended = self.state.terminal_event or history.fold in self.state.finished_folds
        if has_fold_ended and history.best_epoch:
            return history.best_epoch
        if history.epochs and history.epochs[-1].backtest.trades:
            return history.epochs[-1]
        return history.latest_progress

    def build_chart(self) -> Chart | None:
        match self._select_event():
            case EpochEnded(epoch=epoch, curve=curve):
                self.border_title = f"{self.TITLE} · epoch {epoch}"
                return _build_drawdown_chart(
                    curve.times, curve.drawdown, curve.equity, has_date_axis=True
                )
            case Progress():
                self.border_title = f"{self.TITLE} · rollouts"
                events = self.state.visible_history.progress_events
                update_counts = [event.updates for event in events]
                drawdown = [event.rollout_drawdown for event in events]
                equity = [event.rollout_return for event in events]
                return _build_drawdown_chart(update_counts, drawdown, equity, has_date_axis=False)
        return None


def _build_drawdown_chart(
    x_values: Sequence[float],
    drawdown: Sequence[float],
    equity: Sequence[float],
    has_date_axis: bool,
) -> Chart:
    drawdown_percentages = [-100 * value for value in drawdown]
    equity_percentages = [100 * value for value in equity]
    series = [
        Series(x_values, drawdown_percentages, "text-error", "hd"),
        Series(x_values, equity_percentages, "text-success", uses_right_axis=True),
    ]
    legend = [
        LegendEntry("▄", "deepest", f"{max(drawdown):.1%}", "text-error"),
        LegendEntry("⠒", "equity", f"{equity[-1]:+z.1%}", "text-success"),
    ]
    return Chart(series, legend, y_unit="%", has_date_axis=has_date_axis)


TRAINING_PANE_CLASSES = (QValuePane, CqlPane, QuantilePane, TradeCountPane, DrawdownPane)
