"""The live Study screen: the trial table, the search's progress, and bindings that control it."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from engine.errors import FoxhuntError
from engine.jobs.job import Job
from engine.schemas.manifest import StudyPlan
from engine.schemas.results import Trial
from engine.storage.command_queue import (
    AddTrials,
    Command,
    QueueTrial,
    StopTrial,
    enqueue_command,
    has_commands,
)
from engine.storage.json_files import read_document
from foxhunt_tui.state.job_monitor import JobMonitor
from foxhunt_tui.tui.forms.form_screen import FormValues
from foxhunt_tui.tui.forms.trial_forms import create_add_trials_form, create_copy_trial_form
from foxhunt_tui.tui.screens.chart_screen import create_footer
from foxhunt_tui.tui.screens.compare import CompareScreen
from foxhunt_tui.tui.screens.dashboard import DashboardScreen
from foxhunt_tui.tui.screens.job_screen import JobScreen
from foxhunt_tui.tui.widgets.status import StatusBanner, StatusLine
from foxhunt_tui.tui.widgets.study_panes import BestTrialReason, ObjectivePane, ParameterImportance
from foxhunt_tui.tui.widgets.trial_table import TrialTable

COMMAND_POLL_SECONDS = 0.3


class StudyScreen(JobScreen):
    HELP = """\
Each trial trains with other settings. Its objective is its backtest Sharpe, the lower of the \
plain one and one with 2% random decisions (with ε), less a penalty for holding one position.

A trial that breaks the trade, drawdown or parity limit cannot win. The defaults win unless \
another trial beats them by more than luck. Only the winner is tested."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("c", "show_comparison", "Compare"),
        Binding("a", "add_trials", "Add"),
        Binding("e", "copy_trial", "Queue an edited copy", show=False),
        Binding("x", "stop_trial", "Stop this trial", show=False),
    ]

    def compose(self) -> ComposeResult:
        self.panes = [ObjectivePane(self.state)]
        self.table = TrialTable(self.state)
        self._has_pending_trials = False
        yield StatusLine(self.monitor)
        yield self.table
        yield BestTrialReason(self.state)
        yield Horizontal(*self.panes, ParameterImportance(self.state), id="study-panes")
        yield StatusBanner(self.state)
        yield create_footer()

    def on_mount(self) -> None:
        self.set_interval(COMMAND_POLL_SECONDS, self._resume_if_trials_pending)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "stop_trial":
            return self.monitor.is_live
        return super().check_action(action, parameters)

    def _get_selected_trial(self) -> Trial | None:
        """Return the trial under the cursor. Notify the user if the table is empty."""
        trial = self.table.selected_item
        if not trial:
            self.notify("No trial has started yet.")
        return trial

    def _open_selected_trial(self, screen_class: type[JobScreen]) -> None:
        trial = self._get_selected_trial()
        if not trial:
            return
        trial_directory = self.monitor.job.directory.get_trial_directory(trial.number)
        if not trial_directory.events.exists():
            self.notify(f"Trial {trial.number} has not run on this machine yet.")
            return
        trial_monitor = JobMonitor(Job(trial_directory))
        screen = screen_class(trial_monitor, is_nested=True)
        monitor_worker = self.run_worker(trial_monitor.consume_events())
        self.app.push_screen(screen, lambda _: monitor_worker.cancel())

    def on_data_table_row_selected(self) -> None:
        self._open_selected_trial(DashboardScreen)

    def action_show_comparison(self) -> None:
        trial = self.table.selected_item
        result = self.state.result
        if result and trial and (self.table.is_best_trial(trial) or result.best_trial is None):
            # The verdict is in the study's result, not in the trial's.
            self.app.push_screen(CompareScreen(self.monitor, is_nested=True))
        else:
            self._open_selected_trial(CompareScreen)

    def _send_command(self, command: Command) -> None:
        try:
            enqueue_command(self.monitor.job.directory, command)
        except (FoxhuntError, OSError) as error:
            self.notify(str(error), severity="error", markup=False)
            return
        if not isinstance(command, StopTrial):
            self._has_pending_trials = True

    def _resume_if_trials_pending(self) -> None:
        """Resume the study if its worker has exited without reading a request for more trials."""
        if not self._has_pending_trials:
            return
        self._has_pending_trials = has_commands(self.monitor.job.directory)
        if self._has_pending_trials and not self.monitor.job.is_running:
            self._has_pending_trials = False
            self.action_resume_job()

    def action_add_trials(self) -> None:
        def add_trials(values: FormValues | None) -> None:
            if values:
                self._send_command(AddTrials(count=values["trials"]))

        self.app.push_screen(create_add_trials_form(), add_trials)

    def action_copy_trial(self) -> None:
        def queue_trial(parameters: FormValues | None) -> None:
            if parameters:
                self._send_command(QueueTrial(params=parameters))

        if trial := self._get_selected_trial():
            plan = read_document(self.monitor.job.directory.study, StudyPlan)
            space = plan.space | (self.state.study.space if self.state.study else {})
            self.app.push_screen(create_copy_trial_form(trial, space), queue_trial)

    def action_stop_trial(self) -> None:
        trial = self._get_selected_trial()
        if not trial:
            return
        trial_directory = self.monitor.job.directory.get_trial_directory(trial.number)
        if trial.state == "RUNNING" and trial_directory.path.exists():
            self._send_command(StopTrial(number=trial.number))
        else:
            self.notify(f"Trial {trial.number} is not running on this machine.")
