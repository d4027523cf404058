"""The forms that add trials to a study and queue an edited copy of a trial."""

from functools import partial

from engine.schemas.results import Trial
from engine.search.space import MAX_TRIALS, Space, check_params
from foxhunt_tui.tui.forms.form_screen import FormField, FormScreen, parse_positive_int


def create_add_trials_form() -> FormScreen:
    parse_count = partial(parse_positive_int, maximum=MAX_TRIALS)
    field = FormField("trials", "10", "beyond the present total", parse_count)
    return FormScreen("Add trials", [field])


def create_copy_trial_form(trial: Trial, space: Space) -> FormScreen:
    def format_parameter(name: str) -> str:
        return f"{trial.params[name]:.6g}"

    def parse_parameter(name: str, text: str) -> float:
        # An unedited field keeps the full precision of the value, not the displayed digits.
        if text == format_parameter(name):
            return trial.params[name]
        return check_params(space, {name: text})[name]

    fields = []
    for name, (lower_bound, upper_bound) in space.items():
        hint = f"{lower_bound:g} to {upper_bound:g}"
        fields.append(FormField(name, format_parameter(name), hint, partial(parse_parameter, name)))
    return FormScreen(f"Queue a copy of trial {trial.number}", fields)
