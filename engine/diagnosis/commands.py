"""The command lines that repeat a run with some of its settings changed."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from engine.evaluation.baselines import COST_FIELDS
from engine.schemas.manifest import Manifest, StudyPlan, TrainingPlan
from engine.settings import Settings, get_search_range, parse_settings
from engine.storage.json_files import read_document
from engine.storage.run_directory import RunDirectory

PROGRAM = "foxhunt-tui"
NAMED_OPTIONS = ("symbol", "symbols", "instrument", "timezone", "resample")
REPEATED_OPTIONS = {"indicators": "--indicator", "joins": "--join"}


class EvalArguments(NamedTuple):
    """How an eval differs from the run's own test."""

    has_new_bars: bool = False
    source: str | None = None  # of the new bars, unless they are a DataFrame
    overrides: Mapping[str, object] = MappingProxyType({})


@dataclass(frozen=True)
class CommandBuilder:
    source: str
    run_path: str
    given_values: dict[str, Any]  # the user's settings that are not defaults, as JSON values
    study_options: list[str]
    eval_arguments: EvalArguments
    has_one_test_window: bool

    def format_run_command(self, command: str, *arguments: str) -> str:
        return shlex.join([PROGRAM, command, self.run_path, *arguments])

    def format_later_test_command(self) -> str:
        """With several test windows this trains, because `eval --data` would keep only the last."""
        if not self.has_one_test_window:
            return self.format_training_command()
        source = self.eval_arguments.source or self.source
        options = _format_options(self.overridden_values, named_options=())
        return self.format_run_command("eval", "--data", source, *options)

    @property
    def overridden_values(self) -> dict[str, Any]:
        return dict(to_jsonable_python(dict(self.eval_arguments.overrides), fallback=str))

    def format_data_command(self) -> str:
        return shlex.join([PROGRAM, "data", self.source, *_format_options(self.given_values)])

    def format_training_command(self, command: str = "train", /, **changes: Any) -> str:
        """A change to None restores that setting's default."""
        new_costs = {
            name: value for name, value in self.overridden_values.items() if name in COST_FIELDS
        }
        options = _format_options(self.given_values | new_costs | changes)
        if command == "hyperopt":
            options += self.study_options
        return shlex.join([PROGRAM, command, "--data", self.source, *options])


def create_command_builder(
    run_directory: RunDirectory,
    manifest: Manifest,
    eval_arguments: EvalArguments,
    has_one_test_window: bool,
) -> CommandBuilder:
    root = run_directory.root
    settings = manifest.settings
    study_options = []
    if root.study.is_file():
        plan = read_document(root.study, StudyPlan)
        settings = parse_settings(plan.given)
        study_options = _format_study_options(plan)
    elif root.training.is_file():
        settings = read_document(root.training, TrainingPlan).settings
    defaults = Settings().model_dump(mode="json")
    values = settings.model_dump(mode="json")
    given_values = {name: value for name, value in values.items() if value != defaults[name]}
    return CommandBuilder(
        manifest.data.source,
        str(root.path),
        given_values,
        study_options,
        eval_arguments,
        has_one_test_window,
    )


def _format_study_options(plan: StudyPlan) -> list[str]:
    options = ["--trials", str(plan.trials)] if plan.trials else []
    for name, (low, high) in plan.space.items():
        if (low, high) != get_search_range(name):
            options += ["--range", f"{name}={low:g}:{high:g}"]
    return options


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(value)
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _format_options(
    values: dict[str, Any], named_options: tuple[str, ...] = NAMED_OPTIONS
) -> list[str]:
    options = []
    for name, value in values.items():
        if value is None:
            continue
        if name in REPEATED_OPTIONS and all(isinstance(text, str) for text in value.values()):
            for key, text in value.items():
                options += [REPEATED_OPTIONS[name], f"{key}={text}"]
        elif name in named_options:
            options += [f"--{name}", _format_value(value)]
        else:
            options += ["--set", f"{name}={_format_value(value)}"]
    return options
