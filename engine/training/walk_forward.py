"""Training and scoring of every fold of a run or trial. One code path starts and resumes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from engine.errors import DamagedFileError, DivergedError
from engine.features.normalisation import fit_norm_stats
from engine.features.panel import Panel
from engine.market.environment import create_environment
from engine.runs.fold_scoring import score_fold
from engine.runs.saved_run import SavedRun
from engine.schemas.checkpoint import EpochRecord
from engine.schemas.events import Emit, FoldEnded, WarningEvent
from engine.schemas.manifest import FoldPlan, Manifest, NormStats
from engine.schemas.results import FoldResult
from engine.storage.checkpoints import load_checkpoint, save_checkpoint
from engine.storage.json_files import read_repairable_document, write_document
from engine.storage.run_directory import AgentFiles, RunDirectory
from engine.training.agent_task import AgentTask
from engine.training.checkpoint_builder import build_checkpoint
from engine.training.run_setup import build_started_event
from engine.training.task_dispatch import train_in_process, train_in_workers
from engine.training.worker_count import get_max_population_size

FoldNormStats = dict[int, NormStats]  # by fold number


def fit_fold_norm_stats(manifest: Manifest, panel: Panel, thread_count: int) -> FoldNormStats:
    def fit_fold(plan: FoldPlan) -> tuple[int, NormStats]:
        window = panel.find_window(plan.train)
        return plan.fold, fit_norm_stats(panel, window, manifest.settings.market_neutral)

    thread_pool = ThreadPoolExecutor(thread_count)
    try:
        return dict(thread_pool.map(fit_fold, manifest.folds))
    finally:
        thread_pool.shutdown(wait=False, cancel_futures=True)  # a stop signal does not wait


def train_folds(
    manifest: Manifest,
    panel: Panel,
    run_directory: RunDirectory,
    emit: Emit,
    worker_count: int = 1,
    fold_norm_stats: FoldNormStats | None = None,
) -> list[FoldResult]:
    """Train the run's agents on up to `worker_count` workers, and return each fold's result."""
    walk_forward = WalkForward(manifest, panel, run_directory, emit, fold_norm_stats, worker_count)
    tasks = walk_forward.tasks
    worker_count = max(1, min(worker_count, len(tasks)))
    max_size = get_max_population_size(panel, manifest.settings.device, worker_count)
    if worker_count > 1:
        finished_indices = train_in_workers(panel, tasks, max_size, worker_count, emit)
    else:
        finished_indices = train_in_process(panel, tasks, max_size, lambda _, event: emit(event))
    for task_index in finished_indices:
        walk_forward.finish_task(tasks[task_index])
    return walk_forward.get_fold_results()


class WalkForward:
    """The folds of one run or trial. A fold is scored as soon as its last agent finishes."""

    def __init__(
        self,
        manifest: Manifest,
        panel: Panel,
        run_directory: RunDirectory,
        emit: Emit,
        fold_norm_stats: FoldNormStats | None,
        thread_count: int = 1,
    ) -> None:
        """Prepare the tasks. If `fold_norm_stats` is None, it is fitted on `panel`."""
        write_document(run_directory.manifest, manifest)
        emit(build_started_event(manifest))
        self._run = SavedRun(run_directory, emit)
        self._panel = panel
        self._emit = emit
        self._fold_results: dict[int, FoldResult] = {}
        self._fold_divergences: dict[int, str] = {}
        fold_norm_stats = fold_norm_stats or fit_fold_norm_stats(manifest, panel, thread_count)
        self.tasks = _prepare_training_tasks(manifest, fold_norm_stats, run_directory, emit)
        self._unfinished_counts = {fold_plan.fold: 0 for fold_plan in manifest.folds}
        for task in self.tasks:
            self._unfinished_counts[task.fold_plan.fold] += 1
        for fold_plan in manifest.folds:
            self._finalise_fold_if_trained(fold_plan)

    @property
    def is_finished(self) -> bool:
        return not any(self._unfinished_counts.values())

    def finish_task(self, task: AgentTask) -> None:
        self._unfinished_counts[task.fold_plan.fold] -= 1
        self._finalise_fold_if_trained(task.fold_plan)

    def get_fold_results(self) -> list[FoldResult]:
        """Return each fold's result. Raise DivergedError if every agent of a fold diverged."""
        if self._fold_divergences:
            raise DivergedError(self._fold_divergences[min(self._fold_divergences)])
        return [self._fold_results[fold_plan.fold] for fold_plan in self._run.manifest.folds]

    def _finalise_fold_if_trained(self, fold_plan: FoldPlan) -> None:
        """Score the fold, as an ensemble of the agents that did not diverge, and emit FoldEnded."""
        if self._unfinished_counts[fold_plan.fold]:
            return
        settings = self._run.settings
        members: dict[AgentFiles, EpochRecord] = {}
        divergences: dict[int, str] = {}
        for agent_files in self._run.directory.get_agent_files(fold_plan.fold, settings.seeds):
            record = read_repairable_document(agent_files.epochs, EpochRecord)
            if record.divergence:
                divergences[agent_files.agent_index] = record.divergence
            else:
                members[agent_files] = record
        if not members:
            self._fold_divergences[fold_plan.fold] = divergences[0]
            return
        for agent_index, divergence in divergences.items():
            seed = settings.with_agent_seed(agent_index).seed
            warning = f"Seed {seed} is left out of the ensemble of fold {fold_plan.fold}."
            self._emit(WarningEvent(text=f"{warning} {divergence}"))
        if settings.seeds > 1:
            _save_ensemble_checkpoint(self._run, fold_plan, self._panel, list(members))
        fold_result = score_fold(self._run, fold_plan, self._panel)
        self._fold_results[fold_plan.fold] = fold_result
        self._emit(_build_fold_ended_event(fold_result, list(members.values())))


