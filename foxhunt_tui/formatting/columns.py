"""A table column, defined by a sort key and a cell formatter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Column(Generic[Item]):
    get_sort_key: Callable[[Item], Any]  # the sort key; None sorts last
    format_cell: Callable[[Item], str]
    justify: Literal["left", "right"] = "left"


def create_numeric_column(
    get_value: Callable[[Item], float | None], format_spec: str
) -> Column[Item]:
    """Return a right-justified column whose cell is empty where `get_value` returns None."""

    def format_cell(item: Item) -> str:
        value = get_value(item)
        return "" if value is None else format(value, format_spec)

    return Column(get_value, format_cell, "right")
