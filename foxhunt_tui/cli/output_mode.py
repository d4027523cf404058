"""Select a command's output mode: the app, plain text or JSON."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from engine.text import escape_json_control_characters

if TYPE_CHECKING:
    from rich.console import RenderableType

    from engine.jobs.job import Job
    from engine.jobs.requests import Request


@dataclass
class OutputMode:
    """The output flags, which are accepted both before and after the command name."""

    no_ui: bool = False
    as_json: bool = False

    @property
    def is_headless(self) -> bool:
        if self.no_ui or self.as_json:
            return True
        return not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())

    def print_response(self, json_text: str, renderable: "RenderableType") -> None:
        """Print `json_text` under --json, and `renderable` otherwise."""
        if self.as_json:
            typer.echo(escape_json_control_characters(json_text))
        else:
            from foxhunt_tui.cli.console import create_plain_console

            create_plain_console().print(renderable)

    def monitor_job(self, job: "Job") -> None:
        """Display `job` in this mode, then raise typer.Exit with the exit status."""
        if self.is_headless:
            from foxhunt_tui.cli.headless import run_headless

            raise typer.Exit(run_headless(job, self.as_json))
        from foxhunt_tui.cli.app_session import run_app

        raise typer.Exit(run_app(job))

    def start_job(self, request: "Request") -> None:
        """Start a job for `request` and monitor it. Raises typer.Exit, as monitor_job does."""
        from engine.jobs.job import Job

        self.monitor_job(Job.start(request))


def get_output_mode(context: typer.Context) -> OutputMode:
    return context.ensure_object(OutputMode)


def _record_output_flag(context: typer.Context, option: typer.CallbackParam, is_set: bool) -> bool:
    """Set the OutputMode field that has the name of the Typer parameter `option`."""
    if is_set:
        setattr(get_output_mode(context), str(option.name), True)
    return is_set


NoUiOption = Annotated[
    bool, typer.Option("--no-ui", callback=_record_output_flag, help="Print; open no app.")
]
JsonOption = Annotated[
    bool,
    typer.Option(
        "--json", callback=_record_output_flag, help="Print one JSON object; implies --no-ui."
    ),
]
