"""Measure each command's time and peak memory as the history grows, and loading against pandas."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pandas as pd

from benchmarks.cli_runner import run_cli
from benchmarks.tables import print_table
from engine import api
from sample_data.generator import simulate_market

Value = TypeVar("Value")

BAR_COUNTS = (500_000, 5_000_000)
BARS_PER_MONTH = 18_200
SHORT_RUN_FLAGS = (
    "--instrument=ES",
    "--set=epochs=1",
    "--set=updates_per_epoch=100",
    "--set=folds=2",
)


def call_in_subprocess(function: Callable[..., Value], *arguments: object) -> Value:
    """Keep large allocations out of this process, whose peak memory its children would inherit."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def write_history(path: str, bar_count: int) -> None:
    bars = simulate_market("none", 1, months=bar_count / BARS_PER_MONTH).bars[:bar_count]
    bars.assign(timestamp=bars["timestamp"].dt.tz_localize(None)).to_csv(path, index=False)


def measure_seconds(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_loading(path: str) -> str:
    api.load_bars("sample")  # excludes imports from the measurement
    foxhunt_seconds = []
    pandas_seconds = []
    for _ in range(2):
        foxhunt_seconds.append(measure_seconds(lambda: api.load_bars(path)))
        pandas_seconds.append(measure_seconds(lambda: pd.read_csv(path, parse_dates=["timestamp"])))
    return f"{min(foxhunt_seconds):.2f} s, {min(foxhunt_seconds) / min(pandas_seconds):.2f}x"


def measure_commands(bar_count: int | None) -> dict[str, str]:
    """Measure on a CSV file of `bar_count` bars, or on the simulated sample if it is None."""
    results = {}
    with tempfile.TemporaryDirectory() as directory:
        data = "sample"
        run_directory = Path(directory, "run")
        study_directory = Path(directory, "study")
        if bar_count:
            data = f"{directory}/bars.csv"
            call_in_subprocess(write_history, data, bar_count)
            results["Loading, and over `read_csv`"] = call_in_subprocess(measure_loading, data)
        arguments_by_command: dict[str, tuple[object, ...]] = {
            "data": (data,),
            "train": ("--data", data, "--out", run_directory, *SHORT_RUN_FLAGS),
            "eval": (run_directory,),
            "signal": (run_directory, "--data", data),
            "report": (run_directory,),
            "resume": (run_directory,),
            "hyperopt": ("--data", data, "--out", study_directory, "--trials=4", *SHORT_RUN_FLAGS),
        }
        for command, arguments in arguments_by_command.items():
            if command == "resume":  # the state after a kill in the second fold
                (run_directory / "fold2_epochs.json").unlink()
                (run_directory / "card.json").unlink()
            result = run_cli(command, *arguments)
            results[f"`{command}`"] = f"{result['seconds']:.1f} s, {result['megabytes']:,.0f} MB"
    return results


def main() -> None:
    columns = [measure_commands(bar_count) for bar_count in (None, *BAR_COUNTS)]
    size_headers = [f"{bar_count:,} bars of CSV" for bar_count in BAR_COUNTS]

    def build_row(name: str) -> str:
        return " | ".join([name, *(column.get(name, "") for column in columns)])

    print_table(" | ".join(["Work", "The sample", *size_headers]), build_row, columns[-1])


if __name__ == "__main__":
    main()
