"""The benchmark commands that train on a panel, without the training."""

import sys

import pandas as pd
import pytest

from benchmarks import learning
from benchmarks.portfolio_scaling import format_row, write_history


def test_learning_rejects_forecast_model_on_panel(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["learning", "--markets", "PANELS", "--learners", "ridge"])
    with pytest.raises(SystemExit):
        learning.parse_options()
    assert "ridge supports only one symbol, and trend_panel is a panel" in capsys.readouterr().err


def test_write_history_writes_each_symbol_on_each_weekday(tmp_path):
    bar_count = write_history(tmp_path / "bars.csv", symbol_count=3, years=1)
    bars = pd.read_csv(tmp_path / "bars.csv")
    assert bar_count == 780  # 2023 has 260 weekdays
    assert bars.groupby("symbol").size().tolist() == [260, 260, 260]


def test_format_row_divides_totals_by_million_bars():
    result = {"seconds": 100, "megabytes": 1000, "rss_megabytes": 1500}
    expected = "50 | 250,000 | 100 | 1,000 | 1,500 | 400 | 4,000 | 6,000"
    assert format_row(50, 250_000, result) == expected
