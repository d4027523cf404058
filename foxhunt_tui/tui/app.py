"""The Textual app: starts jobs and switches screens. Each screen is imported on first use."""

import asyncio
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.events import Event, Key
from textual.filter import LineFilter
from textual.screen import Screen

from engine.errors import FoxhuntError
from engine.storage.run_directory import RunDirectory
from engine.storage.user_state import append_entry, read_entries
from foxhunt_tui.tui.control_character_filter import CONTROL_CHARACTER_FILTER
from foxhunt_tui.tui.messages import OpenJobForm, OpenRun, ResumeRun
from foxhunt_tui.tui.screens.dialogs import ChoiceScreen, HelpScreen, list_active_bindings

if TYPE_CHECKING:
    from engine.jobs.job import Job
    from engine.jobs.requests import Request
    from foxhunt_tui.state.job_monitor import JobMonitor

THEME_LOG_FILE = "theme.jsonl"
MONITOR_WORKER_GROUP = "follow"


class FoxhuntApp(App[bool]):
    """The app, opened on `initial_view`: a job, or the screen name "runs" or "data".

    Its return value is True if the user asked to stop the jobs that it started.
    """

    TITLE = "Foxhunt"
    CSS_PATH = "foxhunt.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "show_runs", "Runs", show=False),
        Binding("n", "open_job_form('training')", "New training", show=False),
        Binding("h", "open_job_form('study')", "Hyperopt", show=False),
        Binding("d", "show_data", "Data", show=False),
        Binding("T", "toggle_dark", "Light or dark", show=False),
        Binding("question_mark", "show_help", "Help"),
        Binding("q,ctrl+c", "quit", "Quit"),
    ]

    def __init__(self, initial_view: "Job | str" = "runs") -> None:
        super().__init__()
        self._initial_view = initial_view
        self.jobs: dict[RunDirectory, Job] = {}  # only the jobs that this app started
        self.monitor: JobMonitor | None = None
        self.last_key_time = 0.0

    def get_line_filters(self) -> list[LineFilter]:
        return [CONTROL_CHARACTER_FILTER, *super().get_line_filters()]

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key):
            self.last_key_time = time.monotonic()
        await super().on_event(event)

    def on_mount(self) -> None:
        # SIGHUP keeps its default action, which ends this process immediately. Jobs survive it,
        # because each runs in its own session.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        self._restore_theme()
        self.watch(self, "theme", _save_theme, init=False)
        if isinstance(self._initial_view, str):
            show_actions = {"runs": self.action_show_runs, "data": self.action_show_data}
            show_actions[self._initial_view]()
        else:
            self._show_job(self._initial_view)

    def _restore_theme(self) -> None:
        for entry in reversed(read_entries(THEME_LOG_FILE)):
            if str(entry.get("theme")) in self.available_themes:
                self.theme = entry["theme"]
                return

    def _replace_screen_stack(self, screen: Screen[None]) -> None:
        self._close_monitor()
        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(screen)

    def _close_monitor(self) -> None:
        """Stop following the current job, and close it if it has no output to keep."""
        self.workers.cancel_group(self, MONITOR_WORKER_GROUP)
        if self.monitor:
            failed_on_invalid_input = self.monitor.state.failed_on_invalid_input
            if self.monitor.job.is_temporary or failed_on_invalid_input:
                self.monitor.job.close(failed_on_invalid_input)
        self.monitor = None

    def _show_job(self, job: "Job") -> None:
        from foxhunt_tui.state.job_monitor import JobMonitor
        from foxhunt_tui.tui.screens.screen_factory import create_job_screen

        if job.is_owned:
            self.jobs[job.directory] = job
        monitor = JobMonitor(job)
        self._replace_screen_stack(create_job_screen(monitor))
        self.monitor = monitor
        self.run_worker(monitor.consume_events(), group=MONITOR_WORKER_GROUP)

    def _start_job(self, request: "Request | None") -> None:
        """Start and show a job. `request` is None if the user cancelled the form."""
        from engine.jobs.job import Job

        if request:
            with self._notify_on_error():
                self._show_job(Job.start(request))

    @contextmanager
    def _notify_on_error(self) -> Iterator[None]:
        """Show a FoxhuntError raised in the block as a notification, and suppress it."""
        try:
            yield
        except FoxhuntError as error:
            self.notify(str(error), severity="error", markup=False, timeout=10)

    def action_show_runs(self) -> None:
        from foxhunt_tui.tui.screens.runs import RunsScreen

        self._replace_screen_stack(RunsScreen())

    def action_show_data(self) -> None:
        from foxhunt_tui.tui.screens.data import DataScreen

        self._replace_screen_stack(DataScreen())

    def action_open_job_form(self, job_kind: str) -> None:
        self.on_open_job_form(OpenJobForm(job_kind))

    def on_open_job_form(self, message: OpenJobForm) -> None:
        from foxhunt_tui.tui.forms.job_forms import create_job_form

        with self._notify_on_error():
            self.push_screen(create_job_form(message), self._start_job)

    def on_open_run(self, message: OpenRun) -> None:
        from engine.jobs.job import Job

        with self._notify_on_error():
            job = self.jobs.get(message.directory)
            if job is None or not job.is_worker_alive:
                job = Job.open(message.directory.path)
            self._show_job(job)

    async def on_resume_run(self, message: ResumeRun) -> None:
        from engine.jobs.requests import RunRequest
        from engine.jobs.resume import prepare_resume

        # The database password is not stored on disk, so only the previous request has it.
        password = None
        previous_job = self.jobs.get(message.directory)
        if previous_job and isinstance(previous_job.request, RunRequest):
            password = previous_job.request.password
        with self._notify_on_error():
            plan = await asyncio.to_thread(prepare_resume, message.directory)
            if plan.request:
                self._start_job(plan.request.model_copy(update={"password": password}))
            else:
                self.on_open_run(OpenRun(message.directory))
            if plan.notices:
                self.notify("\n".join(plan.notices), markup=False)

    def action_show_help(self) -> None:
        self.push_screen(HelpScreen(self.screen))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for key_label, active_binding in list_active_bindings(screen):
            binding = active_binding.binding
            run_action = partial(
                self.call_later, self.run_action, binding.action, active_binding.node
            )
            yield SystemCommand(binding.description, f"Key: {key_label}", run_action)
        yield SystemCommand("Theme", "Choose among all themes", self.action_change_theme)

    async def action_quit(self) -> None:
        running_count = sum(
            job.is_worker_alive and not job.is_temporary for job in self.jobs.values()
        )
        if not running_count:
            self.exit(False)
            return

        def exit_unless_cancelled(key: str | None) -> None:
            if key:
                self.exit(key == "s")

        subject = "A job is" if running_count == 1 else f"{running_count} jobs are"
        choices = {"l": "leave running and quit", "s": "stop and quit; resume goes on later"}
        self.push_screen(ChoiceScreen(f"{subject} still running.", choices), exit_unless_cancelled)


def _save_theme(theme_name: str) -> None:
    append_entry(THEME_LOG_FILE, {"theme": theme_name})
