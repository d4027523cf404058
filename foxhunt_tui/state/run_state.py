"""The state of a job reduced from its events, and the selected fold, agent and epoch."""

from dataclasses import dataclass, field

from engine.schemas.events import (
    EpochEnded,
    Event,
    Failed,
    Finished,
    FoldEnded,
    Progress,
    Resumed,
    Started,
    StudyChanged,
    TerminalEvent,
    TrialAdvanced,
    TrialChanged,
    WarningEvent,
)
from engine.schemas.results import FoldResult, Result, Trial
from foxhunt_tui.state.training_history import TrainingHistory

AgentKey = tuple[int, int]  # (fold number, agent index)
# An agent counts as training if its latest Progress is at most this much older than the job's.
ACTIVITY_TIMEOUT_SECONDS = 3


@dataclass
class RunState:
    started: Started | None = None
    histories: dict[AgentKey, TrainingHistory] = field(default_factory=dict)
    finished_folds: dict[int, FoldResult] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    terminal_event: TerminalEvent | None = None
    study: StudyChanged | None = None
    trials: dict[int, Trial] = field(default_factory=dict)
    trial_epochs: dict[int, TrialAdvanced] = field(default_factory=dict)
    selected_agent: AgentKey | None = None  # None selects an agent that is training
    selected_epoch: int | None = None  # None selects the latest state
    # (timestamp, progress_fraction) at the first Progress event after Started
    _rate_origin: tuple[float, float] | None = None
    _last_progress_time: float = 0.0

    def apply_event(self, event: Event) -> None:
        """Update the state with `event`."""
        match event:
            case Started():
                self.started = event
                self._rate_origin = None
            case WarningEvent():
                self.warnings = [text for text in self.warnings if text != event.text]
                self.warnings.append(event.text)
            case Progress():
                self._get_or_create_history(event).add_progress(event)
                self._last_progress_time = event.time
                if self._rate_origin is None:
                    self._rate_origin = (event.time, self.progress_fraction)
            case EpochEnded():
                self._get_or_create_history(event).add_epoch(event)
            case FoldEnded():
                self.finished_folds[event.result.fold] = event.result
            case StudyChanged():
                self.study = event
            case TrialChanged():
                self.trials[event.trial.number] = event.trial
            case TrialAdvanced():
                self.trial_epochs[event.number] = event
            case Resumed():
                self.terminal_event = None
            case _:
                self.terminal_event = event

    def _get_or_create_history(self, event: Progress | EpochEnded) -> TrainingHistory:
        agent_key = (event.fold, event.agent)
        if agent_key not in self.histories:
            self.histories[agent_key] = TrainingHistory(event.fold, event.agent)
        return self.histories[agent_key]

    def _is_training(self, history: TrainingHistory) -> bool:
        if history.fold in self.finished_folds or history.latest_progress is None:
            return False
        return history.latest_progress.time > self._last_progress_time - ACTIVITY_TIMEOUT_SECONDS

    @property
    def selected_history(self) -> TrainingHistory:
        """The history of selected_agent, else of the first agent in training, else of the last."""
        if self.selected_agent in self.histories:
            return self.histories[self.selected_agent]
        agent_keys = sorted(self.histories)
        if not agent_keys:
            return TrainingHistory()
        for agent_key in agent_keys:
            if self._is_training(self.histories[agent_key]):
                return self.histories[agent_key]
        return self.histories[agent_keys[-1]]

    @property
    def visible_history(self) -> TrainingHistory:
        """selected_history, truncated to selected_epoch if that is set."""
        if self.selected_epoch:
            return self.selected_history.truncate_to_epoch(self.selected_epoch)
        return self.selected_history

    def step_agent(self, offset: int) -> None:
        """Move the agent selection by `offset`, wrapping at both ends."""
        agent_keys = sorted(self.histories)
        if not agent_keys:
            return
        history = self.selected_history
        current_index = agent_keys.index((history.fold, history.agent))
        self.selected_agent = agent_keys[(current_index + offset) % len(agent_keys)]
        self.selected_epoch = None

    def step_epoch(self, offset: int) -> None:
        """Move the epoch selection by `offset`. Moving past the last epoch clears it."""
        history = self.selected_history
        choices = [*(epoch.epoch for epoch in history.epochs), None]
        last_index = len(choices) - 1
        current_index = last_index
        if self.selected_epoch in choices:
            current_index = choices.index(self.selected_epoch)
        new_index = min(max(current_index + offset, 0), last_index)
        self.selected_epoch = choices[new_index]
        if self.selected_epoch:
            self.selected_agent = (history.fold, history.agent)

    @property
    def folds(self) -> list[FoldResult]:
        if self.result:
            return self.result.folds
        return [self.finished_folds[number] for number in sorted(self.finished_folds)]

    @property
    def selected_fold(self) -> FoldResult | None:
        """The fold of selected_agent if it has finished, else the last finished fold."""
        folds = self.folds
        if self.selected_agent:
            selected_fold_number, _ = self.selected_agent
            for fold in reversed(folds):
                if fold.fold == selected_fold_number:
                    return fold
        return folds[-1] if folds else None

    def step_fold(self, offset: int) -> None:
        """Move the selection by `offset` finished folds, wrapping at both ends."""
        if not self.selected_fold:
            return
        fold_numbers = [fold.fold for fold in self.folds]
        current_index = fold_numbers.index(self.selected_fold.fold)
        fold_number = fold_numbers[(current_index + offset) % len(fold_numbers)]
        self.selected_agent = (fold_number, 0)
        self.selected_epoch = None

    @property
    def result(self) -> Result | None:
        return self.terminal_event.result if isinstance(self.terminal_event, Finished) else None

    @property
    def timezone(self) -> str:
        if self.result:
            return self.result.timezone
        if self.started:
            return self.started.timezone
        return "UTC"

    @property
    def is_portfolio(self) -> bool:
        return bool(self.symbols)

    @property
    def symbols(self) -> list[str]:
        """The portfolio's symbols, which the fills index. Empty for one instrument."""
        if self.result:
            return self.result.symbols
        return self.started.symbols if self.started else []

    @property
    def finished_trial_count(self) -> int:
        return sum(trial.counts_toward_total for trial in self.trials.values())

    @property
    def progress_fraction(self) -> float:
        if self.result:
            return 1.0
        if self.study:
            return min(1.0, self.finished_trial_count / self.study.total)
        started = self.started
        if not started:
            return 0.0
        unfinished_fold_updates = 0
        for history in self.histories.values():
            if history.latest_progress and history.fold not in self.finished_folds:
                unfinished_fold_updates += history.latest_progress.updates
        updates_per_fold = started.seeds * started.epochs * started.updates_per_epoch
        completed_folds = len(self.finished_folds) + unfinished_fold_updates / updates_per_fold
        return completed_folds / started.folds

    @property
    def remaining_seconds(self) -> float | None:
        """The time remaining at the mean rate so far, assuming that no fold stops early."""
        origin_time, origin_fraction = self._rate_origin or (0, 1)
        current_fraction = self.progress_fraction
        fraction_since_origin = current_fraction - origin_fraction
        if fraction_since_origin <= 0:
            return None
        elapsed_seconds = self._last_progress_time - origin_time
        return elapsed_seconds / fraction_since_origin * (1 - current_fraction)

    @property
    def failed_on_invalid_input(self) -> bool:
        return isinstance(self.terminal_event, Failed) and self.terminal_event.bad_input

    @property
    def exit_status(self) -> int:
        """0 for a result, 2 for invalid input, 1 for another failure, and 130 otherwise."""
        if self.result:
            return 0
        if isinstance(self.terminal_event, Failed):
            return 2 if self.failed_on_invalid_input else 1
        return 130
