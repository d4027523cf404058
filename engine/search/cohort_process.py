"""The scheduler's handle to a process that trains a cohort of trials.

The process maps the study's bars and features without copying them. Its memory is released when
it exits, and its crash does not affect other cohorts.
"""

import multiprocessing
from contextlib import ExitStack, suppress
from functools import partial

from engine.features.panel import Panel
from engine.processes.child_process import ChildProcess, Descriptor
from engine.processes.shared_object import SharedObject
from engine.schemas.events import Event, Failed, TerminalEvent
from engine.schemas.manifest import Manifest
from engine.search.cohort_training import TrialTask, train_cohort
from engine.storage.atomic_write import truncate_partial_line
from engine.storage.event_log import EventReader, append_event
from engine.storage.file_lock import acquire_lock
from engine.storage.run_directory import RunDirectory, create_run_directory
from engine.training.walk_forward import FoldNormStats


class CohortProcess:
    """Running trials, each of which reports through the event log in its own directory."""

    def __init__(
        self,
        manifests: dict[int, Manifest],
        shared_panel: SharedObject[Panel],
        fold_norm_stats: FoldNormStats,
        study_directory: RunDirectory,
        max_population_size: int,
    ) -> None:
        """Start the trials of `manifests`, which is keyed by trial number."""
        self._study_directory = study_directory
        self._event_readers: dict[int, EventReader] = {}
        stop_reader, self._stop_writer = multiprocessing.Pipe(duplex=False)
        # The child receives the locks, and holds each until its trial ends.
        with stop_reader, ExitStack() as locks:
            tasks = {}
            for number, manifest in manifests.items():
                directory = create_run_directory(study_directory.get_trial_directory(number).path)
                lock = Descriptor(locks.enter_context(acquire_lock(directory.lock)))
                tasks[number] = TrialTask(manifest, directory, fold_norm_stats, lock)
                self._event_readers[number] = EventReader(directory.events)
            self._process = ChildProcess(
                partial(train_cohort, shared_panel, tasks, max_population_size, stop_reader)
            )

    @property
    def sentinel(self) -> int:
        return self._process.sentinel

    @property
    def running_numbers(self) -> list[int]:
        """The numbers of the trials that have neither ended nor been stopped."""
        return list(self._event_readers)

    def poll_events(self) -> list[tuple[int, Event]]:
        """Return the (trial number, event) pairs logged since the previous call.

        If the process has exited, each unfinished trial ends with a Failed that states the cause.
        """
        has_exited = not self._process.is_alive()
        numbered_events = []
        for number, reader in list(self._event_readers.items()):
            events = reader.read_all()
            numbered_events += [(number, event) for event in events]
            if any(isinstance(event, TerminalEvent) for event in events):
                del self._event_readers[number]
            elif has_exited:
                del self._event_readers[number]
                self._log_crash(number)
        return numbered_events

    def _log_crash(self, trial_number: int) -> None:
        events_path = self._study_directory.get_trial_directory(trial_number).events
        message = f"The trial {self._process.describe_exit_cause()}."
        truncate_partial_line(events_path)
        append_event(events_path, Failed(message=message, killed=True))

    def stop_trial(self, trial_number: int) -> None:
        del self._event_readers[trial_number]
        with suppress(BrokenPipeError):  # the process has exited
            self._stop_writer.send(trial_number)

    def kill(self) -> None:
        self._process.kill()
        self._stop_writer.close()
