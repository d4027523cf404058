"""Run a program in a real pseudo-terminal."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pexpect


@contextmanager
def open_terminal(
    command: list[str], size: tuple[int, int] = (200, 60), **spawn_options: Any
) -> Iterator[Any]:
    """Yield a pexpect child in a terminal of `size` (columns, rows). Close it on exit."""
    column_count, row_count = size
    child = pexpect.spawn(
        command[0],
        command[1:],
        dimensions=(row_count, column_count),
        env=os.environ | {"TERM": "xterm-256color"},
        timeout=120,
        **spawn_options,
    )
    child.delaybeforesend = None
    child.delayafterread = None
    child.maxread = 2**16
    try:
        yield child
    finally:
        child.close(force=True)


def wait_for_output(child: Any, text: str) -> float:
    """Wait until `child` prints `text`, and return the elapsed seconds."""
    start_time = time.perf_counter()
    child.expect_exact(text.encode())
    return time.perf_counter() - start_time


def discard_output(child: Any, seconds: float) -> None:
    """Read and discard output for `seconds`, so that `child` never blocks on a full buffer."""
    deadline = time.perf_counter() + seconds
    while (remaining_seconds := deadline - time.perf_counter()) > 0:
        with suppress(pexpect.TIMEOUT):
            child.expect(b".+", remaining_seconds)
