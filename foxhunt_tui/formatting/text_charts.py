"""Draw an explanation's charts with characters. They fit 76 columns, and need no colour."""

import math

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from engine.schemas.explanation import Calibration
from foxhunt_tui.formatting.explanation_rows import HeatMap, HeatMapCell, SignedBar, SignedBarChart
from foxhunt_tui.formatting.importance_rows import ImportanceChart, ImportanceRow
from foxhunt_tui.formatting.rich_tables import create_table
from foxhunt_tui.formatting.value_text import get_profit_style

IMPORTANCE_BAR_WIDTH = 22
MAX_LABEL_WIDTH = 26
SIGNED_BAR_WIDTH = 14  # on each side of the axis
HEAT_MAP_SHADES = " ░▒▓█"
HEAT_MAP_SHADE_WIDTH = 4
CALIBRATION_TRACK_WIDTH = 41


def _draw_importance_bar(row: ImportanceRow, floor_position: float) -> Text:
    """Return a bar with the floor's mark inserted. Only a used feature's bar passes the mark."""
    floor_width = round(floor_position * IMPORTANCE_BAR_WIDTH)
    bar_width = round(row.bar_length * IMPORTANCE_BAR_WIDTH)
    if not row.is_used:
        return Text.assemble((("□" * min(bar_width, floor_width)).ljust(floor_width), "dim"), "┊")
    excess_width = max(bar_width - floor_width, 1)
    return Text.assemble(("■" * floor_width, "blue"), "┊", ("■" * excess_width, "blue"))


def render_importance_chart(chart: ImportanceChart) -> RenderableType:
    table = Table.grid(padding=(0, 1))
    table.add_column(max_width=MAX_LABEL_WIDTH, overflow="fold")
    table.add_column(justify="right")
    for row in chart.rows:
        style = "" if row.is_used else "dim"
        bar = _draw_importance_bar(row, chart.floor_position)
        table.add_row(Text(row.label, style), Text(row.value_text, style), bar, Text(row.remark))
    return Group(table, *(Text(note, "dim") for note in chart.notes))


def _draw_signed_bar(bar: SignedBar) -> Text:
    blocks = "■" * round(abs(bar.length) * SIGNED_BAR_WIDTH)
    negative_blocks = blocks if bar.length < 0 else ""
    positive_blocks = blocks if bar.length > 0 else ""
    return Text.assemble(
        (negative_blocks.rjust(SIGNED_BAR_WIDTH), "red"),
        ("│", "dim"),
        (positive_blocks.ljust(SIGNED_BAR_WIDTH), "green"),
    )


def render_signed_bar_chart(chart: SignedBarChart) -> Table:
    label_header, value_header, *detail_headers = chart.headers
    table = create_table([label_header, value_header, "", *detail_headers])
    table.columns[0].overflow = "fold"
    table.columns[2].justify = "left"
    for column in table.columns[1:]:
        column.no_wrap = True
    for bar in chart.bars:
        value = Text(bar.value_text, get_profit_style(bar.length))
        details = [Text(detail, "dim") for detail in bar.details]
        table.add_row(Text(bar.label), value, _draw_signed_bar(bar), *details)
    return table


def _draw_heat_map_cell(cell: HeatMapCell) -> Text:
    shade = HEAT_MAP_SHADES[round(abs(cell.intensity) * (len(HEAT_MAP_SHADES) - 1))]
    return Text(f"{shade * HEAT_MAP_SHADE_WIDTH}{cell.text:>5}", get_profit_style(cell.intensity))


def render_heat_map(heat_map: HeatMap) -> RenderableType:
    headers = [label.replace(" to ", " to\n") for label in heat_map.column_labels]
    table = create_table(["", *headers])
    for label, cells in heat_map.rows:
        table.add_row(Text(label), *map(_draw_heat_map_cell, cells))
    return Group(table, Text(heat_map.caption, "dim"))


def _draw_calibration_track(level: float, observed: float) -> Text:
    cells = [" "] * CALIBRATION_TRACK_WIDTH
    for fraction, symbol in ((level, "╲"), (observed, "●")):
        cells[math.floor(fraction * (CALIBRATION_TRACK_WIDTH - 1) + 0.5)] = symbol
    track = Text("".join(cells))
    track.highlight_words(["●"], "blue")
    return track


def render_calibration_chart(calibration: Calibration) -> Table:
    """Return one row per level, in which ╲ is the diagonal and ● the fraction after the shift."""
    table = create_table(["Quantile", "Below", "Shifted", "╲ diagonal, ● shifted"])
    table.columns[0].justify = "right"
    table.columns[-1].justify = "left"
    for point in calibration.levels:
        fractions = (point.level, point.observed, point.observed_after_shift)
        track = _draw_calibration_track(point.level, point.observed_after_shift)
        table.add_row(*(f"{fraction:.1%}" for fraction in fractions), track)
    return table
