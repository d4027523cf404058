"""The Python API, which returns pandas objects. docs/python.md has examples.

Additional keyword arguments are settings. Invalid input raises `InputError`, and a failed job
raises `FoxhuntError`.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from engine.data.bars import convert_symbols_to_frame
from engine.data.loading.portfolio_loader import load_symbols
from engine.data.loading.source_reader import serialise_to_parquet
from engine.data_source import DEFAULT_SOURCE, Source, find_source
from engine.errors import FoxhuntError, InputError
from engine.explanation_frames import ExplanationFrames
from engine.jobs.job import POLL_INTERVAL_SECONDS, Job
from engine.jobs.requests import Request, build_study_request, build_training_request
from engine.schemas.events import Event, Failed, Finished
from engine.schemas.results import Result, Verdict, join_daily_returns
from engine.settings import parse_settings
from engine.storage.json_files import read_result
from engine.storage.run_directory import resolve_run_directory

if TYPE_CHECKING:
    from engine.explain.replay import Replay

__all__ = [
    "ExplanationFrames",
    "FoxhuntError",
    "InputError",
    "Run",
    "evaluate",
    "explain",
    "hyperopt",
    "load_bars",
    "open_run",
    "signal",
    "train",
]

PathArgument = str | PathLike[str]
DataArgument = PathArgument | pd.DataFrame


@dataclass(frozen=True)
class Run:
    """A result and its DataFrame views. As an `os.PathLike`, it resolves to the run directory."""

    result: Result
    # The arguments of `evaluate`, if that gave the result
    _source: Source | pd.DataFrame | None = field(default=None, compare=False)
    _overrides: Mapping[str, object] = field(default_factory=dict, compare=False)

    def __fspath__(self) -> str:
        return self.result.run

    def __repr__(self) -> str:
        return f"Run({self.result.run!r}, verdict={self.verdict!r})"

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def metrics(self) -> pd.DataFrame:
        """One row for each fold and window or baseline."""
        rows = []
        for fold in self.result.folds:
            for window_name, metrics in fold.get_metrics_by_window().items():
                row = {"fold": fold.fold, "window": window_name, **metrics.model_dump()}
                for column in ("start", "end"):
                    timestamp = pd.Timestamp(getattr(metrics, column))
                    row[column] = timestamp.tz_convert(self.result.timezone).as_unit("us")
                rows.append(row)
        if not rows:
            return pd.DataFrame()
        return pd.DataFrame(rows).set_index(["fold", "window"])

    @property
    def symbol_metrics(self) -> pd.DataFrame:
        """A portfolio's test metrics, in one row for each fold and symbol."""
        rows = []
        for fold in self.result.get_tested_folds():
            for symbol, metrics in (fold.symbols or {}).items():
                values = metrics.model_dump(exclude={"start", "end"})
                rows.append({"fold": fold.fold, "symbol": symbol, **values})
        if not rows:
            return pd.DataFrame()
        return pd.DataFrame(rows).set_index(["fold", "symbol"])

    @property
    def daily_returns(self) -> pd.DataFrame:
        """Returns over all test windows: the agent (`test`), the baselines and scaled costs."""
        daily_returns = join_daily_returns(self.result.get_tested_folds())
        if daily_returns is None:
            return pd.DataFrame()
        dates = pd.to_datetime(daily_returns.days, unit="D").rename("date")
        return pd.DataFrame(daily_returns.returns, dates)

    @property
    def trades(self) -> pd.DataFrame:
        """The out-of-sample fills, as `eval --trades` writes them."""
        from engine.evaluation.fills import collect_test_fills

        return collect_test_fills(self.result)

    @property
    def positions(self) -> pd.DataFrame:
        """The position at the close of each out-of-sample bar, and that bar's net profit."""
        from engine.explain.frames import build_position_frame

        return build_position_frame(self._replays)

    @property
    def action_values(self) -> pd.DataFrame:
        """Each exposure's value less that of flat, and the choice, at each decision's bar."""
        from engine.explain.frames import build_action_value_frame

        return build_action_value_frame(self._replays)

    @cached_property
    def _replays(self) -> "list[Replay]":
        from engine import inference

        run_directory = resolve_run_directory(self)
        _, replays = inference.replay_run(
            run_directory, lambda _event: None, self._source, self._overrides
        )
        return replays


def _resolve_source(data: DataArgument) -> Source | pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    return find_source(_convert_to_path(data))


def _convert_to_path(data: PathArgument) -> str:
    if not isinstance(data, str | PathLike):
        raise InputError(
            f"data is a {type(data).__name__}; expected a path or a DataFrame. To join the frames "
            "of several symbols, use pandas.concat(frames_by_symbol, names=['symbol'])."
        )
    return fspath(data)


