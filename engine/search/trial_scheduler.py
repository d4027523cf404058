"""Scheduling of trials on this machine's workers until the study reaches its total."""

import time
from collections.abc import Callable
from multiprocessing.connection import wait

from engine.errors import StorageError
from engine.features.panel import Panel
from engine.processes.shared_object import SharedObject
from engine.schemas.events import (
    Emit,
    EpochEnded,
    Failed,
    Finished,
    FoldEnded,
    StudyChanged,
    TrialAdvanced,
    TrialChanged,
    WarningEvent,
)
from engine.schemas.manifest import Manifest
from engine.schemas.results import Trial
from engine.search.cohort_process import CohortProcess
from engine.search.cohort_size import choose_cohort_size, get_max_cohort_agents
from engine.search.cohort_training import build_trial_manifest
from engine.search.objective import evaluate_trial
from engine.search.space import get_trial_overrides
from engine.search.stopping_calibration import summarise_early_stopping
from engine.search.storage_backends import HEARTBEAT_INTERVAL_SECONDS, MAX_TRIAL_RETRIES
from engine.search.trial_repository import TrialRepository
from engine.storage.command_queue import AddTrials, QueueTrial, StopTrial, dequeue_commands
from engine.storage.event_log import EventReader
from engine.storage.run_directory import RunDirectory
from engine.training.task_dispatch import share_panel
from engine.training.walk_forward import FoldNormStats
from engine.training.worker_count import get_max_population_size

POLL_INTERVAL_SECONDS = 0.25


