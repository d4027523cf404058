"""events.jsonl: one writer appends complete lines, and any number of readers tail the file."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from engine.errors import InputError, StorageError, build_write_error
from engine.schemas.events import (
    EVENT_ADAPTER,
    Event,
    Finished,
    Started,
    TerminalEvent,
    WarningEvent,
)
from engine.schemas.results import Result
from engine.storage.atomic_write import write_atomically
from engine.storage.run_directory import RunDirectory
from engine.storage.run_index import update_run_summary

READ_CHUNK_BYTES = 2**18
MAX_DOWNSAMPLED_READ_BYTES = 2**24  # scanned by one read() call
DOWNSAMPLING_THRESHOLD_BYTES = MAX_DOWNSAMPLED_READ_BYTES // 4
DOWNSAMPLED_LOG_BYTES = 2**22  # target size of the downsampled events, over the entire log
# Matches the high-frequency events. Downsampling keeps every other type of event.
DOWNSAMPLED_EVENT_PATTERN = re.compile(
    rb'\{"type":"(?:progress|trial_epoch|epoch","time":[\d.]+,"best":false)'
)


def append_event(path: Path, event: Event) -> None:
    """Append `event` as one line. Roll back a partial write and raise StorageError on failure."""
    unwritten = EVENT_ADAPTER.dump_json(event) + b"\n"
    try:
        with path.open("ab", buffering=0) as file:
            original_size = file.tell()
            try:
                while unwritten:
                    written_byte_count = file.write(unwritten)
                    unwritten = unwritten[written_byte_count:]
            except OSError:
                file.truncate(original_size)
                raise
    except OSError as error:
        raise build_write_error(path, error) from None


def get_summary_fields(result: Result) -> dict[str, Any]:
    """Return the verdict and metrics of `result` that the run's summary file stores."""
    metrics = result.evidence.model_dump(include={"sharpe", "total_return", "trades"})
    return {
        "verdict": result.verdict,
        "cause": result.evidence.cause,
        "symbol_count": len(result.symbols) or 1,
        **metrics,
    }


def remove_damaged_lines(path: Path) -> None:
    """Rewrite the log at `path` with its complete, valid lines. A missing log becomes empty."""
    valid_lines = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        valid_lines = [line for line in file if line.endswith(b"\n") and _parse_event(line)]
    write_atomically(path, b"".join(valid_lines))


def _parse_event(line: bytes) -> Event | None:
    try:
        return EVENT_ADAPTER.validate_json(line)
    except ValidationError:
        return None


def record_event(run_directory: RunDirectory, event: Event) -> None:
    """Append `event` to the run's event log, and update its summary file if it has one."""
    changes: dict[str, Any] = {}
    if isinstance(event, Started):
        changes = {
            "data": event.data,
            "instrument": event.instrument,
            "symbol_count": event.symbol_count,
        }
    elif isinstance(event, TerminalEvent):
        changes = {"status": event.type}
    if isinstance(event, Finished):
        changes |= get_summary_fields(event.result)
    if changes and run_directory.summary_file.exists():
        # The event log takes priority, and append_event raises if its write also fails.
        with suppress(StorageError):
            update_run_summary(run_directory, **changes)
    append_event(run_directory.events, event)


class EventReader:
    """Incremental reader of an event log.

    With `downsample`, the high-frequency events of a large backlog are reduced to chart resolution.
    """

    def __init__(self, path: Path, downsample: bool = False) -> None:
        self._path = path
        self._should_downsample = downsample
        self._offset = 0
        self.damaged_line_count = 0

    def read(self) -> list[Event]:
        """Return the next bounded batch of events. A partial last line stays unread."""
        try:
            with self._path.open("rb", buffering=READ_CHUNK_BYTES) as file:
                file_size = file.seek(0, os.SEEK_END)
                file.seek(self._offset)
                backlog_bytes = file_size - self._offset
                lines: list[bytes] = []
                if self._should_downsample and backlog_bytes > DOWNSAMPLING_THRESHOLD_BYTES:
                    lines = self._read_downsampled(file, file_size)
                if not lines:
                    chunk = file.readlines(READ_CHUNK_BYTES)
                    lines = [line for line in chunk if line.endswith(b"\n")]
                    self._offset += sum(map(len, lines))
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error.strerror}.") from None
        return [self._parse_line(line) for line in lines]

    def read_all(self) -> list[Event]:
        """Return all unread events."""
        events: list[Event] = []
        while batch := self.read():
            events.extend(batch)
        return events

    def _read_downsampled(self, file: BinaryIO, file_size: int) -> list[bytes]:
        """Return downsampled lines, leaving about one chunk at the end to be read in full."""
        stride = file_size // DOWNSAMPLED_LOG_BYTES + 1
        is_high_frequency = DOWNSAMPLED_EVENT_PATTERN.match
        remaining_bytes = min(
            MAX_DOWNSAMPLED_READ_BYTES, file_size - self._offset - READ_CHUNK_BYTES
        )
        selected_lines: list[bytes] = []
        while remaining_bytes > 0:
            lines = file.readlines(min(remaining_bytes, READ_CHUNK_BYTES))
            if not lines:
                break
            if not lines[-1].endswith(b"\n"):
                partial_line = lines.pop()
                file.seek(-len(partial_line), os.SEEK_CUR)
                remaining_bytes = 0
            next_offset = file.tell()
            remaining_bytes -= next_offset - self._offset
            # The phase depends on the file offset, so that sampling is uniform across chunks.
            first_index = self._offset // 997 % stride
            sampled_indices = range(first_index, len(lines), stride)
            for index, line in enumerate(lines):
                if not is_high_frequency(line) or index in sampled_indices:
                    selected_lines.append(line)
            self._offset = next_offset
        return selected_lines

    def _parse_line(self, line: bytes) -> Event:
        event = _parse_event(line)
        if event:
            return event
        self.damaged_line_count += 1
        advice = RunDirectory(self._path.parent).format_repair_advice()
        return WarningEvent(text=f"Skipped a damaged line of {self._path.name}. {advice}")
