"""Render a Result with Rich, for the Compare screen and --no-ui."""

from itertools import groupby

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from engine.schemas.results import FoldResult, Result
from foxhunt_tui.formatting.diagnosis_tables import (
    render_interval_costs,
    render_next_steps,
    render_verdict,
)
from foxhunt_tui.formatting.result_rows import (
    GAP_HEADER,
    TextTable,
    build_baseline_table,
    build_criterion_rows,
    build_fold_comparison_table,
    format_flat_fold,
)
from foxhunt_tui.formatting.result_text import (
    format_evidence_notes,
    format_result_data,
    format_result_notes,
)
from foxhunt_tui.formatting.rich_tables import join_sections, render_text_table
from foxhunt_tui.formatting.symbol_rows import SYMBOL_CONTEXT_NOTE, build_symbol_table
from foxhunt_tui.formatting.value_text import format_fold_dates

FOLD_COLUMN_STYLES = {"test": "bold", GAP_HEADER: "dim"}
MAX_SYMBOL_ROW_COUNT = 15
EXTREME_SYMBOL_COUNT = 5  # printed from each end of a longer ranking


def render_fold_table(fold: FoldResult) -> RenderableType:
    if flat_line := format_flat_fold(fold):
        return Text(flat_line)
    headers, rows = build_fold_comparison_table(fold)
    table = Table(box=None, pad_edge=False, collapse_padding=True, header_style="bold underline")
    table.add_column(headers[0])
    for header in headers[1:]:
        style = FOLD_COLUMN_STYLES.get(header, "")
        table.add_column(header, justify="right", min_width=6, style=style)
    for row in rows:
        table.add_row(*row)
    return Group(table, Text(format_fold_dates(fold), "dim"))


def render_result_header(result: Result) -> Text:
    data_label = format_result_data(result)
    return Text(f"{data_label} · instrument {result.instrument} · costs: {result.costs}", "bold")


def render_evidence(result: Result) -> RenderableType:
    """Return the baseline table and the evidence notes, or "" if there are neither."""
    notes = Table.grid(padding=(0, 1))
    for note in format_evidence_notes(result):
        notes.add_row("•", Text(note))
    baseline_table = build_baseline_table(result)
    if baseline_table is None:
        return notes if notes.rows else ""
    return Group(render_text_table(baseline_table), notes)


def render_symbols(result: Result) -> RenderableType:
    """Return the best and worst symbols over the test windows, or "" if none traded."""
    headers, rows = build_symbol_table(result)
    if not rows:
        return ""
    if len(rows) > MAX_SYMBOL_ROW_COUNT:
        omitted_count = len(rows) - 2 * EXTREME_SYMBOL_COUNT
        omission_row = [f"{omitted_count:,} more"]
        rows = [*rows[:EXTREME_SYMBOL_COUNT], omission_row, *rows[-EXTREME_SYMBOL_COUNT:]]
    caption = Text(f"Over all test windows. {SYMBOL_CONTEXT_NOTE}", "dim")
    return Group(render_text_table(TextTable(headers, rows)), caption)


def render_criteria(result: Result) -> RenderableType:
    checklist = Table.grid(padding=(0, 1))
    for row in build_criterion_rows(result):
        checklist.add_row(Text(row.symbol, row.style), row.name, Text(row.measurement, "dim"))
    notes = [Text(note) for note in format_result_notes(result)]
    return Group(checklist, *notes)


def _render_folds(result: Result) -> list[RenderableType]:
    """Return a section for each fold with trades, and one for each series of folds without."""
    sections: list[RenderableType] = []
    for is_flat, folds in groupby(result.folds, lambda fold: bool(format_flat_fold(fold))):
        renderables = [render_fold_table(fold) for fold in folds]
        sections.extend([Group(*renderables)] if is_flat else renderables)
    return sections


def render_result(result: Result) -> RenderableType:
    """Return all sections, to be printed without cropping, because commands are not wrapped.

    The verdict and its diagnosis are last, so that they stay visible after scrolling.
    """
    sections = [
        render_result_header(result),
        *_render_folds(result),
        render_symbols(result),
        render_criteria(result),
        render_evidence(result),
        render_verdict(result),
        render_interval_costs(result),
    ]
    if next_steps := render_next_steps(result, wrap_commands=False):
        sections.append(Group(Text("Next steps", "bold"), next_steps))
    return join_sections(sections)
