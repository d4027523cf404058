"""The price chart and the action distribution of the Trades screen."""

from bisect import bisect
from typing import NamedTuple

from rich.text import Text
from textual.visual import VisualType

from engine.market.actions import EXPOSURES, decode_action
from engine.schemas.results import TradeLog
from foxhunt_tui.formatting.fill_text import count_fills
from foxhunt_tui.formatting.value_text import EQUAL_WEIGHT_LABEL, format_exposure
from foxhunt_tui.state.trade_selection import TradeSelection
from foxhunt_tui.tui.widgets.chart import Chart, LegendEntry, RunChartPane, Series
from foxhunt_tui.tui.widgets.fills_table import FillsTable
from foxhunt_tui.tui.widgets.status import LiveText, render_fraction_bars

NANOSECONDS_PER_SECOND = 10**9


class _Fill(NamedTuple):
    timestamp: float  # in seconds
    price: float
    quantity: float  # negative for a sale


def _select_fills(trade_log: TradeLog, fill_slice: slice) -> list[_Fill]:
    columns = [trade_log.fills[name][fill_slice] for name in ("time", "price", "quantity")]
    return [
        _Fill(timestamp_ns / NANOSECONDS_PER_SECOND, price, quantity)
        for timestamp_ns, price, quantity in zip(*columns, strict=True)
    ]


def _build_price_series(trade_log: TradeLog, fills: list[_Fill]) -> Series:
    """Return the price line through `fills`, or over the whole window if `fills` is empty."""
    price_slice = slice(None)
    if fills:
        first_index = bisect(trade_log.times, fills[0].timestamp)
        last_index = bisect(trade_log.times, fills[-1].timestamp)
        price_slice = slice(max(first_index - 2, 0), last_index + 2)
    market_points = zip(trade_log.times[price_slice], trade_log.prices[price_slice], strict=True)
    fill_points = [(fill.timestamp, fill.price) for fill in fills]
    points = sorted([*market_points, *fill_points])
    timestamps = [timestamp for timestamp, _ in points]
    prices = [price for _, price in points]
    return Series(timestamps, prices, "text-primary")


def _build_fill_series(fills: list[_Fill], colour: str, marker: str) -> Series:
    timestamps = [fill.timestamp for fill in fills]
    prices = [fill.price for fill in fills]
    return Series(timestamps, prices, colour, marker, is_scatter=True)


class TestWindowPane(RunChartPane):
    """A pane that plots the selected fold's test window."""

    PLACEHOLDER = "Waiting for a fold to end…"

    def get_placeholder(self) -> str:
        if self.state.selected_fold:
            return "No test: a study tests only its winner."
        return self.PLACEHOLDER


class PricePane(TestWindowPane):
    """The price line and the fills that are visible in `fills_table`.

    For a whole portfolio it is the equal-weight market, to whose prices no fill is comparable.
    """

    TITLE = "Fills"

    def __init__(self, selection: TradeSelection, fills_table: FillsTable) -> None:
        super().__init__(selection.state)
        self._selection = selection
        self._fills_table = fills_table

    def get_placeholder(self) -> str:
        if self._selection.trade_log:
            return "No prices in this fold's test window."
        return super().get_placeholder()

    def get_cache_key(self) -> object:
        if self._selection.is_whole_portfolio:
            return id(self._selection.trade_log)
        return id(self._selection.trade_log), self._fills_table.visible_fill_slice

    def build_chart(self) -> Chart | None:
        trade_log = self._selection.trade_log
        if not (trade_log and (trade_log.prices or count_fills(trade_log))):
            return None
        if self._selection.is_whole_portfolio:
            self.border_title = EQUAL_WEIGHT_LABEL.capitalize()
            market_series = _build_price_series(trade_log, [])
            return Chart([market_series], has_date_axis=True, timezone=self.state.timezone)
        fills = _select_fills(trade_log, self._fills_table.visible_fill_slice)
        buy_fills = [fill for fill in fills if fill.quantity > 0]
        sell_fills = [fill for fill in fills if fill.quantity < 0]
        series = [
            _build_price_series(trade_log, fills),
            _build_fill_series(buy_fills, "text-success", "▲"),
            _build_fill_series(sell_fills, "text-error", "▼"),
        ]
        legend = [
            LegendEntry("▲", "", "buy", "text-success"),
            LegendEntry("▼", "", "sell", "text-error"),
        ]
        return Chart(series, legend, has_date_axis=True, timezone=self.state.timezone)


def _format_action_labels(action: int) -> tuple[str, str, str]:
    """Return the labels of the exposure, order type and urgency of `action`."""
    exposure_index, order_type, urgency = decode_action(action)
    exposure_label = format_exposure(EXPOSURES[exposure_index])
    return exposure_label, order_type.name.lower(), urgency.name.lower()


def _compute_label_fractions(labels: tuple[str, ...], counts: list[int]) -> dict[str, float]:
    """Return each label's fraction of the total. Both arguments are indexed by action."""
    total_count = sum(counts) or 1
    fractions: dict[str, float] = {}
    for label, count in zip(labels, counts, strict=True):
        fractions[label] = fractions.get(label, 0) + count / total_count
    return fractions


class ActionDistribution(LiveText):
    def __init__(self, selection: TradeSelection) -> None:
        super().__init__(selection.state)
        self._selection = selection
        self.add_class("box")
        self.border_title = "Actions, all symbols" if selection.state.is_portfolio else "Actions"

    def get_cache_key(self) -> object:
        return id(self._selection.trade_log), self.size

    def build_content(self) -> VisualType:
        trade_log = self._selection.trade_log
        if not trade_log:
            return Text("None yet.", "dim")
        action_labels = map(_format_action_labels, range(len(trade_log.actions)))
        exposure_labels, order_type_labels, urgency_labels = zip(*action_labels, strict=True)
        fractions = _compute_label_fractions(exposure_labels, trade_log.actions)
        # A decision that keeps its exposure sends no order, so order type and urgency are
        # counted over orders, not over decisions.
        fractions |= _compute_label_fractions(order_type_labels, trade_log.orders)
        fractions |= _compute_label_fractions(urgency_labels, trade_log.orders)
        return render_fraction_bars(fractions, self.size.width)
