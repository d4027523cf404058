"""Extract the rows of a table from a JSON document, based on the document's structure."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from engine.data.loading.column_names import count_price_roles
from engine.data.loading.column_selection import MIN_PRICE_ROLES

Rows = list[list[Any]]


def _iterate_leaves(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (dotted path, value) for each scalar and each list of scalars under `node`."""
    if isinstance(node, list) and len(node) == 1 and isinstance(node[0], dict):
        node = node[0]
    if isinstance(node, dict):
        for key, value in node.items():
            child_path = f"{path}.{key}" if path else key
            yield from _iterate_leaves(value, child_path)
        return
    is_nested_list = isinstance(node, list) and node and isinstance(node[0], list | dict)
    if not is_nested_list:
        yield path, node


def _strip_path_prefixes(paths: list[str]) -> list[str]:
    """Replace each dotted path with its last component, if that component is unique."""
    last_components = [path.rpartition(".")[2] or path for path in paths]
    component_counts = Counter(last_components)
    return [
        component if component_counts[component] == 1 else path
        for component, path in zip(last_components, paths, strict=True)
    ]


def _is_bar_record(node: Any) -> bool:
    """Return whether `node` is an object whose scalar fields name the prices of one bar."""
    paths = [path for path, value in _iterate_leaves(node) if not isinstance(value, list)]
    if not isinstance(node, dict):
        return False
    return count_price_roles(_strip_path_prefixes(paths)) >= MIN_PRICE_ROLES


def extract_bar_rows(node: Any) -> Rows:
    """Return the bars under `node`, preceded by their header if any, or [] if there are none."""
    if not (node and isinstance(node, list | dict)):
        return []
    if isinstance(node, dict):
        return (
            _extract_from_columns(node)
            or _extract_from_timestamp_keys(node)
            or _extract_from_children(node)
        )
    if all(isinstance(element, list) and len(element) >= 5 for element in node):
        return node
    if _is_bar_record(node[0]):
        return _extract_from_records(node)
    # The elements are pages of one series.
    rows = []
    for page in node:
        rows.extend(extract_bar_rows(page))
    return rows


def _extract_from_records(records: list[Any]) -> Rows:
    """Return a header and one row for each of `records`, flattening nested objects."""
    is_nested = any(isinstance(value, dict) for value in records[0].values())
    flat_records = []
    for record in records:
        if is_nested or not isinstance(record, dict):
            flat_records.append(dict(_iterate_leaves(record)))
        else:
            flat_records.append(record)
    paths = list(dict.fromkeys(path for record in flat_records for path in record))
    rows: Rows = [_strip_path_prefixes(paths)]
    for record in flat_records:
        rows.append([record.get(path) for path in paths])
    return rows


def _extract_from_columns(node: dict[str, Any]) -> Rows:
    """Extract rows from a `node` that has a list, or a row-to-value mapping, for each column."""
    has_price_keys = count_price_roles(list(node)) >= MIN_PRICE_ROLES
    if has_price_keys and all(isinstance(column, dict) for column in node.values()):
        return _transpose_mappings(node)
    rows = _transpose_arrays(node)
    return rows if count_price_roles(rows[0]) >= MIN_PRICE_ROLES else []


def _transpose_mappings(node: dict[str, Any]) -> Rows:
    """Return a header and rows from a `node` that has a row-to-value mapping for each column."""
    row_keys = dict.fromkeys(row_key for column in node.values() for row_key in column)
    rows: Rows = [["", *node]]
    for row_key in row_keys:
        cells = [column.get(row_key) for column in node.values()]
        rows.append([row_key, *cells])
    return rows


def _transpose_arrays(node: dict[str, Any]) -> Rows:
    """Return a header and rows from the longest lists of scalars under `node`."""
    arrays = {path: value for path, value in _iterate_leaves(node) if isinstance(value, list)}
    row_count = max(map(len, arrays.values()), default=0)
    columns = {path: array for path, array in arrays.items() if len(array) == row_count}
    header = _strip_path_prefixes(list(columns))
    data_rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return [header, *data_rows]