class TrialScheduler:
    """The only Optuna client on this machine."""

    def __init__(
        self,
        repository: TrialRepository,
        manifest: Manifest,
        panel: Panel,
        fold_norm_stats: FoldNormStats,
        worker_count: int,
        study_directory: RunDirectory,
        emit: Emit,
    ) -> None:
        self._repository = repository
        self._manifest = manifest
        self._panel = panel
        self._fold_norm_stats = fold_norm_stats
        self._worker_count = worker_count
        self._study_directory = study_directory
        self._emit = emit
        self._max_population_size = get_max_population_size(
            self._panel, manifest.settings.device, worker_count
        )
        self._cohorts: list[CohortProcess] = []
        self._published_trials: dict[int, Trial] = {}
        self._published_progress = (0, 0)  # (study total, trials that count toward it)
        self._last_heartbeat_time = 0.0

    def run(self, is_stop_requested: Callable[[], bool]) -> list[Trial]:
        """Run trials until the study is complete or `is_stop_requested()`. Return all trials."""
        try:
            with share_panel(self._panel) as shared_panel:
                while not is_stop_requested():
                    self._poll_cohorts()
                    self._schedule_trials(shared_panel)
                    if self._is_study_complete(self._publish_changes()):
                        break
                    wait([cohort.sentinel for cohort in self._cohorts], POLL_INTERVAL_SECONDS)
        finally:
            while self._cohorts:
                self._cohorts.pop().kill()
            with self._repository.backend.acquire_lock():
                self._finalise_exited_trials()
            trials = self._publish_changes()
        return trials

    def _is_study_complete(self, trials: list[Trial]) -> bool:
        return not self._cohorts and _count_trials(trials) >= self._repository.target_trial_count

    def _list_running_numbers(self) -> list[int]:
        return [number for cohort in self._cohorts for number in cohort.running_numbers]

    def _poll_cohorts(self) -> None:
        """Record heartbeats, forward epoch progress and detect the trials that have ended."""
        if time.monotonic() - self._last_heartbeat_time > HEARTBEAT_INTERVAL_SECONDS:
            self._last_heartbeat_time = time.monotonic()
            self._repository.record_heartbeats(self._list_running_numbers())
        for cohort in self._cohorts:
            for number, event in cohort.poll_events():
                if isinstance(event, EpochEnded):
                    self._emit(TrialAdvanced(number=number, fold=event.fold, epoch=event.epoch))

    def _schedule_trials(self, shared_panel: SharedObject[Panel]) -> None:
        """Apply commands, record outcomes and fill idle workers, under the backend's lock."""
        with self._repository.backend.acquire_lock():
            self._process_commands()
            self._release_idle_workers()
            self._finalise_exited_trials()
            while self._count_idle_workers() and self._repository.count_remaining_trials() > 0:
                self._start_cohort(shared_panel)

    def _release_idle_workers(self) -> None:
        for cohort in list(self._cohorts):
            if not cohort.running_numbers:
                self._cohorts.remove(cohort)
                cohort.kill()

    def _count_idle_workers(self) -> int:
        return self._worker_count - len(self._cohorts)

    def _start_cohort(self, shared_panel: SharedObject[Panel]) -> None:
        settings = self._manifest.settings
        max_agent_count = get_max_cohort_agents(settings.device, self._max_population_size)
        agents_per_trial = len(self._manifest.folds) * settings.seeds
        cohort_size = choose_cohort_size(
            max_agent_count // agents_per_trial,
            self._repository.target_trial_count,
            self._repository.count_remaining_trials(),
            self._worker_count,
            self._count_idle_workers(),
        )
        trial_numbers = list(self._repository.start_cohort(cohort_size))
        trials = self._repository.list_trials()
        manifests = {}
        for trial_number in trial_numbers:
            overrides = get_trial_overrides(trials[trial_number])
            manifests[trial_number] = build_trial_manifest(self._manifest, trial_number, overrides)
        cohort = CohortProcess(
            manifests,
            shared_panel,
            self._fold_norm_stats,
            self._study_directory,
            self._max_population_size,
        )
        self._cohorts.append(cohort)

    def _process_commands(self) -> None:
        for command in dequeue_commands(self._study_directory):
            match command:
                case AddTrials():
                    self._repository.add_trials(command.count)
                case QueueTrial():
                    self._repository.enqueue_trial(command.params)
                    self._repository.add_trials(1)
                case StopTrial():
                    self._stop_trial(command.number)

    def _stop_trial(self, trial_number: int) -> None:
        for cohort in self._cohorts:
            if trial_number in cohort.running_numbers:
                cohort.stop_trial(trial_number)
                self._repository.prune_trial(trial_number)

    def _finalise_exited_trials(self) -> None:
        """Record each exited trial's outcome from its event log.

        This includes trials that exited before a previous scheduler was killed.
        """
        for trial_number in self._repository.find_orphaned_trials(self._list_running_numbers()):
            trial_directory = self._study_directory.get_trial_directory(trial_number)
            events = []
            if trial_directory.events.exists():
                events = EventReader(trial_directory.events).read_all()
            match events[-1:]:
                case [Finished(result=result)]:
                    fold_events = [event for event in events if isinstance(event, FoldEnded)]
                    stopped_early, improvement = summarise_early_stopping(fold_events)
                    evaluation = evaluate_trial(result.folds, self._manifest.settings)
                    self._repository.complete_trial(
                        trial_number, evaluation, stopped_early, improvement, trial_directory
                    )
                case [Failed(storage=True, message=message)]:
                    # The trial did not cause the error, so it does not count toward the total.
                    self._repository.retry_trial(trial_number)
                    raise StorageError(message)
                case [Failed(killed=True, message=message)]:
                    self._handle_killed_trial(trial_number, message)
                case [Failed(message=message)]:
                    self._repository.fail_trial(trial_number, message)
                case _:
                    self._repository.retry_trial(trial_number)

    def _handle_killed_trial(self, trial_number: int, message: str) -> None:
        """Run the trial again, or fail it if it has already had MAX_TRIAL_RETRIES retries."""
        if self._repository.count_crashes(trial_number) >= MAX_TRIAL_RETRIES:
            self._repository.fail_trial(trial_number, message)
            return
        self._repository.retry_trial(trial_number, has_crashed=True)
        self._emit(WarningEvent(text=f"Running trial {trial_number} again. {message}"))

    def _publish_changes(self) -> list[Trial]:
        """Fetch missing trial files, emit an event for each change and return all trials."""
        trials = self._repository.list_trials()
        for trial in trials:
            trial_directory = self._study_directory.get_trial_directory(trial.number)
            if trial.score and not trial_directory.path.exists():
                self._repository.download_artifacts(trial.number, trial_directory)
            if trial != self._published_trials.get(trial.number):
                self._published_trials[trial.number] = trial
                self._emit(TrialChanged(trial=trial))
        study_total = self._repository.target_trial_count
        progress = (study_total, _count_trials(trials))
        if progress != self._published_progress:
            self._published_progress = progress
            importance = self._repository.compute_param_importances()
            self._emit(
                StudyChanged(
                    total=study_total,
                    workers=self._worker_count,
                    space=self._repository.design.space,
                    importance=importance,
                )
            )
        return trials


def _count_trials(trials: list[Trial]) -> int:
    """Return the number of `trials` that count toward the study's total."""
    return sum(trial.counts_toward_total for trial in trials)
