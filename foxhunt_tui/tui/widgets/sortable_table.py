"""A table of items that sorts by any column and keeps its cursor on the selected item."""

from bisect import bisect
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import accumulate
from typing import ClassVar, Generic, NamedTuple

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.coordinate import Coordinate
from textual.widgets import DataTable

from foxhunt_tui.formatting.columns import Column, Item

# With this many changed rows or more, the table is rebuilt instead of updated cell by cell.
REBUILD_ROW_THRESHOLD = 10


class RowFormat(NamedTuple):
    prefix: str = ""  # prepended to the first cell
    style: str = ""


class _Row(NamedTuple):
    cells: tuple[str, ...]
    style: str


class SortableTable(DataTable[Text], Generic[Item]):
    """A table with one row per item, initially sorted by `sort_column`.

    Columns after the first `min_column_count` are hidden if they do not fit the width. Only the
    first `max_row_count` items in the sort order are displayed.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select_cursor", "Open"),
        Binding("o", "sort_by_next_column", "Sort"),
        Binding("O", "reverse_order", "Reverse the order", show=False),
    ]

    def __init__(
        self,
        columns: Mapping[str, Column[Item]],
        sort_column: str,
        get_item_id: Callable[[Item], Hashable],
        get_row_format: Callable[[Item], RowFormat],
        min_column_count: int,
        max_row_count: int | None = None,
    ) -> None:
        super().__init__(cursor_type="row", zebra_stripes=True, classes="box")
        self._column_specs = columns
        self._get_item_id = get_item_id
        self._get_item_format = get_row_format
        self._min_column_count = min_column_count
        self._max_row_count = max_row_count
        self._sort_column = sort_column
        self._is_descending = self._is_descending_by_default(sort_column)
        self._items: list[Item] = []
        self._displayed_rows: list[_Row] = []
        self._displayed_headers: list[str] = []

    @property
    def selected_item(self) -> Item | None:
        return self._items[self.cursor_row] if self._items else None

    def action_sort_by_next_column(self) -> None:
        column_names = list(self._column_specs)
        next_index = (column_names.index(self._sort_column) + 1) % len(column_names)
        self._sort_by_column(column_names[next_index])

    def action_reverse_order(self) -> None:
        self._sort_by_column(self._sort_column)

    def on_resize(self) -> None:
        self.set_items(self._items)

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        self._sort_by_column(list(self._column_specs)[event.column_index])

    def set_items(self, items: Iterable[Item]) -> None:
        """Display `items` in the current sort order, keeping the cursor on the selected item."""
        selected_item = self.selected_item
        self._items = self._sort_items(list(items))
        headers = self._build_headers()
        displayed_items = self._items[: self._max_row_count]
        rows = [self._build_row(item) for item in displayed_items]
        column_count = self._count_visible_columns(headers, rows)
        visible_rows = [_Row(row.cells[:column_count], row.style) for row in rows]
        self._display_rows(headers[:column_count], visible_rows)
        if selected_item is None:
            return
        item_ids = [self._get_item_id(item) for item in displayed_items]
        selected_id = self._get_item_id(selected_item)
        if selected_id in item_ids:
            self.move_cursor(row=item_ids.index(selected_id), scroll=False)

    def _is_descending_by_default(self, column_name: str) -> bool:
        first_column_name = next(iter(self._column_specs))
        return column_name != first_column_name

    def _sort_by_column(self, column_name: str) -> None:
        """Sort by `column_name`, or reverse the order if it is already the sort column."""
        if column_name == self._sort_column:
            self._is_descending = not self._is_descending
        else:
            self._is_descending = self._is_descending_by_default(column_name)
        self._sort_column = column_name
        self.set_items(self._items)
        self.move_cursor(row=0)

    def _sort_items(self, items: list[Item]) -> list[Item]:
        """Return `items` sorted. Those whose sort key is None are last in either direction."""
        get_sort_key = self._column_specs[self._sort_column].get_sort_key
        items_with_key = [item for item in items if get_sort_key(item) is not None]
        items_without_key = [item for item in items if get_sort_key(item) is None]
        items_with_key.sort(key=get_sort_key, reverse=self._is_descending)
        return items_with_key + items_without_key

    def _build_headers(self) -> list[str]:
        arrow = "▼" if self._is_descending else "▲"
        return [name + arrow if name == self._sort_column else name for name in self._column_specs]

    def _build_row(self, item: Item) -> _Row:
        cells = [column.format_cell(item) for column in self._column_specs.values()]
        row_format = self._get_item_format(item)
        cells[0] = row_format.prefix + cells[0]
        return _Row(tuple(cells), row_format.style)

    def _count_visible_columns(self, headers: list[str], rows: list[_Row]) -> int:
        column_texts = zip(headers, *(row.cells for row in rows), strict=True)
        padded_widths = [max(map(len, texts)) + 2 for texts in column_texts]
        right_edges = list(accumulate(padded_widths))
        return max(self._min_column_count, bisect(right_edges, self.size.width - 1))

    def _build_cells(self, row: _Row) -> list[Text]:
        texts_and_columns = zip(row.cells, self._column_specs.values(), strict=False)
        return [Text(text, row.style, justify=column.justify) for text, column in texts_and_columns]

    def _display_rows(self, headers: list[str], rows: list[_Row]) -> None:
        changed_indices = self._find_changed_rows(headers, rows)
        if changed_indices is not None and len(changed_indices) < REBUILD_ROW_THRESHOLD:
            for row_index in changed_indices:
                for column_index, cell in enumerate(self._build_cells(rows[row_index])):
                    coordinate = Coordinate(row_index, column_index)
                    self.update_cell_at(coordinate, cell, update_width=True)
        else:
            scroll_offset = self.scroll_offset
            self.clear(columns=True)
            self.add_columns(*headers)
            self.add_rows(map(self._build_cells, rows))
            self.scroll_to(*scroll_offset, animate=False, immediate=True)
        self._displayed_rows = rows
        self._displayed_headers = headers

    def _find_changed_rows(self, headers: list[str], rows: list[_Row]) -> list[int] | None:
        """Return the indices of the changed rows, or None if the headers or row count changed."""
        if headers != self._displayed_headers or len(rows) != len(self._displayed_rows):
            return None
        return [index for index, row in enumerate(rows) if row != self._displayed_rows[index]]
