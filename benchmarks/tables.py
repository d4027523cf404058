"""Print benchmark results as Markdown tables."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def format_median_and_range(values: Iterable[float], format_spec: str = "z.2f") -> str:
    sorted_values = sorted(values)
    lowest = format(sorted_values[0], format_spec)
    highest = format(sorted_values[-1], format_spec)
    return f"{median(sorted_values):{format_spec}} ({lowest} to {highest})"


def map_in_threads(
    function: Callable[[Item], Value], items: Iterable[Item], thread_count: int
) -> list[Value]:
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(function, items))


def print_table(
    header: str, build_rows: Callable[[Item], str], items: Iterable[Item], thread_count: int = 1
) -> None:
    """Print the lines that `build_rows` returns for each item, as soon as they are ready."""
    column_count = header.count("|") + 1
    print(f"| {header} |")
    print("|" + "---|" * column_count)
    with ThreadPoolExecutor(thread_count) as pool:
        for rows in pool.map(build_rows, items):
            for row in rows.splitlines():
                print(f"| {row} |", flush=True)
