"""The entry point: command registration, global options and error handling."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from engine.errors import FoxhuntError, InputError
from foxhunt_tui.cli import job_commands, query_commands, run_commands
from foxhunt_tui.cli.output_mode import JsonOption, NoUiOption, OutputMode, get_output_mode
from foxhunt_tui.cli.standard_streams import guard_standard_streams

cli = typer.Typer(
    help="Train a risk-aware DQN trading agent on historical bars, and see if the result is real."
    "\n\nWith no command, the app lists your runs; without any, it trains on a simulated sample.",
    pretty_exceptions_enable=False,
    epilog="\b\nExamples:\n  foxhunt-tui data es.csv\n"
    "  foxhunt-tui train --data es.csv --instrument ES --out runs/first\n"
    "  foxhunt-tui report runs/first",
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "data": query_commands.run_data_command,
    "train": job_commands.run_train_command,
    "hyperopt": job_commands.run_hyperopt_command,
    "eval": job_commands.run_eval_command,
    "explain": query_commands.run_explain_command,
    "signal": query_commands.run_signal_command,
    "report": query_commands.run_report_command,
    "runs": run_commands.run_runs_command,
    "attach": run_commands.run_attach_command,
    "stop": run_commands.run_stop_command,
    "resume": run_commands.run_resume_command,
}
for command_name, command_function in COMMANDS.items():
    cli.command(command_name)(command_function)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"foxhunt-tui {version('foxhunt-tui')}")
        raise typer.Exit


@cli.callback(invoke_without_command=True)
def run_default_command(
    context: typer.Context,
    no_ui: NoUiOption = False,
    as_json: JsonOption = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Open the run list, or train on the sample if the mode is headless or no run exists."""
    if context.invoked_subcommand:
        return
    from engine.storage.run_index import list_runs

    if get_output_mode(context).is_headless or not list_runs():
        job_commands.run_train_command(context)  # raises typer.Exit
    from foxhunt_tui.cli.app_session import run_app

    raise typer.Exit(run_app("runs"))


def main() -> None:
    # At the default threshold, garbage collection takes 10% of the start-up time.
    gc.set_threshold(50_000)
    # The collections of the interpreter's shutdown skip frozen objects.
    atexit.register(gc.freeze)
    # The matrices are small, and idle BLAS threads spin. NumPy reads this when it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with guard_standard_streams():
        _run_command()


def _run_command() -> None:
    """Run the command in sys.argv, and raise SystemExit with its exit status."""
    output_mode = OutputMode()
    try:
        cli(obj=output_mode, prog_name="foxhunt-tui")
    except FoxhuntError as error:
        if output_mode.as_json:
            typer.echo(json.dumps({"error": str(error)}))
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
