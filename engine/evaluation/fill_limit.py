"""The rule that keeps a policy under `trade_limit` on bars that it was not selected on.

A policy that has nearly used up the limit goes flat in that symbol until its oldest fills are
3 months old.
"""

from typing import NamedTuple

import numpy as np

from engine.array_types import IntArray
from engine.features.fold_schedule import MONTH_NS
from engine.market.environment import TradingEnvironment

# The rest is left for rolls, and for windows a few days short of 3 months.
USABLE_FRACTION = 0.97
RESERVED_FILL_COUNT = 2  # an entry and its exit


class FillLimit(NamedTuple):
    """At a row, a policy is free if the listing has at most `max_count` fills from the bar
    `start_bars[row]` on. An empty array sets no limit.
    """

    start_bars: IntArray
    max_count: int


NO_FILL_LIMIT = FillLimit(np.zeros(0, np.int64), 0)


def build_fill_limit(environment: TradingEnvironment, trade_limit: int) -> FillLimit:
    start_bars = []
    for segment, first_bar in zip(environment.segments, environment.bar_bounds, strict=False):
        times = segment.dataset.bars.times
        start_times = times[segment.dataset.decisions[segment.rows]] - round(3 * MONTH_NS)
        start_bars.append(first_bar + np.searchsorted(times[segment.bars], start_times))
    max_count = int(USABLE_FRACTION * trade_limit) - RESERVED_FILL_COUNT
    return FillLimit(np.concatenate(start_bars), max_count)
