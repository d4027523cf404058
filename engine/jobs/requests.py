"""Job requests, which are serialised to the worker process's standard input."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from engine.data_source import find_source
from engine.errors import InputError
from engine.schemas.base import FrozenModel
from engine.schemas.manifest import StudyPlan, TrainingPlan
from engine.search.database_url import split_password
from engine.search.space import MAX_TRIALS, MAX_WORKERS, build_space, find_auto_ranges
from engine.settings import parse_settings
from engine.storage.json_files import read_document, require_known_format
from engine.storage.relocation import relocate_source
from engine.storage.run_directory import RunDirectory


class RunRequest(FrozenModel):
    """A training run or a study. With `resume`, the run in `out` continues under `plan`."""

    kind: Literal["run"] = "run"
    plan: TrainingPlan | StudyPlan
    out: Path | None = None
    resume: bool = False
    password: str | None = Field(None, repr=False)


class EvalRequest(FrozenModel):
    kind: Literal["eval"] = "eval"
    run: Path
    data: str | None = None
    trades: Path | None = None
    overrides: dict[str, Any] = Field(default_factory=dict)


Request = RunRequest | EvalRequest
REQUEST_ADAPTER: TypeAdapter[Request] = TypeAdapter(
    Annotated[Request, Field(discriminator="kind")], config={"defer_build": True}
)


def _resolve_source_name(data: str | None) -> str:
    """Return the source name for `data`, rejecting an invalid path before any file is created.

    None means that the bars are passed to `Job.start`.
    """
    if data is None:
        return ""
    return find_source(data).name


def build_training_request(
    data: str | None,
    user_settings: Mapping[str, object],
    output_directory: Path | None = None,
    **plan_options: Any,
) -> RunRequest:
    """Return a training request. `plan_options` are plan fields; None keeps a field's default."""
    settings = parse_settings(user_settings)
    plan = TrainingPlan(data=_resolve_source_name(data), settings=settings)
    return _build_run_request(plan, plan_options, output_directory)


def build_study_request(
    data: str | None,
    user_settings: Mapping[str, object],
    ranges: Mapping[str, object],
    out: Path | None = None,
    **plan_options: Any,
) -> RunRequest:
    """Return a study request that writes to the directory `out`.

    `plan_options` are plan fields; None keeps a field's default.
    """
    space = build_space(user_settings, ranges)
    plan = StudyPlan(
        given=parse_settings(user_settings).model_dump(mode="json", exclude_unset=True),
        space=space,
        auto_ranges=find_auto_ranges(space, ranges),
        data=_resolve_source_name(data),
    )
    return _build_run_request(plan, plan_options, out)


def read_plan(run_directory: RunDirectory) -> TrainingPlan | StudyPlan:
    require_known_format(run_directory)
    plan: TrainingPlan | StudyPlan
    if run_directory.study.exists():
        plan = read_document(run_directory.study, StudyPlan)
    else:
        run_directory.require_file(run_directory.training)
        plan = read_document(run_directory.training, TrainingPlan)
    return plan.model_copy(update={"data": relocate_source(plan.data, run_directory)})


def build_resume_request(run_directory: RunDirectory, **plan_options: Any) -> RunRequest:
    """Return a request to resume a run. `plan_options` that are not None override its plan."""
    plan = read_plan(run_directory)
    has_study_options = plan_options.get("trials") or plan_options.get("storage")
    if isinstance(plan, TrainingPlan) and has_study_options:
        raise InputError(
            f"{run_directory.path} is a training run. --trials and --storage apply only to a study."
        )
    if isinstance(plan, StudyPlan) and plan_options.get("storage") and not plan.storage:
        raise InputError(
            f"--storage does not apply: the study in {run_directory.path} stores its trials in "
            "that directory, not in a database."
        )
    return _build_run_request(plan, plan_options, run_directory.path, resume=True)


def _build_run_request(
    plan: TrainingPlan | StudyPlan,
    plan_options: Mapping[str, Any],
    output_directory: Path | None,
    resume: bool = False,
) -> RunRequest:
    overrides = {name: value for name, value in plan_options.items() if value is not None}
    _validate_count("--trials", overrides.get("trials", 1), MAX_TRIALS)
    _validate_count("--workers", overrides.get("workers", 1), MAX_WORKERS)
    sampler = overrides.get("sampler", "tpe")
    if sampler not in ("tpe", "random"):
        raise InputError(f"sampler must be tpe or random; got {sampler!r}.")
    password = None
    if "storage" in overrides:
        overrides["storage"], password = split_password(overrides["storage"])
    if "artifacts" in overrides:
        overrides["artifacts"] = overrides["artifacts"].absolute()
    return RunRequest(
        plan=plan.model_copy(update=overrides),
        out=output_directory,
        resume=resume,
        password=password,
    )


def _validate_count(option_name: str, count: int, max_count: int) -> None:
    if not 1 <= count <= max_count:
        raise InputError(f"{option_name} must be from 1 to {max_count:,}; got {count:,}.")