def load_bars(data: DataArgument, **settings: object) -> pd.DataFrame:
    """Return the bars of `data` by timestamp, adjusted for rolls, dividends and splits.

    The bars of several symbols are indexed by timestamp and symbol.
    """
    parsed_settings = parse_settings(settings)
    results = load_symbols(_resolve_source(data), parsed_settings)
    symbol_bars = {symbol: result.bars for symbol, result in results.items()}
    return convert_symbols_to_frame(symbol_bars, parsed_settings.timezone)


def _run_job(
    build_request: Callable[[str | None], Request],
    data: DataArgument,
    on_event: Callable[[Event], None] | None,
) -> Run:
    """Start the same job as the CLI would, and block until it ends.

    `build_request` receives the path of `data`, or None if `data` is a DataFrame.
    """
    if isinstance(data, pd.DataFrame):
        job = Job.start(build_request(None), serialise_to_parquet(data))
    else:
        job = Job.start(build_request(_convert_to_path(data)))
    last_event = None
    try:
        for events in job.iter_event_batches():
            for event in events:
                last_event = event
                if on_event:
                    on_event(event)
            time.sleep(0 if events else POLL_INTERVAL_SECONDS)
    finally:
        failed_on_invalid_input = isinstance(last_event, Failed) and last_event.bad_input
        job.close(failed_on_invalid_input)
    if isinstance(last_event, Failed):
        if last_event.bad_input:
            raise InputError(last_event.message)
        raise FoxhuntError(last_event.message)
    if not isinstance(last_event, Finished):
        raise FoxhuntError(f"The job in {job.directory.path} was stopped.")
    return Run(last_event.result)


def train(
    data: DataArgument = DEFAULT_SOURCE,
    out: PathArgument | None = None,
    *,
    workers: int | None = None,
    on_event: Callable[[Event], None] | None = None,
    **settings: object,
) -> Run:
    """Train on walk-forward folds. A DataFrame in `data` is copied into the run directory."""
    output_directory = None if out is None else Path(out)

    def build_request(data_path: str | None) -> Request:
        return build_training_request(data_path, settings, output_directory, workers=workers)

    return _run_job(build_request, data, on_event)


def hyperopt(
    data: DataArgument = DEFAULT_SOURCE,
    out: PathArgument | None = None,
    *,
    trials: int | None = None,
    workers: int | None = None,
    sampler: Literal["tpe", "random"] = "tpe",
    ranges: Mapping[str, tuple[float, float]] | None = None,
    on_event: Callable[[Event], None] | None = None,
    **settings: object,
) -> Run:
    """Search the hyperparameters that `settings` does not fix, and test the best trial."""
    output_directory = None if out is None else Path(out)

    def build_request(data_path: str | None) -> Request:
        return build_study_request(
            data_path,
            settings,
            ranges or {},
            output_directory,
            trials=trials,
            workers=workers,
            sampler=sampler,
        )

    return _run_job(build_request, data, on_event)


def open_run(run: PathArgument) -> Run:
    """Return the saved result of a finished run."""
    return Run(read_result(resolve_run_directory(run)))


def evaluate(run: PathArgument, data: DataArgument | None = None, **settings: object) -> Run:
    """Evaluate `run` on its own windows, or its latest fold on the later bars in `data`."""
    from engine import inference

    source = None if data is None else _resolve_source(data)
    run_directory = resolve_run_directory(run)
    result = inference.evaluate(run_directory, lambda _event: None, source, overrides=settings)
    if isinstance(source, pd.DataFrame):
        source = source.copy()  # the caller may modify it before the replay
    return Run(result, source, settings)


def explain(run: PathArgument) -> ExplanationFrames:
    """Explain the tests of `run`. A `Run` from `evaluate` keeps that call's data and settings."""
    from engine import inference

    source = run._source if isinstance(run, Run) else None
    overrides = run._overrides if isinstance(run, Run) else None
    run_directory = resolve_run_directory(run)
    explanation = inference.explain(run_directory, lambda _event: None, source, overrides)
    return ExplanationFrames(explanation)


def signal(
    run: PathArgument,
    data: DataArgument,
    position: "float | Mapping[str, float] | pd.Series[float] | None" = None,
    equity: float | None = None,
    **settings: object,
) -> "pd.Series[Any]":
    """Return the action for the latest closed bar.

    The entry `exposures` is a DataFrame. A portfolio has `orders` instead, indexed by symbol.
    """
    from engine import inference

    run_directory = resolve_run_directory(run)
    source = _resolve_source(data)
    if isinstance(position, pd.Series):
        position = {str(symbol): units for symbol, units in position.items()}
    fields = inference.compute_signal(
        run_directory, source, position, settings, equity
    ).model_dump()
    if "orders" in fields:
        fields["orders"] = (
            pd.DataFrame(fields["orders"]).set_index("symbol").drop(columns="exposures")
        )
    else:
        fields["exposures"] = pd.DataFrame(fields["exposures"]).set_index("exposure")
    return pd.Series(fields)
