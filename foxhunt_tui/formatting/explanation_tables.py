"""Render an Explanation with Rich, for the Explain screen and the explain command."""

from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.constrain import Constrain
from rich.table import Table
from rich.text import Text

from engine.schemas.explanation import Explanation, RoundTrip, RoundTrips
from foxhunt_tui.formatting import explanation_rows, round_trip_rows, text_charts
from foxhunt_tui.formatting.importance_rows import IMPORTANCE_TITLE, build_importance_chart
from foxhunt_tui.formatting.rich_tables import create_table, join_sections, render_list_item
from foxhunt_tui.formatting.value_text import get_profit_style

EXTREME_TRIP_COUNT = 5
MAX_TEXT_WIDTH = 100


class Section(NamedTuple):
    title: str
    content: RenderableType


def render_feature_sections(explanation: Explanation) -> list[Section]:
    """Return the feature importance, and the notes and warnings if there are any."""
    chart = text_charts.render_importance_chart(build_importance_chart(explanation))
    sections = [Section(IMPORTANCE_TITLE, chart)]
    if notes := explanation.notes + explanation.warnings:
        items = [render_list_item("•", Text(note)) for note in notes]
        sections.append(Section("Notes", Group(*items)))
    return sections


def render_exposure_sections(explanation: Explanation) -> list[Section]:
    sections = []
    if explanation.exposure_grid:
        heat_map = explanation_rows.build_heat_map(explanation.exposure_grid)
        caption = Text(explanation_rows.EXPOSURE_CAPTION, "dim")
        content = Group(text_charts.render_heat_map(heat_map), caption)
        sections.append(Section(heat_map.title, content))
    for chart in explanation_rows.build_exposure_charts(explanation):
        sections.append(Section(chart.title, text_charts.render_signed_bar_chart(chart)))
    return sections


def render_profit_sections(explanation: Explanation) -> list[Section]:
    return [
        Section(chart.title, text_charts.render_signed_bar_chart(chart))
        for chart in explanation_rows.build_profit_charts(explanation)
    ]


def render_round_trip_summary(round_trips: RoundTrips) -> RenderableType:
    if not round_trips.count:
        return Text(round_trip_rows.NO_ROUND_TRIPS_TEXT)
    grid = Table.grid(padding=(0, 2))
    for _ in range(2):
        grid.add_column()
        grid.add_column(justify="right")
    figures = round_trip_rows.build_round_trip_figures(round_trips)
    for left, right in zip(figures[::2], figures[1::2], strict=True):
        grid.add_row(
            left.label, Text(left.text, left.style), right.label, Text(right.text, right.style)
        )
    return grid


def _render_round_trip_list(explanation: Explanation, trips: list[RoundTrip]) -> Table:
    columns = round_trip_rows.create_round_trip_columns(explanation)
    table = create_table(list(columns))
    for trip in trips:
        cells = {name: Text(column.format_cell(trip)) for name, column in columns.items()}
        cells[round_trip_rows.STYLED_COLUMN].stylize(get_profit_style(trip.profit))
        table.add_row(*cells.values())
    return table


def _render_round_trip_sections(explanation: Explanation, list_all: bool) -> list[Section]:
    summary = render_round_trip_summary(explanation.round_trips)
    sections = [Section(round_trip_rows.ROUND_TRIPS_TITLE, summary)]
    title = "All round trips"
    trips = explanation.round_trips.trips
    if not list_all:
        title = "The best and worst round trips"
        trips = round_trip_rows.select_extreme_trips(trips, EXTREME_TRIP_COUNT)
    if trips:
        sections.append(Section(title, _render_round_trip_list(explanation, trips)))
    return sections


def render_explanation(explanation: Explanation, list_round_trips: bool) -> RenderableType:
    """Return all sections. The features are last, so that they stay visible after scrolling."""
    sections = []
    if calibration := explanation.calibration:
        chart = text_charts.render_calibration_chart(calibration)
        caption = Text(explanation_rows.CALIBRATION_CAPTION, "dim")
        content = Group(Text(calibration.summary), chart, caption)
        sections.append(Section(explanation_rows.CALIBRATION_TITLE, content))
    sections += _render_round_trip_sections(explanation, list_round_trips)
    sections += render_profit_sections(explanation)
    sections += render_exposure_sections(explanation)
    sections += render_feature_sections(explanation)
    header = Text(explanation_rows.format_explanation_header(explanation), "bold")
    groups = [Group(Text(section.title, "bold"), section.content) for section in sections]
    return Constrain(join_sections([header, *groups]), MAX_TEXT_WIDTH)
