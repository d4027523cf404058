"""Measure the app's start-up time, key latency and cost to training, in a 200x60 terminal."""

import math
import os
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import psutil

from benchmarks.cli_runner import COMMAND, run_cli
from benchmarks.pty_runner import discard_output, open_terminal, wait_for_output
from benchmarks.tables import print_table
from engine.jobs.job import Job

EMPTY_APP_SOURCE = """
from textual.app import App
from textual.widgets import Label
class Empty(App):
    def compose(self): yield Label("Quit")
Empty().run()
"""
LONG_RUN_FLAGS = ["--set=epochs=5000", "--set=early_stopping_enabled=false"]
RIGHT_ARROW = "\x1b[C"
KEY_PRESS_COUNT = 300
CPU_SAMPLE_SECONDS = 10
LARGE_EVENT_COUNT = 10**6


def measure_start_up(command: list[str], expected_text: str, repeat_count: int = 5) -> float:
    """Return the median seconds from starting `command` until it shows `expected_text`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        with open_terminal(command) as child:
            wait_for_output(child, expected_text)
            durations.append(time.perf_counter() - start_time)
    return median(durations)


def measure_megabytes(command: list[str]) -> float:
    with open_terminal(command) as child:
        wait_for_output(child, "Press c")
        discard_output(child, 2)
        return float(psutil.Process(child.pid).memory_info().rss / 2**20)


def measure_key_latencies(run_directory: Path) -> list[float]:
    """Return the seconds from each key press to the changed status line, while two agents train."""
    command = [*COMMAND, "train", "--seeds=2", "--out", str(run_directory), *LONG_RUN_FLAGS]
    latencies = []
    with open_terminal(command) as child:
        wait_for_output(child, "epoch 2/")
        child.send(RIGHT_ARROW)
        discard_output(child, 1)
        agent_index = child.expect_exact([b"seed 1/2", b"seed 2/2"])
        for _ in range(KEY_PRESS_COUNT):
            discard_output(child, random.uniform(0.05, 0.25))
            child.send(RIGHT_ARROW)
            agent_index = 1 - agent_index
            latencies.append(wait_for_output(child, f"seed {agent_index + 1}/2"))
    return latencies


def measure_cpu_usage(processes: list[psutil.Process], wait: Callable[[float], None]) -> float:
    """Return the CPU seconds that `processes` use per second of `wait`."""
    cpu_seconds_before = sum(process.cpu_times().user for process in processes)
    start_time = time.perf_counter()
    wait(CPU_SAMPLE_SECONDS)
    cpu_seconds = sum(process.cpu_times().user for process in processes) - cpu_seconds_before
    return cpu_seconds / (time.perf_counter() - start_time)


def measure_dashboard_cost(run_directory: Path) -> float:
    """Return the fraction of its CPU time that training on every core loses to a viewer."""
    workers = psutil.Process(int((run_directory / "job.pid").read_text())).children(recursive=True)
    costs = []
    for _ in range(2):
        usage_without_viewer = measure_cpu_usage(workers, time.sleep)
        with open_terminal([*COMMAND, "attach", str(run_directory)]) as child:
            discard_output(child, 3)
            usage_with_viewer = measure_cpu_usage(workers, partial(discard_output, child))
        costs.append(1 - usage_with_viewer / usage_without_viewer)
    return median(costs)


def copy_with_large_event_log(run_directory: Path, output_directory: Path) -> None:
    shutil.copytree(run_directory, output_directory)
    lines = (run_directory / "events.jsonl").read_bytes().splitlines(keepends=True)
    progress_lines = [line for line in lines if line.startswith(b'{"type":"progress"')]
    repeat_count = math.ceil(LARGE_EVENT_COUNT / len(progress_lines))
    with (output_directory / "events.jsonl").open("wb") as file:
        for line in lines:
            file.write(line * repeat_count if line in progress_lines else line)


def measure_finished_runs(directory: Path) -> dict[str, str]:
    runs_root = directory / "runs"
    os.environ["FOXHUNT_RUNS"] = str(runs_root)
    small_run = runs_root / "small"
    large_run = directory / "large"
    run_cli("train", "--out", small_run, "--set=epochs=2")

    empty_seconds = measure_start_up([sys.executable, "-c", EMPTY_APP_SOURCE], "Quit")
    results = {"An empty Textual app's first frame": f"{empty_seconds:.2f} s"}
    attach_command = [*COMMAND, "attach", str(small_run)]
    for name, command in (("Runs", COMMAND), ("the dashboard", attach_command)):
        ratio = measure_start_up(command, "Quit") / empty_seconds
        results[f"First frame of {name}, over that"] = f"{ratio:.2f}x"

    copy_with_large_event_log(small_run, large_run)
    for name, run_directory in (("A small run", small_run), ("A million events", large_run)):
        command = [*COMMAND, "attach", str(run_directory)]
        seconds = measure_start_up(command, "Press c", 3)
        results[f"{name}: to the verdict"] = f"{seconds:.2f} s, {measure_megabytes(command):.0f} MB"
    shutil.rmtree(large_run)

    for number in range(499):
        (runs_root / str(number)).mkdir()
        shutil.copy(small_run / "card.json", runs_root / str(number))
    results["A list of 500 runs"] = f"{measure_start_up(COMMAND, 'Runs: 500', 3):.2f} s"
    return results


def measure_live_run(run_directory: Path) -> dict[str, str]:
    try:
        percentiles = quantiles(measure_key_latencies(run_directory), n=100)
        dashboard_cost = measure_dashboard_cost(run_directory)
    finally:
        Job.open(run_directory).stop_and_wait()
    return {
        "A key, median and 99th percentile": f"{percentiles[49]:.3f} s, {percentiles[98]:.3f} s",
        "The dashboard's cost, with every core training": f"{dashboard_cost:.1%}",
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        results = measure_finished_runs(Path(directory)) | measure_live_run(Path(directory, "live"))
    print_table("Measure | Result", " | ".join, results.items())


if __name__ == "__main__":
    main()
