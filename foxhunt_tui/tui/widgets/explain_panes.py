"""The widgets of the Explain screen."""

from textual.app import ComposeResult
from textual.containers import VerticalGroup, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from engine.schemas.explanation import Calibration, Explanation, RoundTrip
from foxhunt_tui.formatting.explanation_tables import Section
from foxhunt_tui.formatting.round_trip_rows import create_round_trip_columns
from foxhunt_tui.formatting.value_text import get_profit_style
from foxhunt_tui.tui.widgets.chart import Chart, LegendEntry, Series
from foxhunt_tui.tui.widgets.sortable_table import RowFormat, SortableTable

MAX_ROUND_TRIP_ROW_COUNT = 300  # a DataTable's rebuild delays keys in proportion to its rows


class SectionBox(Static):
    def __init__(self, section: Section) -> None:
        super().__init__(section.content, classes="box")
        self.border_title = Content(section.title)  # a str would be parsed as markup


class SectionList(VerticalScroll):
    """Sections in two columns, which the stylesheet stacks on a narrow screen."""

    def __init__(self, sections: list[Section]) -> None:
        super().__init__()
        self._sections = sections

    def compose(self) -> ComposeResult:
        boxes = [SectionBox(section) for section in self._sections]
        first_column_count = (len(boxes) + 1) // 2
        yield VerticalGroup(*boxes[:first_column_count])
        yield VerticalGroup(*boxes[first_column_count:])


class RoundTripTable(SortableTable[RoundTrip]):
    """The first round trips in the sort order. Its rows open nothing."""

    def __init__(self, explanation: Explanation) -> None:
        columns = create_round_trip_columns(explanation)
        super().__init__(
            columns,
            sort_column="Profit",
            get_item_id=id,
            get_row_format=lambda trip: RowFormat(style=get_profit_style(trip.profit)),
            min_column_count=len(columns),
            max_row_count=MAX_ROUND_TRIP_ROW_COUNT,
        )
        self._trips = explanation.round_trips.trips
        self.border_title = "All round trips"
        if len(self._trips) > MAX_ROUND_TRIP_ROW_COUNT:
            self.border_title = (
                f"The first {MAX_ROUND_TRIP_ROW_COUNT} of {len(self._trips):,} in this order"
            )
        self.border_subtitle = "o sorts · O reverses"

    def on_mount(self) -> None:
        self.set_items(self._trips)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "select_cursor"


def build_calibration_chart(calibration: Calibration) -> Chart:
    levels = [100 * point.level for point in calibration.levels]
    observed = [100 * point.observed for point in calibration.levels]
    shifted = [100 * point.observed_after_shift for point in calibration.levels]
    series = [
        Series([0, 100], [0, 100], "foreground"),
        Series(levels, observed, "text-primary", "×", is_scatter=True),
        Series(levels, shifted, "text-accent", "●", is_scatter=True),
    ]
    legend = [
        LegendEntry("⠒", "", "diagonal", "foreground"),
        LegendEntry("×", "", "as predicted", "text-primary"),
        LegendEntry("●", "", "shift removed", "text-accent"),
    ]
    return Chart(series, legend, x_range=(0, 100), y_unit="%")