def _build_fold_ended_event(fold_result: FoldResult, records: list[EpochRecord]) -> FoldEnded:
    """A fold has stopped early if each of its agents has."""
    improvements = [
        record.plateau_improvement for record in records if record.plateau_improvement is not None
    ]
    return FoldEnded(
        result=fold_result,
        stopped_early=all(record.stopped_early for record in records),
        plateau_improvement=max(improvements) if len(improvements) == len(records) else None,
    )


def _prepare_training_tasks(
    manifest: Manifest, fold_norm_stats: FoldNormStats, run_directory: RunDirectory, emit: Emit
) -> list[AgentTask]:
    """Write each fold's normalisation statistics, and return a task for each untrained agent."""
    settings = manifest.settings
    is_resumable = manifest.trial is None
    tasks = []
    for fold_plan in manifest.folds:
        norm_stats = fold_norm_stats[fold_plan.fold]
        write_document(run_directory.get_norm_stats_path(fold_plan.fold), norm_stats)
        for agent_files in run_directory.get_agent_files(fold_plan.fold, settings.seeds):
            if _validate_or_reset_agent_files(agent_files, emit):
                continue
            agent_settings = settings.with_agent_seed(agent_files.agent_index)
            tasks.append(
                AgentTask(fold_plan, norm_stats, agent_settings, agent_files, is_resumable)
            )
    return tasks


def _validate_or_reset_agent_files(agent_files: AgentFiles, emit: Emit) -> bool:
    """Return True if the agent has finished training and its files are valid.

    If a file is corrupt, warn and delete the agent's progress so that it is retrained.
    """
    if not agent_files.epochs.exists():
        return False
    try:
        if not read_repairable_document(agent_files.epochs, EpochRecord).divergence:
            load_checkpoint(agent_files.best)
    except DamagedFileError as error:
        emit(WarningEvent(text=f"{error.problem}. Training it again."))
        agent_files.trainer.unlink(missing_ok=True)
        agent_files.epochs.unlink()
        return False
    return True


def _save_ensemble_checkpoint(
    run: SavedRun, fold_plan: FoldPlan, panel: Panel, member_files: list[AgentFiles]
) -> None:
    """Combine the members' best epochs into the fold's checkpoint, a voting ensemble."""
    settings = run.settings
    checkpoints = [load_checkpoint(agent_files.best) for agent_files in member_files]
    weights = [checkpoint.weights[0] for checkpoint in checkpoints]
    norm_stats = run.load_norm_stats(fold_plan)
    latest_epoch = max(checkpoint.metadata.epoch for checkpoint in checkpoints)
    priors = checkpoints[0].metadata.priors
    window = panel.find_window(fold_plan.validation)
    environment = create_environment(panel, window, fold_plan, norm_stats, settings)
    checkpoint = build_checkpoint(
        weights, latest_epoch, environment, fold_plan, norm_stats, settings, priors
    )
    agent_indices = [agent_files.agent_index for agent_files in member_files]
    metadata = checkpoint.metadata.model_copy(update={"agent_indices": agent_indices})
    checkpoint_path = run.directory.get_checkpoint_path(fold_plan.fold)
    save_checkpoint(checkpoint_path, replace(checkpoint, metadata=metadata))
