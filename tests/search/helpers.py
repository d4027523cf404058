"""Helpers for running small studies through the CLI."""

import subprocess
import time

import optuna
import psutil
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from tests.helpers import COMMAND, SMALL_RUN_FLAGS

STUDY_FLAGS = [*SMALL_RUN_FLAGS, "--set=trade_limit=9000", "--json"]
WAIT_TIMEOUT_SECONDS = 90


def start_cli(*arguments, **popen_options):
    """Start the CLI with `arguments`, piping its stdout and stderr as text."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen_options
    )


def wait_until(condition):
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"condition() is false after {WAIT_TIMEOUT_SECONDS} s"
        time.sleep(0.01)


def get_worker_process(run_path):
    return psutil.Process(int((run_path / "job.pid").read_text()))


def read_journal_trials(run_path):
    storage = JournalStorage(JournalFileBackend(str(run_path / "study.journal")))
    return optuna.load_study(study_name=None, storage=storage).trials