def _extract_from_timestamp_keys(node: dict[str, Any]) -> Rows:
    """Extract rows from a `node` that maps each timestamp to a bar record."""
    first_key, first_value = next(iter(node.items()))
    if not (first_key[:1].isdigit() and _is_bar_record(first_value)):
        return []
    rows = _extract_from_records(list(node.values()))
    return _insert_first_column(["", *node], rows)


def _extract_from_children(node: dict[str, Any]) -> Rows:
    """Extract rows from the values of `node`. The keys of sibling tables are their symbols.

    The header of a single table may be in a sibling list, as in pandas' "split" orientation.
    """
    rows_by_key = {}
    for key, child in node.items():
        child_rows = extract_bar_rows(child)
        if child_rows:
            rows_by_key[key] = child_rows
    if len(rows_by_key) > 1:
        return _merge_symbol_tables(rows_by_key)
    rows = next(iter(rows_by_key.values()), [])
    header = _find_sibling_header(node, rows)
    if not rows or header is None:
        return rows
    return _label_rows(node, header, rows)


def _label_rows(node: dict[str, Any], header: list[Any], rows: Rows) -> Rows:
    """Return `header` and `rows`, with the "index" list of `node` as the first column."""
    row_labels = node.get("index")
    if not (row_labels and isinstance(row_labels, list)):
        row_labels = [""] * len(rows)
    if len(row_labels) != len(rows):
        raise ValueError(
            f'"index" has {len(row_labels):,} labels, expected {len(rows):,}: one for each row.'
        )
    return _insert_first_column(["", *row_labels], [header, *rows])


def _merge_symbol_tables(rows_by_symbol: dict[str, Rows]) -> Rows:
    merged_rows = []
    for symbol, rows in rows_by_symbol.items():
        for row in rows:
            is_header = count_price_roles([str(cell) for cell in row]) > 0
            merged_rows.append(["symbol" if is_header else symbol, *row])
    return merged_rows


def _find_sibling_header(node: dict[str, Any], rows: Rows) -> list[Any] | None:
    for child in node.values():
        if isinstance(child, list) and child is not rows and not extract_bar_rows(child):
            column_names = [str(cell) for cell in child[:100]]
            if count_price_roles(column_names) >= MIN_PRICE_ROLES:
                return child
    return None


def _insert_first_column(column: list[Any], rows: Rows) -> Rows:
    return [[cell, *row] for cell, row in zip(column, rows, strict=True)]


def extract_largest_table(node: Any) -> Rows:
    """Return the longest table under `node` whatever its names: trades, quotes or other bars."""
    if not (node and isinstance(node, list | dict)):
        return []
    children = node if isinstance(node, list) else list(node.values())
    has_only_objects = all(isinstance(child, dict) for child in children)
    has_flat_objects = has_only_objects and not any(map(_has_nested_list, children))
    if isinstance(node, list):
        if has_flat_objects:
            return _extract_from_records(node)
        if all(isinstance(child, list) and not _has_nested_list(child) for child in node):
            return node
        return [row for page in node for row in extract_largest_table(page)]
    if has_flat_objects and next(iter(node))[:1].isdigit():
        return _insert_first_column(["", *node], _extract_from_records(children))
    if has_flat_objects and next(iter(children[0]), "")[:1].isdigit():
        return _transpose_mappings(node)
    rows = max(map(extract_largest_table, children), key=len)
    if rows is node.get("data") and isinstance(node.get("columns"), list):
        return _label_rows(node, node["columns"], rows)
    column_rows = _transpose_arrays(node)
    return column_rows if len(column_rows[0]) > 1 and len(column_rows) > len(rows) else rows


def _has_nested_list(node: list[Any] | dict[str, Any]) -> bool:
    """Return whether a value of `node` is a list of rows or of records."""
    values = node.values() if isinstance(node, dict) else node
    return any(
        isinstance(value, list) and value and isinstance(value[0], list | dict) for value in values
    )
