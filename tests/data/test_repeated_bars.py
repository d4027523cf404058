"""Forward-filled bars are dropped, and bars that repeat by chance are kept."""

import numpy as np
import pandas as pd

from engine.data.loading.loader import load_bars
from engine.settings import Settings
from tests.data.portfolio_helpers import create_frame

WEEKDAYS = create_frame(100, row_count=40, frequency="B")
FILLED_DAYS = WEEKDAYS.asfreq("D").ffill()


def test_forward_filled_weekends_load_as_the_weekdays_alone():
    result = load_bars(FILLED_DAYS, Settings())
    expected_bars = load_bars(WEEKDAYS, Settings()).bars
    assert result.bars.compute_fingerprint() == expected_bars.compute_fingerprint()
    assert result.repairs[0].startswith("Dropped 14 forward-filled bars")


def test_forward_filled_bars_are_kept_without_repairs():
    assert len(load_bars(FILLED_DAYS, Settings(repair_bad_prints=False)).bars) == 54


def test_bars_that_repeat_by_chance_are_kept():
    opens, closes = np.random.default_rng(0).choice([100.0, 100.25], (2, 2000))
    columns = {"open": opens, "high": 100.25, "low": 100.0, "close": closes}
    frame = pd.DataFrame(
        columns, pd.date_range("2024-01-01", periods=2000, freq="min", name="time")
    )
    assert len(load_bars(frame, Settings()).bars) == 2000
