"""The table of a data source's symbols, for the Data screen and --no-ui."""

from collections.abc import Callable

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from engine.schemas.data_summary import SymbolSummary
from engine.text import format_count
from foxhunt_tui.formatting.columns import Column, create_numeric_column

MAX_PRINTED_SYMBOL_COUNT = 30
DETAIL_HEADERS = ("Instrument", "Zone", "Costs")


def _create_text_column(get_text: Callable[[SymbolSummary], str]) -> Column[SymbolSummary]:
    return Column(get_text, get_text)


def _format_events(summary: SymbolSummary) -> str:
    events = [f"ends {end:%Y-%m-%d}" for end in summary.ends]
    counts = {"jump": summary.jumps, "split": summary.splits, "dividend": summary.dividends}
    events.extend(format_count(count, noun) for noun, count in counts.items() if count)
    return ", ".join(events)


SYMBOL_SUMMARY_COLUMNS: dict[str, Column[SymbolSummary]] = {
    "Symbol": _create_text_column(lambda summary: summary.symbol),
    "Bars": create_numeric_column(lambda summary: summary.bars, ","),
    "From": _create_text_column(lambda summary: f"{summary.start:%Y-%m-%d}"),
    "To": _create_text_column(lambda summary: f"{summary.end:%Y-%m-%d}"),
    "Instrument": _create_text_column(lambda summary: summary.instrument),
    "Zone": _create_text_column(lambda summary: summary.timezone),
    "Costs": _create_text_column(lambda summary: summary.costs),
    "Events": _create_text_column(_format_events),
}


def select_summary_columns(summaries: list[SymbolSummary]) -> dict[str, Column[SymbolSummary]]:
    """Return the columns, without those of DETAIL_HEADERS that are equal for all `summaries`."""
    columns = {}
    for header, column in SYMBOL_SUMMARY_COLUMNS.items():
        distinct_cells = set(map(column.format_cell, summaries))
        if header not in DETAIL_HEADERS or len(distinct_cells) > 1:
            columns[header] = column
    return columns


def render_symbol_summaries(summaries: list[SymbolSummary]) -> RenderableType:
    """Return a table of the first MAX_PRINTED_SYMBOL_COUNT `summaries`, and a count of the rest."""
    columns = select_summary_columns(summaries)
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="bold underline")
    for header, column in columns.items():
        is_prose = header in ("Costs", "Events")
        table.add_column(header, justify=column.justify, no_wrap=not is_prose, overflow="fold")
    for summary in summaries[:MAX_PRINTED_SYMBOL_COUNT]:
        table.add_row(*(Text(column.format_cell(summary)) for column in columns.values()))
    omitted_count = len(summaries) - MAX_PRINTED_SYMBOL_COUNT
    if omitted_count <= 0:
        return table
    return Group(table, Text(f"And {omitted_count:,} more, which --json lists.", "dim"))
