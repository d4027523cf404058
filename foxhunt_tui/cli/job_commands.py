"""Commands that start a job. Their docstrings are the --help text."""

from pathlib import Path
from typing import Annotated

import typer

from foxhunt_tui.cli.options import (
    ArtifactsOption,
    AssignmentsOption,
    ConfigOption,
    DataOption,
    FeaturesOption,
    IndicatorsOption,
    InstrumentOption,
    JoinsOption,
    OutputDirectoryOption,
    RangesOption,
    ResampleOption,
    RunArgument,
    Sampler,
    SeedOption,
    StorageOption,
    StudyNameOption,
    SymbolOption,
    SymbolsOption,
    TimezoneOption,
    TrialsOption,
    WorkersOption,
    collect_cli_settings,
)
from foxhunt_tui.cli.output_mode import JsonOption, NoUiOption, get_output_mode


def run_train_command(
    context: typer.Context,
    data: DataOption = "sample",
    instrument: InstrumentOption = None,
    out: OutputDirectoryOption = None,
    seed: SeedOption = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Agents that vote.")] = None,
    workers: WorkersOption = None,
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
    """Train an agent on walk-forward folds, and test it on later bars.

    Example: foxhunt-tui train --data es.csv --instrument ES --set epochs=20
    """
    from engine.jobs.requests import build_training_request

    setting_values, _ = collect_cli_settings(context)
    request = build_training_request(data, setting_values, out, workers=workers)
    get_output_mode(context).start_job(request)


def run_hyperopt_command(
    context: typer.Context,
    data: DataOption = "sample",
    instrument: InstrumentOption = None,
    out: OutputDirectoryOption = None,
    seed: SeedOption = None,
    config: ConfigOption = None,
    assignments: AssignmentsOption = None,
    ranges: RangesOption = None,
    trials: TrialsOption = None,
    workers: WorkersOption = None,
    sampler: Annotated[Sampler, typer.Option(help="How settings are drawn.")] = Sampler.TPE,
    storage: StorageOption = None,
    study: StudyNameOption = None,
    artifacts: ArtifactsOption = None,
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
    """Search the settings that you leave open, and test the best.

    Example: foxhunt-tui hyperopt --data es.csv --instrument ES --range gamma=0.5:0.99
    """
    from engine.jobs.requests import build_study_request
    from engine.setting_sources import parse_assignments

    setting_values, config_ranges = collect_cli_settings(context)
    search_ranges = config_ranges | parse_assignments(ranges or [])
    request = build_study_request(
        data,
        setting_values,
        search_ranges,
        out,
        trials=trials,
        workers=workers,
        sampler=sampler.value,
        storage=storage,
        name=study,
        artifacts=artifacts,
    )
    get_output_mode(context).start_job(request)


def run_eval_command(
    context: typer.Context,
    run: RunArgument,
    data: Annotated[
        str | None, typer.Option(metavar="PATH", help="Later bars to test the latest fold on.")
    ] = None,
    trades: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the out-of-sample fills as CSV.")
    ] = None,
    assignments: AssignmentsOption = None,
    join_assignments: JoinsOption = None,
    symbol: SymbolOption = None,
    timezone: TimezoneOption = None,
    resample: ResampleOption = None,
    no_ui: NoUiOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score a saved run again from its files, or on new bars.

    Example: foxhunt-tui eval runs/first --data later.csv --trades fills.csv
    """
    from engine.jobs.requests import EvalRequest

    overrides, _ = collect_cli_settings(context)
    run_path = run.expanduser().absolute()
    request = EvalRequest(run=run_path, data=data, trades=trades, overrides=overrides)
    get_output_mode(context).start_job(request)
