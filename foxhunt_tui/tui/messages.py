"""Messages that screens post to the app."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from textual.message import Message

from engine.storage.run_directory import RunDirectory


@dataclass
class OpenRun(Message):
    directory: RunDirectory


@dataclass
class ResumeRun(Message):
    directory: RunDirectory


@dataclass
class OpenJobForm(Message):
    """A request to open the form for `job_kind`, which is "training" or "study".

    The form is prefilled from the plan of `template_run`, or without one from `initial_values`.
    """

    job_kind: str
    initial_values: Mapping[str, object] = field(default_factory=dict)
    template_run: RunDirectory | None = None
