"""The base class of the screens that display a job."""

from typing import ClassVar

from textual.binding import ActiveBinding, Binding, BindingType

from foxhunt_tui.state.job_monitor import JobMonitor
from foxhunt_tui.tui.messages import ResumeRun
from foxhunt_tui.tui.screens.chart_screen import ChartScreen
from foxhunt_tui.tui.screens.diagnosis import DiagnosisScreen
from foxhunt_tui.tui.screens.dialogs import ChoiceScreen
from foxhunt_tui.tui.screens.footer_layout import fit_footer
from foxhunt_tui.tui.widgets.status import LiveText

BINDING_REFRESH_SECONDS = 0.2
FOLD_BINDING_GROUP = Binding.Group("Fold", compact=True)
FOLD_BINDINGS = [
    Binding("left", "step_fold(-1)", "Previous fold", priority=True, group=FOLD_BINDING_GROUP),
    Binding("right", "step_fold(1)", "Next fold", priority=True, group=FOLD_BINDING_GROUP),
]


class JobScreen(ChartScreen):
    """A view of `monitor`'s job. If `is_nested`, escape returns to the screen that opened it."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("i", "show_explanation", "Explain"),
        Binding("w", "show_diagnosis", "What next"),
        Binding("escape", "navigate_back", "Back"),
        Binding("s", "stop_job", "Stop"),
        Binding("u", "resume_job", "Resume"),
        Binding("u", "repair_run", "Repair damaged files", show=False),
    ]

    def __init__(self, monitor: JobMonitor, is_nested: bool = False) -> None:
        super().__init__()
        self.monitor = monitor
        self.state = monitor.state
        self.is_nested = is_nested
        self._bindings_cache_key: object = None

    def on_mount(self) -> None:
        self.set_interval(BINDING_REFRESH_SECONDS, self._refresh_bindings_if_changed)

    def _refresh_bindings_if_changed(self) -> None:
        cache_key = (
            self.monitor.is_live,
            len(self.state.histories),
            len(self.state.folds),
            self.state.result is None,
            self.size.width,
        )
        if cache_key != self._bindings_cache_key:
            self._bindings_cache_key = cache_key
            self.refresh_bindings()

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        return fit_footer(super().active_bindings, self.app)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "resume_job":
            if self.monitor.is_live or self.state.result or self.state.failed_on_invalid_input:
                return False
            return self._is_top_level_run()
        if action == "repair_run":
            return self.state.result is not None and self._is_top_level_run()
        if action == "stop_job":
            return self.monitor.is_live and self._is_top_level_run()
        if action == "show_symbols":
            return any(fold.symbols for fold in self.state.folds)
        if action == "show_explanation":
            return self.state.result is not None and not self.monitor.job.is_temporary
        if action == "show_diagnosis":
            return bool(self.state.result and self.state.result.evidence.cause)
        if action == "step_fold":
            return len(self.state.folds) > 1
        return True

    def _is_top_level_run(self) -> bool:
        """Return False for a trial or an eval, neither of which has a plan."""
        return self.monitor.job.directory.has_plan

    def invalidate_panes(self) -> None:
        super().invalidate_panes()
        for text_widget in self.query(LiveText):
            text_widget.sync_content()

    async def action_navigate_back(self) -> None:
        if self.is_nested:
            self.dismiss()
        else:
            await self.app.run_action("show_runs")

    def action_step_fold(self, offset: int) -> None:
        self.state.step_fold(offset)
        self.invalidate_panes()

    def action_show_explanation(self) -> None:
        from foxhunt_tui.tui.screens.explain import ExplainScreen

        self.app.push_screen(ExplainScreen(self.monitor))

    def action_show_diagnosis(self) -> None:
        if self.state.result:
            self.app.push_screen(DiagnosisScreen(self.state.result))

    def action_resume_job(self) -> None:
        self.post_message(ResumeRun(self.monitor.job.directory))

    def action_repair_run(self) -> None:
        self.action_resume_job()

    def action_stop_job(self) -> None:
        def stop_if_confirmed(key: str | None) -> None:
            if key:
                self.monitor.job.stop()

        dialog = ChoiceScreen("Stop this job? Resume goes on later.", {"y": "stop it"})
        self.app.push_screen(dialog, stop_if_confirmed)
