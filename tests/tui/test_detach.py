"""Detaching from a job, with the installed command in a real pseudo-terminal."""

import json
import signal
import sys
from pathlib import Path

import psutil

from benchmarks.pty_runner import open_terminal, wait_for_output
from engine.jobs.job import Job
from tests.helpers import SMALL_RUN_FLAGS, run_cli
from tests.search.helpers import wait_until

EXECUTABLE_PATH = str(Path(sys.executable).with_name("foxhunt-tui"))


def restore_default_sighup():
    """Reset SIGHUP in the child, which inherits SIG_IGN if pytest runs under nohup."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def open_app(*arguments):
    return open_terminal([EXECUTABLE_PATH, *arguments], preexec_fn=restore_default_sighup)


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_job_survives_hangup_and_viewer_exit_until_stopped(bars_csv_path, tmp_path):
    run_path = str(tmp_path / "run")
    flags = [*SMALL_RUN_FLAGS, "--set=epochs=9000", "--seeds=2", "--workers=2"]
    try:
        with open_app("train", "--data", str(bars_csv_path), "--out", run_path, *flags) as app:
            wait_for_output(app, "updates/s")
            app.ptyproc.fileobj.close()  # closing the master side sends SIGHUP
            wait_until(lambda: not app.isalive())
        job = Job.open(Path(run_path))
        worker_process = psutil.Process(int(job.directory.pid.read_text()))
        job_processes = [worker_process, *worker_process.children(recursive=True)]

        with open_app("attach", run_path) as app:
            wait_for_output(app, "updates/s")
            app.send("q")
            assert b"Traceback" not in app.read()
        (run_summary,) = json.loads(run_cli("runs", "--json").stdout)["runs"]
        assert run_summary["run"] == run_path
        assert run_summary["status"] == "running"
        assert len(job_processes) == 5  # the job, a resource tracker, a fork server and 2 workers
    finally:
        stop_result = run_cli("stop", run_path)
    assert "Stopped" in stop_result.stdout
    wait_until(lambda: all(has_exited(process) for process in job_processes))
    assert "■ stopped" in run_cli("runs").stdout
