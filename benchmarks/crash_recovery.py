"""Kill training runs and studies at 30 random times, and check that resume loses nothing."""

import json
import os
import random
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.cli_runner import COMMAND, run_cli
from benchmarks.tables import print_table
from engine.jobs.job import Job

TRIAL_COUNT = 12
TRAINING_ARGUMENTS = ["train", "--set=folds=2", "--set=epochs=6", "--set=updates_per_epoch=250"]
STUDY_ARGUMENTS = [
    "hyperopt",
    f"--trials={TRIAL_COUNT}",
    "--set=epochs=2",
    "--set=updates_per_epoch=150",
]
KILLS_PER_RUN = 5
RUNS_PER_JOB_TYPE = 3


def kill_after_delay(arguments: list[str], run_directory: Path, delay_seconds: float) -> bool:
    """Kill the viewer, and the worker or its process group. Return whether the job was running."""
    pid_file = run_directory / "job.pid"
    pid_file.unlink(missing_ok=True)
    command = [*COMMAND, *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as viewer:
        while not pid_file.exists() and viewer.poll() is None:
            time.sleep(0.01)
        time.sleep(delay_seconds)
        job = Job.open(run_directory)
        was_running = job.is_running
        viewer.kill()
        send_signal = random.choice([os.kill, os.killpg])
        with suppress(OSError):
            send_signal(int(pid_file.read_text()), signal.SIGKILL)
    while job.is_running:
        time.sleep(0.01)
    return was_running


def kill_and_resume(start_arguments: list[str], run_directory: Path) -> tuple[int, set[int]]:
    """Return the number of kills of a live job, and the trials that finished before a kill."""
    arguments = [*start_arguments, "--out", str(run_directory)]
    kill_count = 0
    finished_trials = set()
    for _ in range(KILLS_PER_RUN):
        kill_count += kill_after_delay(arguments, run_directory, random.triangular(0, 5.5, 4))
        for event_log in run_directory.glob("trials/*/events.jsonl"):
            if b'"type":"finished"' in event_log.read_bytes():
                finished_trials.add(int(event_log.parent.name))
        arguments = ["resume", str(run_directory)]
    return kill_count, finished_trials


def read_fills(run_directory: Path) -> object:
    result = json.loads((run_directory / "result.json").read_text())
    return [fold["sheet"] for fold in result["folds"]]


def check_training_recovery(run_directory: Path, reference_directory: Path) -> str:
    kill_count, _ = kill_and_resume(TRAINING_ARGUMENTS, run_directory)
    run_cli("resume", run_directory)
    is_intact = read_fills(run_directory) == read_fills(reference_directory)
    return f"training | {kill_count} | {is_intact}"


def check_study_recovery(run_directory: Path) -> str:
    kill_count, finished_trials = kill_and_resume(STUDY_ARGUMENTS, run_directory)
    trials = run_cli("resume", run_directory)["trials"]
    complete_trials = [trial for trial in trials if trial["state"] == "COMPLETE"]
    complete_params = [trial["params"] for trial in complete_trials]
    # A trial that was killed while it was being sampled has only some of its parameters.
    is_every_trial_retried = all(
        any(trial["params"].items() <= params.items() for params in complete_params)
        for trial in trials
    )
    is_intact = (
        finished_trials <= {trial["number"] for trial in complete_trials}
        and len({str(params) for params in complete_params}) == TRIAL_COUNT
        and is_every_trial_retried
        and all(trial["state"] != "RUNNING" for trial in trials)
    )
    return f"study | {kill_count} | {is_intact}"


def build_row(directory: Path, run_index: int) -> str:
    run_directory = directory / str(run_index)
    if run_index < RUNS_PER_JOB_TYPE:
        return check_training_recovery(run_directory, directory / "reference")
    return check_study_recovery(run_directory)


def main() -> None:
    random.seed(0)
    with tempfile.TemporaryDirectory() as directory:
        run_cli(*TRAINING_ARGUMENTS, "--out", Path(directory, "reference"))
        header = "Job | Kills while it ran | Nothing lost"
        print_table(header, partial(build_row, Path(directory)), range(2 * RUNS_PER_JOB_TYPE))


if __name__ == "__main__":
    main()
