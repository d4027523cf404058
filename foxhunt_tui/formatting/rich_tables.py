"""Rich layouts whose content is never parsed as markup."""

from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from foxhunt_tui.formatting.result_rows import TextTable


def create_table(headers: Iterable[str]) -> Table:
    """Return a table without rows, in which only the first column is left-justified."""
    table = Table(box=None, pad_edge=False, header_style="bold underline")
    for index, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if index else "left")
    return table


def render_text_table(text_table: TextTable) -> Table:
    table = create_table(text_table.headers)
    for row in text_table.rows:
        table.add_row(*map(Text, row))
    return table


def render_list_item(marker: str, text: Text) -> Table:
    """Return `text` beside `marker`, with a hanging indent."""
    grid = Table.grid(padding=(0, 1))
    grid.add_row(Text(marker), text)
    return grid


def join_sections(sections: Iterable[RenderableType]) -> Group:
    """Return the non-empty `sections` with an empty line between each two."""
    renderables: list[RenderableType] = []
    for section in filter(None, sections):
        renderables.extend(["", section])
    return Group(*renderables[1:])
