"""The rank of each listing's value among those of the listings that are open at its close."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.array_types import FloatArray
from engine.features.listings import Listing

MAX_BLOCK_CELLS = 2**22  # steps times listings; bounds the memory
LONE_RANK = 0.5


def rank_among_listings(
    listings: Sequence[Listing], values: Sequence[FloatArray]
) -> list[FloatArray]:
    """Return ranks from 0 to 1. Each listing enters with the value of its latest closed bar."""
    ranks = [np.full(len(each), np.nan) for each in values]
    step_count = 1 + max(int(listing.bar_steps.max(initial=0)) for listing in listings)
    block_length = max(1, MAX_BLOCK_CELLS // len(listings))
    for start in range(0, step_count, block_length):
        steps = np.arange(start, min(start + block_length, step_count))
        table = np.full((len(steps), len(listings)), np.nan)
        for index, listing in enumerate(listings):
            latest_bars = np.searchsorted(listing.bar_steps, steps, side="right") - 1
            is_open = (latest_bars >= 0) & (steps < listing.end_step)
            table[is_open, index] = values[index][latest_bars[is_open]]
        block_ranks = _rank_rows(table)
        for index, listing in enumerate(listings):
            bars = slice(*np.searchsorted(listing.bar_steps, [start, steps[-1] + 1]))
            ranks[index][bars] = block_ranks[listing.bar_steps[bars] - start, index]
    return ranks


def _rank_rows(table: FloatArray) -> FloatArray:
    ranks = pd.DataFrame(table).rank(axis=1).to_numpy()
    counts = np.isfinite(table).sum(axis=1, keepdims=True)
    return np.asarray((ranks - (counts + 1) / 2) / (counts - 1).clip(min=1) + LONE_RANK)
