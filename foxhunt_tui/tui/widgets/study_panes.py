"""The Study screen's objective chart, parameter importances and reason for the winner."""

from itertools import accumulate

from rich.text import Text
from textual.visual import VisualType

from engine.schemas.trial_selection import explain_best_trial, select_best_trial
from foxhunt_tui.tui.widgets.chart import Chart, LegendEntry, RunChartPane, Series
from foxhunt_tui.tui.widgets.status import LiveText, render_fraction_bars


def _build_running_best_series(objectives: dict[int, float]) -> Series:
    """Return the running maximum of `objectives`, keyed by trial number, as a step function."""
    trial_numbers: list[int] = []
    best_values: list[float] = []
    running_maxima = accumulate(objectives.values(), max)
    for trial_number, best_value in zip(objectives, running_maxima, strict=True):
        trial_numbers += [trial_number, trial_number]
        best_values += [best_value, best_value]
    # Offsetting the duplicated lists by one holds each value until the next trial number.
    return Series(trial_numbers[1:], best_values[:-1], "text-success")


def _build_scatter_series(objectives: dict[int, float], colour: str, marker: str) -> Series:
    return Series(list(objectives), list(objectives.values()), colour, marker, is_scatter=True)


class ObjectivePane(RunChartPane):
    TITLE = "Objective"
    PLACEHOLDER = "Waiting for the first trial…"

    def get_cache_key(self) -> object:
        return self.state.study

    def build_chart(self) -> Chart | None:
        feasible_objectives: dict[int, float] = {}
        infeasible_objectives: dict[int, float] = {}
        for trial_number, trial in sorted(self.state.trials.items()):
            if trial.objective is None:
                continue
            if trial.feasible:
                feasible_objectives[trial_number] = trial.objective
            else:
                infeasible_objectives[trial_number] = trial.objective
        study = self.state.study
        if not study or not (feasible_objectives or infeasible_objectives):
            return None
        series = [
            _build_running_best_series(feasible_objectives),
            _build_scatter_series(infeasible_objectives, "text-error", "×"),
            _build_scatter_series(feasible_objectives, "text-accent", "●"),
        ]
        legend = [
            LegendEntry("●", "", "trial", "text-accent"),
            LegendEntry("×", "breaks a", "limit", "text-error"),
            LegendEntry("⠒", "", "best so far", "text-success"),
        ]
        return Chart(series, legend, x_range=(0, max(study.total, len(self.state.trials), 5)))


class BestTrialReason(LiveText):
    """Why the trial that is marked as best wins so far."""

    def build_content(self) -> Text:
        trials = list(self.state.trials.values())
        best_trial = select_best_trial(trials)
        if best_trial is None:
            return Text()
        return Text(f"★ {explain_best_trial(trials, best_trial)}")


class ParameterImportance(LiveText):
    def on_mount(self) -> None:
        self.add_class("box")
        self.border_title = "Parameter importance"

    def get_cache_key(self) -> object:
        return self.state.study, self.size

    def build_content(self) -> VisualType:
        study = self.state.study
        if not (study and study.importance):
            return Text("Appears after five trials.", "dim")
        row_count = max(self.size.height, 1)
        visible_importances = list(study.importance.items())[:row_count]
        return render_fraction_bars(dict(visible_importances), self.size.width)
