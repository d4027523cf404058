"""The forms that start a job or load a data file, generated from the fields of `Settings`."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.data_source import DEFAULT_SOURCE, find_source
from engine.errors import InputError
from engine.instruments import PRESETS
from engine.jobs.requests import (
    RunRequest,
    build_study_request,
    build_training_request,
    read_plan,
)
from engine.schemas.manifest import TrainingPlan
from engine.search.space import DEFAULT_SPACE, DEFAULT_TRIAL_COUNT, MAX_TRIALS, MAX_WORKERS
from engine.setting_sources import parse_assignments
from engine.settings import DATA_LOADING_SETTINGS, Settings, parse_settings
from foxhunt_tui.formatting.value_text import format_setting_value
from foxhunt_tui.tui.forms.form_screen import FormField, FormScreen, FormValues, parse_positive_int
from foxhunt_tui.tui.forms.own_feature_fields import (
    OWN_FEATURE_SETTINGS,
    create_own_feature_field,
    list_pairs,
)
from foxhunt_tui.tui.messages import OpenJobForm

SYMBOL_SETTINGS = ("symbol", "symbols", "market_neutral")
COMMON_SETTINGS = (
    "instrument",
    "epochs",
    "seeds",
    "seed",
    *SYMBOL_SETTINGS,
    "timezone",
    "extra_features",
    *OWN_FEATURE_SETTINGS,
)
# Fields that have a dedicated command-line option. Every other field is passed with --set.
CLI_OPTION_NAMES = (
    "data",
    "out",
    "trials",
    "workers",
    "instrument",
    "seed",
    "seeds",
    "symbol",
    "symbols",
)


def _create_data_field(initial_values: Mapping[str, object]) -> FormField:
    def validate_source(text: str) -> str:
        find_source(text)
        return text

    initial_text = str(initial_values.get("data", DEFAULT_SOURCE))
    hint = "A file, a directory or a glob; sample, sample-null and sample-portfolio are simulated."
    return FormField("data", initial_text, hint, validate_source)


def _create_output_field() -> FormField:
    def parse_path(text: str) -> Path | None:
        return Path(text) if text else None

    return FormField("out", "", "A new directory for the run.", parse_path, placeholder="auto")


def _create_setting_field(name: str, initial_values: Mapping[str, object]) -> FormField:
    """Return the field for setting `name`. Empty text selects the default, its placeholder."""
    if name in OWN_FEATURE_SETTINGS:
        return create_own_feature_field(name, initial_values)

    def parse_setting(text: str) -> object:
        if not text:
            return None
        assignment = f"{name}={text}"
        try:
            settings = parse_settings(parse_assignments([assignment]))
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{assignment}: ")) from None
        return getattr(settings, name)

    field_info = Settings.model_fields[name]
    hint = field_info.description or ""
    if name == "instrument":
        hint = f"{' '.join(PRESETS)}; others get high costs."
    placeholder = "auto"
    if field_info.default is not None:
        placeholder = format_setting_value(field_info.default)
    initial_text = format_setting_value(initial_values.get(name))
    return FormField(name, initial_text, hint, parse_setting, placeholder)


def _split_values(values: FormValues, *option_names: str) -> tuple[FormValues, FormValues]:
    """Return the values of `option_names`, and the remaining values, which are settings."""
    options = {name: values.get(name) for name in option_names}
    settings = {name: value for name, value in values.items() if name not in option_names}
    return options, settings


def format_command_line(
    command: str, values: Mapping[str, object], ranges: Mapping[str, object] | None = None
) -> str:
    """Return the shell command that is equivalent to submitting a form with `values`."""
    arguments = ["foxhunt-tui", command]
    for name, value in values.items():
        value_text = format_setting_value(value)
        if name in CLI_OPTION_NAMES:
            arguments += [f"--{name}", value_text]
        elif name in OWN_FEATURE_SETTINGS and (pairs := list_pairs(value)):
            for pair in pairs:
                arguments += [OWN_FEATURE_SETTINGS[name].option, pair]
        else:
            arguments += ["--set", f"{name}={value_text}"]
    for name, bounds in (ranges or {}).items():
        bounds_text = format_setting_value(bounds).replace(",", ":")
        arguments += ["--range", f"{name}={bounds_text}"]
    return shlex.join(arguments)


def create_training_form(initial_values: Mapping[str, object]) -> FormScreen:
    def build_request(values: FormValues) -> RunRequest:
        options, settings = _split_values(values, "data", "out")
        return build_training_request(options["data"], settings, options["out"])

    common_fields = [_create_setting_field(name, initial_values) for name in COMMON_SETTINGS]
    other_names = [name for name in Settings.model_fields if name not in COMMON_SETTINGS]
    other_fields = [_create_setting_field(name, initial_values) for name in other_names]
    other_fields[0] = replace(other_fields[0], heading="All other settings")
    fields = [
        _create_data_field(initial_values),
        *common_fields,
        _create_output_field(),
        *other_fields,
    ]
    return FormScreen("New training", fields, build_request, partial(format_command_line, "train"))


def create_study_form(
    initial_values: Mapping[str, object], ranges: Mapping[str, object]
) -> FormScreen:
    def build_request(values: FormValues) -> RunRequest:
        options, settings = _split_values(values, "data", "trials", "workers")
        data_source = options.pop("data")
        return build_study_request(data_source, settings, ranges, **options)

    def create_count_field(name: str, hint: str, maximum: int, default: object) -> FormField:
        def parse_count(text: str) -> int | None:
            return parse_positive_int(text, maximum) if text else None

        initial_text = format_setting_value(initial_values.get(name))
        return FormField(name, initial_text, hint, parse_count, placeholder=str(default))

    fields = [
        _create_data_field(initial_values),
        _create_setting_field("instrument", initial_values),
        create_count_field(
            "trials", "The first uses the defaults.", MAX_TRIALS, DEFAULT_TRIAL_COUNT
        ),
        create_count_field("workers", "As many as cores and memory allow.", MAX_WORKERS, "auto"),
    ]
    unique_names = dict.fromkeys(
        ("epochs", *SYMBOL_SETTINGS, "timezone", *OWN_FEATURE_SETTINGS, *initial_values)
    )
    for name in unique_names:
        if name in Settings.model_fields and name != "instrument":
            fields.append(_create_setting_field(name, initial_values))
    format_preview = partial(format_command_line, "hyperopt", ranges=ranges)
    return FormScreen("New study", fields, build_request, format_preview)


def create_data_options_form(initial_values: Mapping[str, object]) -> FormScreen:
    fields = [_create_data_field(initial_values)]
    leading_names = ("symbol", "symbols", "timezone", "extra_features", *OWN_FEATURE_SETTINGS)
    for name in dict.fromkeys((*leading_names, *DATA_LOADING_SETTINGS, "instrument")):
        fields.append(_create_setting_field(name, initial_values))
    return FormScreen("Read bars", fields)


def create_job_form(message: OpenJobForm) -> FormScreen:
    if message.template_run is None:
        if message.job_kind == "study":
            return create_study_form(message.initial_values, {})
        return create_training_form(message.initial_values)

    plan = read_plan(message.template_run)
    if isinstance(plan, TrainingPlan):
        changed_settings = plan.settings.model_dump(exclude_defaults=True)
        return create_training_form({"data": plan.data, **changed_settings})
    changed_ranges = {
        name: bounds for name, bounds in plan.space.items() if bounds != DEFAULT_SPACE.get(name)
    }
    options = plan.model_dump(include={"data", "trials", "workers"})
    return create_study_form(options | plan.given, changed_ranges)
