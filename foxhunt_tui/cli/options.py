"""Shared Typer options, and the settings that they specify."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from engine.errors import InputError

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run's directory.")]
DataOption = Annotated[
    str,
    typer.Option(
        metavar="PATH",
        help="A file or directory of bars, or sample, sample-null or sample-portfolio.",
    ),
]
InstrumentOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="ES, MES, NQ, MNQ, 6E, ZN, stock, fx or crypto.")
]
SymbolOption = Annotated[
    str | None, typer.Option(metavar="S", help="The product to take from a file of several.")
]
SymbolsOption = Annotated[
    str | None, typer.Option(metavar="all|A,B", help="The symbols of a portfolio.")
]
TimezoneOption = Annotated[
    str | None, typer.Option(metavar="ZONE", help="Time zone of naive timestamps; UTC.")
]
ResampleOption = Annotated[
    str | None, typer.Option(metavar="PERIOD", help="Make coarser bars: 5min, 1h, 1d.")
]
FeaturesOption = Annotated[
    str | None, typer.Option("--features", metavar="A,B", help="Columns of yours for the state.")
]
IndicatorsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--indicator", metavar="NAME=EXPRESSION", help="A feature, such as 'r=rsi(close, 14)'."
    ),
]
JoinsOption = Annotated[
    list[str] | None,
    typer.Option("--join", metavar="NAME=PATH", help="Another series, for use in indicators."),
]
OutputDirectoryOption = Annotated[
    Path | None, typer.Option(metavar="RUN", help="A new directory for the run.")
]
SeedOption = Annotated[int | None, typer.Option(metavar="N", help="The random seed.")]
ConfigOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings in a TOML file.")]
AssignmentsOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; repeatable.")
]
TrialsOption = Annotated[int | None, typer.Option(metavar="N", help="Trials in all; 40 at first.")]
WorkersOption = Annotated[
    int | None,
    typer.Option(metavar="N", help="Processes at once; by default, what the machine allows."),
]
RangesOption = Annotated[
    list[str] | None, typer.Option("--range", metavar="KEY=LOW:HIGH", help="One searched range.")
]
StorageOption = Annotated[
    str | None, typer.Option(metavar="URL", help="A PostgreSQL database, for several machines.")
]
StudyNameOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The study to start or join in that database.")
]
ArtifactsOption = Annotated[
    Path | None, typer.Option(metavar="DIRECTORY", help="The directory that those machines share.")
]


class Sampler(StrEnum):
    TPE = "tpe"
    RANDOM = "random"


def _require_decodable(parameters: dict[str, object]) -> None:
    """Refuse an argument with bytes that are not UTF-8, which a run's JSON files cannot store."""
    for value in parameters.values():
        for argument in value if isinstance(value, list | tuple) else [value]:
            try:
                str(argument).encode()
            except UnicodeEncodeError:
                raise InputError(f"The argument {argument} is not valid UTF-8.") from None


def collect_cli_settings(context: typer.Context) -> tuple[dict[str, object], dict[str, object]]:
    """Return the settings that the user specified, and the --config file's search ranges.

    An option whose parameter has the name of a setting overrides --set, which overrides --config.
    """
    from engine.schemas.migrations import migrate_best_settings
    from engine.setting_sources import add_own_features, parse_assignments, read_config
    from engine.settings import Settings

    parameters = {name: value for name, value in context.params.items() if value is not None}
    _require_decodable(parameters)
    setting_values = {}
    if "config" in parameters:
        setting_values = migrate_best_settings(read_config(Path(parameters["config"])))
    search_ranges = setting_values.pop("ranges", {})
    if not isinstance(search_ranges, dict):
        raise InputError(
            f"Invalid ranges in the --config file: expected a table, found {search_ranges!r}. "
            "Write [ranges], then gamma = [0.8, 0.9]."
        )
    setting_values |= parse_assignments(parameters.get("assignments", []))
    for name in parameters.keys() & Settings.model_fields:
        setting_values[name] = parameters[name]
    indicator_assignments = parameters.get("indicator_assignments", [])
    join_assignments = parameters.get("join_assignments", [])
    return add_own_features(setting_values, indicator_assignments, join_assignments), search_ranges
