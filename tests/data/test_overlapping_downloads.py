"""Tests that the adjusted closes of two downloads, each scaled to its own end, are joined."""

import numpy as np
import pandas as pd
import pytest

from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.settings import Settings

DATES = pd.bdate_range("2023-01-02", periods=120)
CLOSES = (100 + np.sin(np.arange(120))).round(2)
DIVIDENDS = {20: 1.0, 60: 1.5, 100: 2.0}


def write_download(path, start, stop, decimal_count):
    factors = np.ones(len(DATES))
    for index, amount in DIVIDENDS.items():
        if index < stop:
            factors[:index] *= 1 - amount / CLOSES[index - 1]
    columns = {"Date": DATES, "Open": CLOSES, "High": CLOSES + 1, "Low": CLOSES - 1}
    columns |= {"Close": CLOSES, "Adj Close": (CLOSES * factors).round(decimal_count)}
    pd.DataFrame(columns).assign(Volume=1000)[start:stop].to_csv(path, index=False)


@pytest.mark.parametrize("decimal_count", [6, 2])
@pytest.mark.parametrize("file_names", [("1.csv", "2.csv"), ("2.csv", "1.csv")])
@pytest.mark.parametrize(("old_stop", "new_start"), [(80, 40), (60, 40), (80, 60), (41, 40)])
def test_load_bars_finds_only_true_dividends_in_overlapping_downloads(
    tmp_path, file_names, old_stop, new_start, decimal_count
):
    write_download(tmp_path / file_names[0], 0, old_stop, decimal_count)
    write_download(tmp_path / file_names[1], new_start, len(DATES), decimal_count)
    result = load_bars(find_source(str(tmp_path)), Settings())
    dividends = {index: amount for index, amount in enumerate(result.bars.dividends) if amount}
    assert dividends == pytest.approx(DIVIDENDS, rel=0.04)
    assert result.repairs[1:] == ["Adjusted for 3 dividends."]


def test_load_bars_finds_no_dividend_where_a_later_download_continues_an_earlier_one(tmp_path):
    write_download(tmp_path / "1.csv", 30, len(DATES), 6)
    rescaled_frame = pd.read_csv(tmp_path / "1.csv")
    rescaled_frame[:20].to_csv(tmp_path / "1.csv", index=False)
    rescaled_frame["Adj Close"] *= 1.03
    rescaled_frame[10:25].to_csv(tmp_path / "2.csv", index=False)
    assert load_bars(find_source(str(tmp_path)), Settings()).bars.corporate_actions == ()
