"""The index of runs. Listing reads one small summary file per run and needs no heavy imports."""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

from engine.errors import InputError
from engine.storage.atomic_write import write_atomically
from engine.storage.file_lock import is_job_running
from engine.storage.run_directory import RunDirectory, get_runs_root
from engine.storage.user_state import append_entry, read_entries

EXTERNAL_RUNS_FILE = "runs.jsonl"


@dataclass(frozen=True)
class RunSummary:
    """The content of card.json, plus the run's path. Metrics cover all test windows combined."""

    run: str
    kind: str = ""  # training or study
    created: str = ""
    data: str = ""
    instrument: str = ""
    symbol_count: int = 1
    status: str = "damaged"  # otherwise running, finished, stopped, failed or interrupted
    verdict: str | None = None
    cause: str | None = None  # of no_evidence
    sharpe: int | float | None = None
    total_return: int | float | None = None
    trades: int | None = None

    @property
    def directory(self) -> RunDirectory:
        return RunDirectory(Path(self.run))


SUMMARY_FIELD_TYPES = get_type_hints(RunSummary)


def _read_summary_file(run_directory: RunDirectory) -> RunSummary:
    """Return the stored summary, or one with status "damaged" if it is missing or invalid."""
    run_path = str(run_directory.path)
    with suppress(OSError, ValueError, TypeError, KeyError):
        document = json.loads(run_directory.summary_file.read_bytes())
        document["run"] = run_path
        document.setdefault("symbol_count", 1)  # absent in format 1, like the cause
        document.setdefault("cause", None)
        values = {name: document[name] for name in SUMMARY_FIELD_TYPES}
        if all(isinstance(value, SUMMARY_FIELD_TYPES[name]) for name, value in values.items()):
            return RunSummary(**values)
    return RunSummary(run_path)


def update_run_summary(run_directory: RunDirectory, **changes: Any) -> None:
    summary = replace(_read_summary_file(run_directory), **changes)
    document = asdict(summary)
    del document["run"]
    write_atomically(run_directory.summary_file, json.dumps(document, indent=1) + "\n")


def read_run_summary(run_directory: RunDirectory) -> RunSummary:
    """Return the summary, with status "interrupted" if the job exited with no terminal event."""
    summary = _read_summary_file(run_directory)
    if summary.status != "running" or is_job_running(run_directory):
        return summary
    # The job may have finished between the first read and the lock check.
    summary = _read_summary_file(run_directory)
    if summary.status == "running":
        return replace(summary, status="interrupted")
    return summary


def register_external_run(run_directory: RunDirectory) -> None:
    """Record a run that --out put outside the current runs root, so `list_runs` includes it."""
    runs_root = get_runs_root()
    if run_directory.path.parent != runs_root:
        append_entry(EXTERNAL_RUNS_FILE, {"home": str(runs_root), "run": str(run_directory.path)})


def list_runs(runs_root: Path | None = None) -> list[RunSummary]:
    """Return the summaries of the runs in or registered under `runs_root`, newest first."""
    runs_root = runs_root.absolute() if runs_root else get_runs_root()
    run_paths = set(runs_root.glob("*/"))
    for entry in read_entries(EXTERNAL_RUNS_FILE):
        if entry.get("home") == str(runs_root) and isinstance(entry.get("run"), str):
            run_paths.add(Path(entry["run"]))
    summaries = []
    for run_path in run_paths:
        run_directory = RunDirectory(run_path)
        with suppress(OSError):
            if _is_listed(run_directory):
                summaries.append(read_run_summary(run_directory))
    return sorted(summaries, key=lambda summary: (summary.created, summary.run), reverse=True)


def _is_listed(run_directory: RunDirectory) -> bool:
    """A run that has lost its summary file is listed too, so that it can be resumed."""
    if run_directory.summary_file.exists():
        return True
    return run_directory.has_plan and run_directory.manifest.exists()


def delete_run(run_directory: RunDirectory) -> None:
    if is_job_running(run_directory):
        raise InputError(f"{run_directory.path.name} is running. Stop it first.")
    try:
        shutil.rmtree(run_directory.path)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot delete {run_directory.path}: {reason}.") from None
