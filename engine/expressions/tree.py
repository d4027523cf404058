"""The validated tree of an expression, and errors that point into its text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from engine.errors import InputError

BAR_COLUMNS = ("open", "high", "low", "close", "volume")
EXCERPT_LENGTH = 70  # so that a terminal does not wrap the line above the caret


@dataclass(frozen=True)
class Location:
    """The characters [start, stop) of the expression `text` of the indicator `indicator_name`."""

    indicator_name: str
    text: str
    start: int
    stop: int

    def build_error(self, message: str) -> InputError:
        offset = max(0, min(self.start - EXCERPT_LENGTH // 2, len(self.text) - EXCERPT_LENGTH))
        excerpt = self.text[offset : offset + EXCERPT_LENGTH]
        caret_count = max(1, min(self.stop, offset + EXCERPT_LENGTH) - self.start)
        carets = " " * (self.start - offset) + "^" * caret_count
        return InputError(
            f"Indicator {self.indicator_name}, column {self.start + 1}: {message}\n"
            f"  {excerpt}\n  {carets}"
        )


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Column:
    name: str
    join: str | None  # None for a column of the traded bars
    location: Location

    @property
    def is_own(self) -> bool:
        """Whether this is a user's column in the file of the traded bars."""
        return self.join is None and self.name not in BAR_COLUMNS


@dataclass(frozen=True, eq=False)
class Call:
    """A function or an operator."""

    name: str
    arguments: tuple["Node", ...]
    window: int | None
    location: Location
    warm_up: int  # the number of earlier bars on which a value depends
    depth: int
    columns: tuple[Column, ...]  # the first use of each column below this node


Node = Number | Column | Call


def get_warm_up(node: Node) -> int:
    return node.warm_up if isinstance(node, Call) else 0


def get_depth(node: Node) -> int:
    return node.depth if isinstance(node, Call) else 0


def list_columns(nodes: Iterable[Node]) -> tuple[Column, ...]:
    """Return the first use of each column that `nodes` read. Names are case-insensitive."""
    columns: dict[tuple[str | None, str], Column] = {}
    for node in nodes:
        if isinstance(node, Number):
            continue
        for column in node.columns if isinstance(node, Call) else [node]:
            columns.setdefault((column.join, column.name.lower()), column)
    return tuple(columns.values())


def iter_calls(nodes: Iterable[Node], opaque_name: str | None = None) -> Iterator[Call]:
    """Yield each call once, parents first, but none of those below a call of `opaque_name`."""
    pending_nodes = list(nodes)[::-1]
    visited_calls = set()
    while pending_nodes:
        node = pending_nodes.pop()
        if isinstance(node, Call) and node not in visited_calls:
            visited_calls.add(node)
            yield node
            if node.name != opaque_name:
                pending_nodes.extend(reversed(node.arguments))
