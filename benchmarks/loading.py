"""Time `load_bars` beside `pandas.read_csv` with dates, on clean files of simulated bars.

Run with `python -m benchmarks.loading`. A ratio above 1 means that `load_bars` is faster.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import print_table
from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.settings import Settings

LAYOUTS = ("ISO timestamps", "Unix times", "date and time", "symbol column")
ROW_COUNTS = (5_000, 1_000_000)
MIN_ROUND_COUNT = 3
MIN_SECONDS = 1.0


def write_bars(path: Path, layout: str, row_count: int) -> None:
    """Write one-minute bars of a random walk, with prices in cents."""
    rng = np.random.default_rng(0)
    prices = 4000 * np.exp(rng.normal(0, 3e-4, row_count + 1).cumsum())
    opens = prices[:-1]
    closes = prices[1:]
    wicks = rng.exponential(0.5, (2, row_count))
    columns = {
        "open": opens,
        "high": np.maximum(opens, closes) + wicks[0],
        "low": np.minimum(opens, closes) - wicks[1],
        "close": closes,
        "volume": rng.integers(1, 5000, row_count),
    }
    timestamps = pd.Series(pd.date_range("2020-01-01", periods=row_count, freq="min", unit="s"))
    labels = pd.DataFrame({"timestamp": timestamps})
    if layout == "Unix times":
        labels = labels.astype("int64")
    elif layout == "date and time":
        texts = timestamps.astype(str)
        labels = pd.DataFrame({"date": texts.str[:10], "time": texts.str[11:]})
    elif layout == "symbol column":
        labels["symbol"] = "ABC"
    labels.join(pd.DataFrame(columns).round(2)).to_csv(path, index=False)


def read_with_pandas(path: Path, layout: str) -> pd.DataFrame:
    if layout == "Unix times":
        frame = pd.read_csv(path)
        return frame.assign(timestamp=pd.to_datetime(frame["timestamp"], unit="s"))
    if layout == "date and time":
        frame = pd.read_csv(path)
        return frame.assign(timestamp=pd.to_datetime(frame["date"] + " " + frame["time"]))
    return pd.read_csv(path, parse_dates=["timestamp"])


def measure_call(function: Callable[[], object]) -> tuple[float, float]:
    """Return the wall time and the CPU time of one call, in seconds."""
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    function()
    return time.perf_counter() - wall_start, time.process_time() - cpu_start


def build_row(directory: Path, case: tuple[int, str]) -> str:
    """Call the two readers alternately, and compare the fastest call of each."""
    row_count, layout = case
    path = directory / "bars.csv"
    write_bars(path, layout, row_count)
    readers: list[Callable[[], object]] = [
        partial(load_bars, find_source(str(path)), Settings()),
        partial(read_with_pandas, path, layout),
    ]
    durations: list[list[tuple[float, float]]] = []  # rounds x readers x (wall, CPU)
    start_time = time.perf_counter()
    while len(durations) < MIN_ROUND_COUNT or time.perf_counter() - start_time < MIN_SECONDS:
        durations.append([measure_call(reader) for reader in readers])
    own_seconds, pandas_seconds = np.min(durations, axis=0)
    wall_ratio, cpu_ratio = pandas_seconds / own_seconds
    return (
        f"{row_count:,} | {layout} | {1000 * own_seconds[0]:,.1f} | "
        f"{1000 * pandas_seconds[0]:,.1f} | {wall_ratio:.2f}x | {cpu_ratio:.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=ROW_COUNTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        print_table(
            "Rows | Layout | load_bars, ms | pandas, ms | Ratio of wall time | Ratio of CPU time",
            partial(build_row, Path(directory)),
            product(arguments.rows, LAYOUTS),
        )


if __name__ == "__main__":
    main()
