"""Restore a run's result.json, event log and card.json from one another.

The result is stored in two of them, so this needs no bars and keeps the verdict as it was.
"""

from dataclasses import dataclass

from engine.schemas.events import Event, Finished, StudyChanged, TrialChanged
from engine.schemas.results import Result
from engine.storage.event_log import (
    EventReader,
    append_event,
    get_summary_fields,
    remove_damaged_lines,
)
from engine.storage.integrity import is_valid_document
from engine.storage.json_files import read_document, read_manifest, write_document
from engine.storage.run_directory import RunDirectory
from engine.storage.run_index import read_run_summary, update_run_summary


@dataclass(frozen=True)
class RecordStatus:
    result: Result | None  # None if the run is unfinished, or both copies of its result are lost
    is_log_damaged: bool
    is_result_damaged: bool = False
    is_summary_damaged: bool = False

    @property
    def needs_repair(self) -> bool:
        return self.is_log_damaged or self.is_result_damaged or self.is_summary_damaged


def inspect_records(run_directory: RunDirectory) -> RecordStatus:
    last_event, is_log_damaged = _scan_event_log(run_directory)
    is_summary_finished = read_run_summary(run_directory).status == "finished"
    is_result_valid = is_valid_document(run_directory.result, Result)
    if isinstance(last_event, Finished):
        result = last_event.result
    elif is_summary_finished and is_result_valid:
        # A study that is being extended has a stale result.json, so that file alone proves nothing.
        result = read_document(run_directory.result, Result)
        is_log_damaged = True
    else:
        return RecordStatus(None, is_log_damaged)
    return RecordStatus(result, is_log_damaged, not is_result_valid, not is_summary_finished)


def _scan_event_log(run_directory: RunDirectory) -> tuple[Event | None, bool]:
    """Return the last event, and whether the log is missing or has a damaged line."""
    if not run_directory.events.exists():
        return None, True
    reader = EventReader(run_directory.events, downsample=True)
    last_event = None
    while events := reader.read():
        last_event = events[-1]
    return last_event, reader.damaged_line_count > 0


def repair_records(run_directory: RunDirectory, status: RecordStatus) -> list[str]:
    """Rewrite the damaged files of `status`, and return their names. The caller holds the lock."""
    repaired_paths = []
    if status.is_log_damaged:
        remove_damaged_lines(run_directory.events)
        if status.result:
            _append_result_events(run_directory, status.result)
        repaired_paths.append(run_directory.events)
    if status.result and status.is_result_damaged:
        write_document(run_directory.result, status.result)
        repaired_paths.append(run_directory.result)
    if status.result and status.is_summary_damaged:
        _write_summary(run_directory, status.result)
        repaired_paths.append(run_directory.summary_file)
    return [path.name for path in repaired_paths]


def _append_result_events(run_directory: RunDirectory, result: Result) -> None:
    """Append the events from which a viewer shows `result`, unless the log ends with it."""
    last_event, _ = _scan_event_log(run_directory)
    if isinstance(last_event, Finished):
        return
    if result.trials is not None:
        for trial in result.trials:
            append_event(run_directory.events, TrialChanged(trial=trial))
        total = sum(trial.counts_toward_total for trial in result.trials)
        append_event(run_directory.events, StudyChanged(total=total, workers=1, importance={}))
    append_event(run_directory.events, Finished(result=result))


def _write_summary(run_directory: RunDirectory, result: Result) -> None:
    created = read_manifest(run_directory).created
    update_run_summary(
        run_directory,
        kind="training" if result.trials is None else "study",
        created=created.astimezone().isoformat(timespec="seconds"),
        data=result.data,
        instrument=result.instrument,
        status="finished",
        **get_summary_fields(result),
    )
