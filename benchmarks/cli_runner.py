"""Run the command line in a subprocess, as a user would, and measure it."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import engine
import foxhunt_tui
from engine.jobs.job import JOB_ENVIRONMENT

BASELINE_PYTHON = Path(".venv-peers/bin/python")
COMMAND = [sys.executable, "-P", "-m", "foxhunt_tui"]
MEMORY_SAMPLING_SECONDS = 0.5

# An installed package has bytecode, even where PYTHONDONTWRITEBYTECODE is set.
for package in (engine, foxhunt_tui):
    compileall.compile_dir(package.__path__[0], quiet=1)

# Keep benchmark runs out of the user's run list and record of test-set use.
_STATE_DIRECTORY = tempfile.TemporaryDirectory()
os.environ["XDG_STATE_HOME"] = _STATE_DIRECTORY.name


def _measure_tree_bytes(process: psutil.Process) -> int:
    """Return the memory of `process` and its descendants, with each shared page counted once."""
    total_bytes = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):  # the process has ended
                memory = member.memory_full_info()
                total_bytes += getattr(memory, "pss", memory.uss)  # only Linux has pss
    return total_bytes


def _measure_peak_bytes(process: psutil.Process, has_exited: threading.Event) -> int:
    peak_bytes = 0
    while not has_exited.wait(MEMORY_SAMPLING_SECONDS):
        peak_bytes = max(peak_bytes, _measure_tree_bytes(process))
    return peak_bytes


def run_cli(*arguments: object, environment: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Return the command's JSON, plus `seconds` and the peak `megabytes` of all its processes."""
    command = [*COMMAND, "--json", *map(str, arguments)]
    variables = {**os.environ, **(environment or {})}
    has_exited = threading.Event()
    start_time = time.perf_counter()
    process = psutil.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=variables
    )
    with ThreadPoolExecutor(1) as pool:
        peak_bytes = pool.submit(_measure_peak_bytes, process, has_exited)
        try:
            stdout, _ = process.communicate()
            seconds = time.perf_counter() - start_time
        finally:
            has_exited.set()
    result: dict[str, Any] = json.loads(stdout)
    if "error" in result:
        raise SystemExit(result["error"])
    return result | {"seconds": seconds, "megabytes": peak_bytes.result() / 2**20}


def format_setting_flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--set={name}={value}" for name, value in settings.items()]


def run_baseline_module(module_name: str, *arguments: object) -> str:
    """Run a module of this package in the baselines' environment, on one thread."""
    command = [str(BASELINE_PYTHON), "-m", f"benchmarks.{module_name}", *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=os.environ | JOB_ENVIRONMENT)
