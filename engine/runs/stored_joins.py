"""Record the joins of a new run, and load those of a stored run again."""

from collections.abc import Mapping

import pandas as pd

from engine.data.bars import SECOND_NS, to_unix_nanoseconds
from engine.data.joins.join_loader import load_join
from engine.data.joins.joined_series import Joins
from engine.data_source import find_source
from engine.errors import InputError
from engine.features.indicators.join_checks import find_last_decision_time
from engine.features.panel import Panel
from engine.schemas.base import TimeRange
from engine.schemas.manifest import JoinRecord, Manifest
from engine.setting_own_features import Join, merge_joins, parse_joins
from engine.text import format_names, suggest_name


def build_join_records(panel: Panel) -> dict[str, JoinRecord]:
    """Describe the rows of each join that are known by the last bar of `panel`."""
    if panel.indicators is None:
        return {}
    records = {}
    for name, all_rows in panel.indicators.joins.items():
        if not all_rows.columns:
            continue
        end_ns = find_last_decision_time(panel.listings, panel.indicators.settings)
        start_ns = int(all_rows.known_times.min(initial=end_ns))
        series = all_rows.slice_by_time(start_ns, end_ns)
        # Rows that are appended to a stale file must not enter the run's own windows.
        end_ns = int(series.known_times.max(initial=start_ns))
        start, end = pd.to_datetime([start_ns, end_ns], utc=True)
        records[name] = JoinRecord(
            fingerprint=series.compute_fingerprint(),
            rows=len(series),
            span=TimeRange(start=start, end=end),
            period_seconds=series.period_ns / SECOND_NS,
            timestamp_position=series.timestamp_position,
        )
    return records


def override_joins(stored_joins: Mapping[str, Join], overrides: object) -> dict[str, Join]:
    """Return `stored_joins` with the paths, and other keys, that eval or signal was given."""
    try:
        joins = parse_joins(merge_joins(stored_joins, overrides))
    except ValueError as error:
        raise InputError(str(error)) from None
    for name, join in joins.items():
        if name not in stored_joins:
            advice = suggest_name(name, stored_joins)
            if stored_joins and not advice:
                advice = f" It has {format_names(list(stored_joins))}."
            raise InputError(f"The run has no join {name}.{advice}")
        if join.delay != stored_joins[name].delay:
            raise InputError(f"joins.{name}.delay is fixed by training and cannot be overridden.")
    return joins


def load_current_joins(manifest: Manifest, joins: Mapping[str, Join]) -> Joins:
    """Return every row that the files of `joins` hold now."""
    series_by_name = {}
    for name, record in manifest.joins.items():
        try:
            find_source(joins[name].path)
        except InputError as error:
            raise InputError(
                f"Cannot load the join {name}. {error} If it has moved, restore it or pass "
                f"--join {name}=PATH to eval or signal."
            ) from None
        series_by_name[name] = load_join(name, joins[name], manifest.settings, record)
    return series_by_name


def load_training_joins(manifest: Manifest, joins: Mapping[str, Join]) -> Joins:
    """Return the rows that the run was trained on. Raise InputError if they have changed."""
    series_by_name = {}
    for name, all_rows in load_current_joins(manifest, joins).items():
        record = manifest.joins[name]
        span = record.span
        series = all_rows.slice_by_time(*map(to_unix_nanoseconds, (span.start, span.end)))
        if series.compute_fingerprint() != record.fingerprint:
            raise InputError(
                f"The join {name} has changed since the run was trained on it: {joins[name].path} "
                f"has {len(series):,} rows known from {span.start:%Y-%m-%d} to "
                f"{span.end:%Y-%m-%d} with fingerprint {series.compute_fingerprint()}, expected "
                f"{record.rows:,} with fingerprint {record.fingerprint}. To score the run on later "
                f"bars, pass --data to eval. Otherwise restore the file, or pass --join "
                f"{name}=PATH with a copy of the original."
            )
        series_by_name[name] = series
    return series_by_name
