"""Time whole runs on a GPU, on one core and on all cores, and report what `auto` selects."""

import subprocess
import tempfile
import time
from typing import NamedTuple

from benchmarks.cli_runner import COMMAND, format_setting_flags
from benchmarks.tables import print_table
from engine.settings import Settings
from engine.training.device_selection import choose_device


class Case(NamedTuple):
    hidden_dim: int
    agent_count: int
    epochs: int


CASES = [Case(64, 1, 7), Case(64, 8, 7), Case(64, 64, 7), Case(512, 1, 1)]
# One core trains populations of this size one after another, so one of them is timed and scaled.
CPU_POPULATION_SIZE = 8


def measure_run_seconds(device: str, case: Case, *flags: str) -> float:
    settings = {
        "device": device,
        "hidden_dim": case.hidden_dim,
        "seeds": case.agent_count,
        "epochs": case.epochs,
        "early_stopping_enabled": False,
    }
    with tempfile.TemporaryDirectory() as run_directory:
        command = [*COMMAND, "train", "--no-ui", "--out", run_directory, *flags]
        start_time = time.perf_counter()
        subprocess.run([*command, *format_setting_flags(settings)], capture_output=True, check=True)
        return time.perf_counter() - start_time


def build_row(case: Case) -> str:
    timed_case = case._replace(agent_count=min(case.agent_count, CPU_POPULATION_SIZE))
    population_count = case.agent_count / timed_case.agent_count
    one_core_seconds = population_count * measure_run_seconds("cpu", timed_case, "--workers=1")
    all_cores_seconds = measure_run_seconds("cpu", case)
    gpu_seconds = measure_run_seconds("cuda", case)
    settings = Settings(hidden_dim=case.hidden_dim, epochs=case.epochs)
    return (
        f"{case.hidden_dim} | {case.agent_count} | {one_core_seconds:.0f} | "
        f"{all_cores_seconds:.0f} | {gpu_seconds:.0f} | {one_core_seconds / gpu_seconds:.1f} | "
        f"{choose_device(settings, case.agent_count)}"
    )


if __name__ == "__main__":
    measure_run_seconds("cpu", Case(64, 1, 1))  # fills the kernel cache
    header = "Units | Agents | One core, s | All cores, s | GPU, s | GPU over one core | auto"
    print_table(header, build_row, CASES)
