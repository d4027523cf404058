"""The widgets of the Symbols screen."""

from engine.schemas.results import FoldResult
from engine.text import format_count
from foxhunt_tui.formatting.symbol_rows import (
    SYMBOL_COLUMNS,
    SYMBOL_CONTEXT_NOTE,
    SymbolRow,
    build_symbol_rows,
)
from foxhunt_tui.state.run_state import RunState
from foxhunt_tui.tui.widgets.chart import Chart, LegendEntry, Series
from foxhunt_tui.tui.widgets.sortable_table import RowFormat, SortableTable
from foxhunt_tui.tui.widgets.trade_panes import TestWindowPane

REFRESH_SECONDS = 0.1


class SymbolTable(SortableTable[SymbolRow]):
    """The test metrics of each symbol in the selected fold."""

    def __init__(self, state: RunState) -> None:
        super().__init__(
            SYMBOL_COLUMNS,
            sort_column="Net",
            get_item_id=lambda row: row.symbol,
            get_row_format=lambda row: RowFormat(style="" if row.fill_count else "dim"),
            min_column_count=len(SYMBOL_COLUMNS),
        )
        self._state = state
        self._displayed_fold: FoldResult | None = None
        self.border_title = "Symbols"
        self.border_subtitle = SYMBOL_CONTEXT_NOTE

    def on_mount(self) -> None:
        self._sync_rows()
        self.set_interval(REFRESH_SECONDS, self._sync_rows)

    def _sync_rows(self) -> None:
        fold = self._state.selected_fold
        if fold is None or fold is self._displayed_fold:
            return
        self._displayed_fold = fold
        rows = build_symbol_rows(fold)
        self.set_items(rows)
        self.border_title = f"Fold {fold.fold} · {format_count(len(rows), 'symbol')}"


class ExposurePane(TestWindowPane):
    TITLE = "Exposure, as a share of equity"

    def get_cache_key(self) -> object:
        return id(self.state.selected_fold)

    def build_chart(self) -> Chart | None:
        fold = self.state.selected_fold
        exposure = fold.exposure if fold else None
        if not (exposure and exposure.times):
            return None
        series = [
            Series(exposure.times, [100 * value for value in exposure.net], "text-primary"),
            Series(exposure.times, [100 * value for value in exposure.gross], "text-accent", "hd"),
        ]
        legend = [
            LegendEntry("▄", "", "gross", "text-accent"),
            LegendEntry("⠒", "", "net", "text-primary"),
        ]
        return Chart(series, legend, y_unit="%", has_date_axis=True, timezone=self.state.timezone)
