"""Commands that run in this process, without a job. Their docstrings are the --help text."""

import json
from pathlib import Path
from typing import Annotated

import typer

from foxhunt_tui.cli.options import (
    AssignmentsOption,
    ConfigOption,
    FeaturesOption,
    IndicatorsOption,
    InstrumentOption,
    JoinsOption,
    ResampleOption,
    RunArgument,
    SymbolOption,
    SymbolsOption,
    TimezoneOption,
    collect_cli_settings,
)
from foxhunt_tui.cli.output_mode import JsonOption, NoUiOption, get_output_mode
from foxhunt_tui.cli.position_parsing import parse_position


def run_data_command(
    context: typer.Context,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file, directory or glob of bars.")],
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the clean, adjusted bars.")
    ] = None,
    instrument: InstrumentOption = None,
    config: ConfigOption = None,
    assignments: AssignmentsOption = None,
    extra_features: FeaturesOption = None,
    indicator_assignments: IndicatorsOption = None,
    join_assignments: JoinsOption = None,
    symbol: SymbolOption = None,
    symbols: SymbolsOption = None,
    timezone: TimezoneOption = None,
    resample: ResampleOption = None,
    no_ui: NoUiOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show what Foxhunt understands of your bars.

    Example: foxhunt-tui data es.csv --timezone America/Chicago --export clean.csv
    """
    from engine.data_source import find_source
    from engine.runs.data_inspection import inspect_source
    from engine.settings import parse_settings
    from foxhunt_tui.formatting.data_summary_table import render_data_summary

    setting_values, _ = collect_cli_settings(context)
    summary = inspect_source(find_source(path), parse_settings(setting_values), export)
    get_output_mode(context).print_response(summary.model_dump_json(), render_data_summary(summary))


def run_signal_command(
    context: typer.Context,
    run: RunArgument,
    data: Annotated[str, typer.Option(metavar="PATH", help="Bars up to the present.")],
    position: Annotated[
        list[str] | None,
        typer.Option(
            metavar="UNITS",
            help="Contracts, shares or coins held; by default, the replay's. "
            "For a portfolio, SYMBOL=UNITS, repeated or comma-separated; the others are flat.",
        ),
    ] = None,
    equity: Annotated[
        float | None,
        typer.Option(metavar="MONEY", help="Equity to size from; by default, the run's capital."),
    ] = None,
    assignments: AssignmentsOption = None,
    join_assignments: JoinsOption = None,
    symbol: SymbolOption = None,
    timezone: TimezoneOption = None,
    resample: ResampleOption = None,
    no_ui: NoUiOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give the action for the newest closed bar. No order is placed.

    Example: foxhunt-tui signal runs/first --data recent.csv --position -2
    """
    from engine.data_source import find_source
    from engine.storage.run_directory import resolve_run_directory

    held_units = parse_position(position or [])
    source = find_source(data)
    overrides, _ = collect_cli_settings(context)
    # Deferred until the arguments are validated, because engine.inference is slow to import.
    from engine import inference
    from foxhunt_tui.formatting.signal_table import render_signal

    run_directory = resolve_run_directory(run)
    signal = inference.compute_signal(run_directory, source, held_units, overrides, equity)
    get_output_mode(context).print_response(signal.model_dump_json(indent=2), render_signal(signal))


def run_explain_command(
    context: typer.Context,
    run: RunArgument,
    round_trips: Annotated[
        bool, typer.Option("--round-trips", help="List every round trip.")
    ] = False,
    no_ui: NoUiOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show what a finished run's agent learned, and where its profit came from.

    Example: foxhunt-tui explain runs/first
    """
    from engine.storage.run_directory import resolve_run_directory

    run_directory = resolve_run_directory(run)
    # Deferred until the arguments are validated, because engine.inference is slow to import.
    from engine import inference

    explanation = inference.explain(run_directory, lambda _: None)
    output_mode = get_output_mode(context)
    if output_mode.as_json:
        json_text = explanation.model_dump_json() if round_trips else explanation.to_summary_json()
        output_mode.print_response(json_text, "")
        return
    from foxhunt_tui.formatting.explanation_tables import render_explanation

    output_mode.print_response("", render_explanation(explanation, round_trips))


def run_report_command(
    context: typer.Context,
    run: RunArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, report.html in the run.")
    ] = None,
    no_ui: NoUiOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a finished run as one self-contained HTML page."""
    from engine.storage.run_directory import resolve_run_directory
    from foxhunt_tui.report.html_report import write_report

    report_path = write_report(resolve_run_directory(run), out)
    json_text = json.dumps({"report": str(report_path)})
    get_output_mode(context).print_response(json_text, f"Wrote {report_path}")
