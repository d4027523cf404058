"""Training of a cohort: trials of one shape whose agents form one population."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

from engine.diagnosis.diagnosis import diagnose_result
from engine.features.panel import Panel
from engine.processes.child_process import Descriptor
from engine.processes.outcome import build_failed_event
from engine.processes.shared_object import SharedObject
from engine.runs.result_builder import build_result
from engine.runs.warning_collector import WarningCollector
from engine.schemas.events import Event, Finished, Resumed, Stopped, TerminalEvent
from engine.schemas.manifest import Manifest
from engine.schemas.results import FoldResult
from engine.search.space import Params, convert_params_to_settings
from engine.storage.event_log import append_event, remove_damaged_lines
from engine.storage.file_lock import acquire_lock
from engine.storage.json_files import write_document
from engine.storage.run_directory import RunDirectory
from engine.training.agent_task import AgentTask
from engine.training.task_dispatch import train_in_process
from engine.training.walk_forward import FoldNormStats, WalkForward, train_folds


@dataclass(frozen=True)
class TrialTask:
    manifest: Manifest
    directory: RunDirectory
    fold_norm_stats: FoldNormStats
    lock: Descriptor  # closed when the trial ends


def build_trial_manifest(
    study_manifest: Manifest, trial_number: int, params: Params, include_test_windows: bool = False
) -> Manifest:
    """Return `study_manifest` with `params` applied, for the trial `trial_number`."""
    if include_test_windows:
        fold_plans = list(study_manifest.folds)
    else:
        fold_plans = [plan.model_copy(update={"test": None}) for plan in study_manifest.folds]
    settings = study_manifest.settings.model_copy(update=convert_params_to_settings(params))
    return study_manifest.model_copy(
        update={"settings": settings, "folds": fold_plans, "trial": trial_number}
    )


def _save_trial_result(
    manifest: Manifest, directory: RunDirectory, folds: list[FoldResult], warnings: list[str]
) -> Finished:
    result = build_result(directory, manifest, folds, warnings)
    result = diagnose_result(result, directory, manifest, list)
    write_document(directory.result, result)
    return Finished(result=result)


def repair_trial(
    manifest: Manifest,
    panel: Panel,
    fold_norm_stats: FoldNormStats,
    trial_directory: RunDirectory,
) -> None:
    """Rebuild a completed trial's files in this process. Agents with intact files are kept."""
    trial_directory.path.mkdir(parents=True, exist_ok=True)
    emit = WarningCollector(partial(append_event, trial_directory.events))
    with acquire_lock(trial_directory.lock):
        remove_damaged_lines(trial_directory.events)
        emit(Resumed())
        fold_results = train_folds(
            manifest, panel, trial_directory, emit, fold_norm_stats=fold_norm_stats
        )
        emit(_save_trial_result(manifest, trial_directory, fold_results, emit.warnings))


class _RunningTrial:
    """A member of a cohort. An error in its preparation or scoring fails no other member."""

    def __init__(self, task: TrialTask, panel: Panel) -> None:
        self._task = task
        self._has_ended = False
        self._warning_collector = WarningCollector(partial(append_event, task.directory.events))
        self.agent_tasks: list[AgentTask] = []
        self._run_step(partial(self._prepare_folds, panel))

    def emit(self, event: Event) -> None:
        """Log `event` unless the trial has ended. A terminal event releases the trial's lock."""
        if self._has_ended:
            return
        self._warning_collector(event)
        if isinstance(event, TerminalEvent):
            self._has_ended = True
            os.close(self._task.lock.number)

    def finish_agent(self, agent_task: AgentTask) -> None:
        if not self._has_ended:
            self._run_step(partial(self._score_agent, agent_task))

    def _run_step(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            self.emit(build_failed_event(error))

    def _prepare_folds(self, panel: Panel) -> None:
        task = self._task
        self._walk_forward = WalkForward(
            task.manifest, panel, task.directory, self.emit, task.fold_norm_stats
        )
        self.agent_tasks = self._walk_forward.tasks

    def _score_agent(self, agent_task: AgentTask) -> None:
        self._walk_forward.finish_task(agent_task)
        if self._walk_forward.is_finished:
            task = self._task
            folds = self._walk_forward.get_fold_results()
            warnings = self._warning_collector.warnings
            self.emit(_save_trial_result(task.manifest, task.directory, folds, warnings))


def train_cohort(
    shared_panel: SharedObject[Panel],
    trial_tasks: dict[int, TrialTask],
    max_population_size: int,
    stop_requests: Connection,
) -> None:
    """Train `trial_tasks`, keyed by trial number, and end each one's log with a terminal event.

    A trial whose number arrives in `stop_requests` ends at once. Its agents stay in the
    population, and are not scored.
    """
    panel = shared_panel.load()
    trials = {number: _RunningTrial(task, panel) for number, task in trial_tasks.items()}
    agent_tasks = []
    agent_trials = []
    for trial in trials.values():
        agent_tasks += trial.agent_tasks
        agent_trials += [trial] * len(trial.agent_tasks)

    def emit_agent_event(agent_index: int, event: Event) -> None:
        while stop_requests.poll():
            trials[stop_requests.recv()].emit(Stopped())
        agent_trials[agent_index].emit(event)

    try:
        for index in train_in_process(panel, agent_tasks, max_population_size, emit_agent_event):
            agent_trials[index].finish_agent(agent_tasks[index])
    except Exception as error:
        # Any member may be the cause, so the error counts as a crash and each is retried alone.
        failure = build_failed_event(error).model_copy(update={"killed": len(trials) > 1})
        for trial in trials.values():
            trial.emit(failure)
