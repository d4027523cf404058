"""Measure the time and peak memory of training a simulated portfolio as its symbols grow."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.cli_runner import MEMORY_SAMPLING_SECONDS, format_setting_flags, run_cli
from benchmarks.markets.panel_generator import generate_panel
from benchmarks.markets.panels import PANEL_LAYOUT, PANELS
from benchmarks.release import WARM_UP_SETTINGS
from benchmarks.scalability import call_in_subprocess
from benchmarks.tables import print_table
from engine.data.csv_export import format_csv

MARKET_SEED = 1
HEADER = (
    "Symbols | Bars | Seconds | PSS MB | RSS MB | "
    "Seconds per million bars | PSS MB per million bars | RSS MB per million bars"
)


def write_history(path: Path, symbol_count: int, years: int) -> int:
    """Write daily bars of trend_panel as a long CSV file, and return their count."""
    layout = replace(PANEL_LAYOUT, history_months=12 * years, future_months=0)
    market = replace(PANELS["trend_panel"], symbol_count=symbol_count, layout=layout)
    bars = generate_panel(market, MARKET_SEED).build_long_bars()
    path.write_bytes(format_csv(bars))
    return len(bars)


def _sum_descendant_rss_bytes(excluded_processes: set[psutil.Process]) -> int:
    total_bytes = 0
    for process in set(psutil.Process().children(recursive=True)) - excluded_processes:
        with suppress(psutil.Error):  # the process has ended
            total_bytes += process.memory_info().rss
    return total_bytes


def run_cli_with_rss(*arguments: object) -> dict[str, Any]:
    """Return `run_cli`'s result, plus `rss_megabytes`, which counts shared pages repeatedly."""
    earlier_processes = set(psutil.Process().children(recursive=True))
    peak_bytes = 0
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(run_cli, *arguments)
        while wait([result], timeout=MEMORY_SAMPLING_SECONDS).not_done:
            peak_bytes = max(peak_bytes, _sum_descendant_rss_bytes(earlier_processes))
    return result.result() | {"rss_megabytes": peak_bytes / 2**20}


def format_row(symbol_count: int, bar_count: int, result: dict[str, Any]) -> str:
    totals = [result["seconds"], result["megabytes"], result["rss_megabytes"]]
    totals_per_million_bars = [total * 1e6 / bar_count for total in totals]
    values = [symbol_count, bar_count, *totals, *totals_per_million_bars]
    return " | ".join(f"{value:,.0f}" for value in values)


def measure_training(flags: list[str], years: int, symbol_count: int) -> str:
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory, "bars.csv")
        bar_count = call_in_subprocess(write_history, data_path, symbol_count, years)
        result = run_cli_with_rss(
            "train",
            f"--data={data_path}",
            f"--out={Path(directory, 'run')}",
            "--symbols=all",
            "--no-ui",
            *format_setting_flags(PANEL_LAYOUT.costs.settings),
            *flags,
        )
    return format_row(symbol_count, bar_count, result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--symbols", type=int, nargs="+", default=[30, 50, 500], metavar="COUNT")
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    flags = [f"--set={assignment}" for assignment in options.set]
    # An unreported run fills the kernel cache, so that the first row excludes compilation.
    measure_training(format_setting_flags(WARM_UP_SETTINGS), years=6, symbol_count=3)
    print_table(HEADER, partial(measure_training, flags, options.years), options.symbols)


if __name__ == "__main__":
    main()
