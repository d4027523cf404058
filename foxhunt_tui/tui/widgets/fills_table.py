"""The ledger of the Trades screen."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from engine.schemas.results import TradeLog
from engine.text import format_count
from foxhunt_tui.formatting.fill_text import count_fills, format_fill_rows, get_fill_headers
from foxhunt_tui.state.trade_selection import TradeSelection

REFRESH_SECONDS = 0.1
MIN_PLOTTED_FILL_COUNT = 8
WIDTH_SAMPLE_SIZE = 1000


class FillsTable(ScrollView, can_focus=True):
    """A table that formats only its visible lines, so its cost is independent of its size.

    Column widths start from a sample of the fills, and grow when a wider cell is displayed.
    """

    def __init__(self, selection: TradeSelection) -> None:
        super().__init__(classes="box")
        self._selection = selection
        self._trade_log: TradeLog | None = None
        self._symbols: list[str] = []
        self._column_widths: list[int] = []
        self.border_title = "Ledger"

    def on_mount(self) -> None:
        self._sync_rows()
        self.set_interval(REFRESH_SECONDS, self._sync_rows)

    def _sync_rows(self) -> None:
        state = self._selection.state
        fold = state.selected_fold
        trade_log = self._selection.trade_log
        if trade_log is self._trade_log or not (trade_log and fold):
            return
        self._trade_log = trade_log
        self._symbols = state.symbols if self._selection.is_whole_portfolio else []
        fill_count = count_fills(trade_log)
        self._column_widths = [len(header) for header in get_fill_headers(self._symbols)]
        sample_stride = 1 + fill_count // WIDTH_SAMPLE_SIZE
        self._widen_columns(self._format_rows(slice(None, None, sample_stride)))
        name = self._selection.symbol or "Ledger"
        title = f"{name} · fold {fold.fold} · {format_count(fill_count, 'fill')}"
        self.border_title = Content(title)  # a str would be parsed as markup
        self.virtual_size = Size(0, fill_count + 1)
        self.scroll_home(animate=False)
        self.refresh()

    def _format_rows(self, fill_slice: slice) -> list[tuple[str, ...]]:
        assert self._trade_log
        timezone = self._selection.state.timezone
        return format_fill_rows(self._trade_log, timezone, self._symbols, fill_slice)

    def _widen_columns(self, rows: Iterable[Sequence[str]]) -> None:
        for row in rows:
            widths = list(map(max, self._column_widths, map(cell_len, row)))
            if widths != self._column_widths:
                self._column_widths = widths
                self.call_later(self.refresh)

    @property
    def visible_fill_slice(self) -> slice:
        first_index = self.scroll_offset.y
        fill_count = max(self.size.height - 1, MIN_PLOTTED_FILL_COUNT)
        return slice(first_index, first_index + fill_count)

    def _format_line(self, y: int) -> str:
        if not self._trade_log:
            return ""
        fill_index = self.scroll_offset.y + y - 1
        if y == 0:
            rows = [get_fill_headers(self._symbols)]
        else:
            rows = self._format_rows(slice(fill_index, fill_index + 1))
        if not rows:
            return ""
        self._widen_columns(rows)
        cells_and_widths = zip(rows[0], self._column_widths, strict=True)
        return " ".join(" " * (width - cell_len(cell)) + cell for cell, width in cells_and_widths)

    def render_line(self, y: int) -> Strip:
        is_header = y == 0
        style = self.rich_style + Style(bold=is_header, underline=is_header)
        strip = Strip([Segment(self._format_line(y), style)])
        return strip.adjust_cell_length(self.size.width, self.rich_style)
