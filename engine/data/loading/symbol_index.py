"""Find the rows or columns of each symbol in the tables of a source, without parsing them."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from engine.array_types import IntArray
from engine.data.loading.file_symbols import infer_file_symbol, remove_extensions
from engine.data.loading.mapping_inference import infer_column_mapping
from engine.data.loading.raw_table import ROW_NUMBER_BITS, RawTable
from engine.data.loading.wide_columns import ColumnsBySymbol, find_wide_columns
from engine.errors import InputError
from engine.settings import Settings

UNNAMED = ""  # the label of the rows that neither a column nor a file name identifies


@dataclass(frozen=True)
class IndexedTable:
    """A table and its labels: the symbols and futures contracts, as the source spells them."""

    table: RawTable
    labels: list[str]
    label_indices: IntArray | None = None  # of each row; None if there is at most one label
    wide_columns: ColumnsBySymbol = field(default_factory=dict)
    has_symbol_column: bool = False
    is_named_by_path: bool = False


def index_tables(
    tables: list[RawTable], source_label: str, settings: Settings
) -> list[IndexedTable]:
    """Label the rows of `tables` by the header, else by a symbol column, else by the file name."""
    indexed_tables = [_index_table(table, settings) for table in tables]
    _check_no_empty_symbols(indexed_tables, source_label)
    return _unify_file_labels(indexed_tables)


def list_labels(indexed_tables: list[IndexedTable]) -> list[str]:
    return sorted({label for table in indexed_tables for label in table.labels} - {UNNAMED})


def _index_table(table: RawTable, settings: Settings) -> IndexedTable:
    wide_columns = find_wide_columns(table.column_names or [])
    if len(wide_columns) > 1:
        return IndexedTable(table, list(wide_columns), wide_columns=wide_columns)
    symbol_column_index = _find_symbol_column(table, settings)
    if symbol_column_index is not None:
        symbol_column = table.get_string_column(symbol_column_index)
        labels = pc.unique(symbol_column)
        if len(labels) > 1:
            label_indices = pc.index_in(symbol_column, labels).to_numpy()
            return IndexedTable(table, labels.to_pylist(), label_indices, has_symbol_column=True)
        if labels[0].as_py():
            return IndexedTable(table, labels.to_pylist(), has_symbol_column=True)
    if wide_columns:
        return IndexedTable(table, list(wide_columns))
    if not settings.symbols_in_file_names:
        return IndexedTable(table, [UNNAMED], is_named_by_path=True)
    file_labels = [infer_file_symbol(parts) or UNNAMED for parts in table.file_paths]
    file_indices = table.row_locations >> ROW_NUMBER_BITS if len(file_labels) > 1 else None
    return IndexedTable(table, file_labels, file_indices, is_named_by_path=True)


def _find_symbol_column(table: RawTable, settings: Settings) -> int | None:
    """Return the index of the symbol column, by the first `columns` setting that fits `table`."""
    symbol_roles = [values.get("columns") for values in settings.symbol_settings.values()]
    errors = []
    for roles in dict.fromkeys([settings.columns, *filter(None, symbol_roles)]):
        try:
            mapping = infer_column_mapping(table, settings.model_copy(update={"columns": roles}))
        except InputError as error:
            errors.append(error)
        else:
            return mapping.symbol_index
    raise errors[0]


def _check_no_empty_symbols(indexed_tables: list[IndexedTable], source_label: str) -> None:
    """Raise if a symbol column with several symbols has an empty cell."""
    for indexed in indexed_tables:
        if indexed.is_named_by_path or UNNAMED not in indexed.labels or len(indexed.labels) < 3:
            continue
        row_count = np.count_nonzero(indexed.label_indices == indexed.labels.index(UNNAMED))
        raise build_empty_symbol_error(source_label, int(row_count))


def build_empty_symbol_error(source_label: str, row_count: int) -> InputError:
    return InputError(
        f"{source_label} has several symbols and {row_count:,} rows with an empty symbol; "
        "expected a symbol in every row."
    )


def _choose_spellings(indexed_tables: list[IndexedTable]) -> dict[str, str]:
    """Map each lowercase label to one spelling. Beside ES, a file named ES_2 is a part of it."""
    spellings: dict[str, str] = {}
    for indexed in sorted(indexed_tables, key=lambda indexed: indexed.is_named_by_path):
        for label in sorted(filter(None, indexed.labels)):
            spellings.setdefault(label.lower(), label)
    return {
        label: spellings.get(re.sub(r"[-_]\d+$", "", label), spelling)
        for label, spelling in spellings.items()
    }


def _unify_file_labels(indexed_tables: list[IndexedTable]) -> list[IndexedTable]:
    """Give the files of one symbol one label, and label the unnamed rows.

    Beside one symbol, unnamed rows belong to it. Beside several, a file's whole name is its label.
    """
    spellings = _choose_spellings(indexed_tables)
    distinct_labels = set(spellings.values())
    unified_tables = []
    for indexed in indexed_tables:
        labels = list(indexed.labels)
        for index, label in enumerate(labels):
            if label and indexed.is_named_by_path:
                labels[index] = spellings[label.lower()]
            elif not label and not indexed.is_named_by_path:
                labels[index] = max(indexed.labels)
            elif not label and len(distinct_labels) == 1:
                (labels[index],) = distinct_labels
            elif not label and spellings:
                labels[index] = remove_extensions(indexed.table.file_paths[index][-1])
        unified_tables.append(replace(indexed, labels=labels))
    return unified_tables
