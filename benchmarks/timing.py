"""The sizes and the timer shared by both sides of a speed comparison. Imports no dependency."""

import time
from collections.abc import Callable

STATE_DIM = 51
EXPOSURE_COUNT = 5
ORDER_STYLE_COUNT = 9
ACTION_COUNT = EXPOSURE_COUNT * ORDER_STYLE_COUNT
QUANTILE_COUNT = 32
EMBEDDING_DIM = 64
TRANSITION_COUNT = 100_000
WARM_UP_CALL_COUNT = 3


def measure_call_rate(function: Callable[[], object], seconds: float = 1.5) -> float:
    """Return the calls of `function` per second, after a warm-up."""
    for _ in range(WARM_UP_CALL_COUNT):
        function()
    call_count = 0
    start_time = time.perf_counter()
    while time.perf_counter() - start_time < seconds:
        function()
        call_count += 1
    return call_count / (time.perf_counter() - start_time)
