"""A live, sortable table of a study's trials."""

from engine.schemas.results import Trial
from engine.schemas.trial_selection import select_best_trial
from foxhunt_tui.formatting.columns import Column
from foxhunt_tui.formatting.trial_text import (
    TRIAL_COLUMNS,
    format_trial_remarks,
    format_trial_state,
)
from foxhunt_tui.state.run_state import RunState
from foxhunt_tui.tui.widgets.sortable_table import RowFormat, SortableTable

REFRESH_SECONDS = 0.3


class TrialTable(SortableTable[Trial]):
    def __init__(self, state: RunState) -> None:
        columns = TRIAL_COLUMNS | {"State": Column(self._format_state, self._format_state)}
        super().__init__(
            columns,
            sort_column="Trial",
            get_item_id=lambda trial: trial.number,
            get_row_format=self._get_row_format,
            min_column_count=len(columns),
        )
        self.state = state
        self._best_trial: Trial | None = None
        self._displayed_cache_key: object = None

    def on_mount(self) -> None:
        self.border_title = "Trials"
        self.border_subtitle = "e edits a copy · x stops one"
        self._sync_rows()
        self.set_interval(REFRESH_SECONDS, self._sync_rows)

    def is_best_trial(self, trial: Trial) -> bool:
        return self._best_trial is not None and trial.number == self._best_trial.number

    def _get_row_format(self, trial: Trial) -> RowFormat:
        if self.is_best_trial(trial):
            return RowFormat(style="bold")
        if not trial.feasible:
            return RowFormat(style="dim")
        return RowFormat()

    def _format_state(self, trial: Trial) -> str:
        state_text = format_trial_state(trial)
        progress_text = ""
        progress_event = self.state.trial_epochs.get(trial.number)
        started_event = self.state.started
        if trial.state == "RUNNING" and self.state.terminal_event:
            state_text = "interrupted"
        elif trial.state == "RUNNING" and progress_event and started_event:
            progress_text = f"epoch {progress_event.epoch}"
            if started_event.folds > 1:
                progress_text = f"fold {progress_event.fold} {progress_text}"
        elif self.is_best_trial(trial):
            state_text = "★ best"
        return ", ".join(filter(None, (state_text, format_trial_remarks(trial), progress_text)))

    def _sort_by_column(self, column_name: str) -> None:
        self._sync_rows()  # a refresh that is due would move the cursor after the sort
        super()._sort_by_column(column_name)

    def _sync_rows(self) -> None:
        trials = list(self.state.trials.values())
        cache_key = (trials, dict(self.state.trial_epochs), self.state.terminal_event)
        if cache_key == self._displayed_cache_key:
            return
        self._displayed_cache_key = cache_key
        self._best_trial = select_best_trial(trials)
        self.set_items(trials)
        if self.state.result and self._best_trial:
            # Select the best trial, because on its row the Compare binding opens the verdict.
            self.move_cursor(row=self._items.index(self._best_trial))
