import pytest

from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.errors import InputError
from engine.settings import Settings


def load_timestamps(directory, cells):
    rows = "".join(f"{cell},10,12,9,11\n" for cell in cells)
    (directory / "bars.csv").write_text(f"timestamp,open,high,low,close\n{rows}")
    return load_bars(find_source(str(directory)), Settings()).bars.timestamps


def test_load_bars_reads_serial_dates_that_start_at_midnight(tmp_path):
    timestamps = load_timestamps(tmp_path, ["45292", "45292.25", "45292.5"])
    assert timestamps.strftime("%F %H").tolist() == [
        "2024-01-01 00",
        "2024-01-01 06",
        "2024-01-01 12",
    ]


def test_load_bars_refuses_whole_seconds_since_midnight(tmp_path):
    with pytest.raises(InputError, match="no time column"):
        load_timestamps(tmp_path, ["34200", "34201", "34202"])
