"""Tests that a crash on high volume is kept, and that a bad print within one is repaired."""

import numpy as np
import pandas as pd
import pytest

from engine.data.bad_prints import repair_bad_prints
from engine.data.bars import HOUR_NS, Bars


def build_bars(lows_by_index, volumes_by_index):
    closes = 100 + 0.05 * np.sin(np.arange(200))
    lows = pd.Series(closes - 0.1)
    lows.update(pd.Series(lows_by_index))
    volumes = pd.Series(np.full(200, 1000.0))
    volumes.update(pd.Series(volumes_by_index))
    times = np.arange(200) * HOUR_NS
    return Bars(times, closes, closes + 0.1, lows.to_numpy(), closes, volumes.to_numpy())


def test_repair_bad_prints_keeps_wick_in_crash():
    bars = build_bars({100: 90, 101: 96.5}, {100: 20_000, 101: 10_000})
    assert repair_bad_prints(bars)[1] == []


@pytest.mark.parametrize(
    ("low", "volumes_by_index"),
    [(90, {100: 20_000}), (90, {101: 10_000}), (10, {100: 20_000, 101: 10_000})],
    ids=["adjacent volume is normal", "own volume is normal", "decimal slip in a crash"],
)
def test_repair_bad_prints_repairs_wick_that_no_crash_explains(low, volumes_by_index):
    repaired_bars, _ = repair_bad_prints(build_bars({100: low, 101: 96.5}, volumes_by_index))
    assert repaired_bars.low[100] == pytest.approx(100, abs=0.1)
