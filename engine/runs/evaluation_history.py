"""Record an evaluation in the user's state, and collect the other ones on the same test days."""

from collections import defaultdict
from zlib import crc32

import numpy as np

from engine.array_types import FloatArray
from engine.evaluation.multiple_testing import PriorEvaluations
from engine.features.panel import Panel
from engine.runs.day_matching import MIN_OVERLAP_DAYS, NO_MATCH, DayMatcher, Reference
from engine.schemas.manifest import Manifest
from engine.schemas.results import (
    DailyReturns,
    FoldResult,
    join_daily_returns,
    select_tested_folds,
)
from engine.settings import DATA_LOADING_SETTINGS, Settings
from engine.storage.test_set_usage import (
    EvaluationRecord,
    append_record,
    build_record,
    read_records,
)

# A portfolio's days are identified by the closes of a few symbols, chosen by a hash of their names.
# Two portfolios that share most of their symbols then share one of these too.
MAX_REFERENCE_COUNT = 8


def record_evaluation(
    manifest: Manifest, folds: list[FoldResult], settings: Settings, panel: Panel
) -> PriorEvaluations:
    """Record the test returns of `folds` on `panel`, and return the other evaluations on them.

    An eval whose `settings` differ from the manifest's counts as a separate evaluation.
    """
    daily_returns = join_daily_returns(select_tested_folds(folds))
    if daily_returns is None:
        return PriorEvaluations()

    changed_settings = [
        (name, value)
        for name, value in settings
        if name not in DATA_LOADING_SETTINGS and value != getattr(manifest.settings, name)
    ]
    # The format of this key is stored in the user's state.
    evaluation_key = f"{manifest.created.isoformat()} {manifest.trial} {changed_settings}"
    return record_daily_returns(
        evaluation_key, daily_returns, _select_references(panel, daily_returns)
    )


def _select_references(panel: Panel, daily_returns: DailyReturns) -> list[Reference]:
    if not panel.is_portfolio:
        return [Reference(panel.listings[0].bars, dict(enumerate(daily_returns.closes)))]
    references = []
    for listing in sorted(panel.listings, key=lambda listing: crc32(listing.symbol.encode())):
        bars = listing.bars
        day_indices = np.flatnonzero(np.isin(daily_returns.days, bars.trading_days))
        days = np.array(daily_returns.days)[day_indices]
        closes = bars.close[np.searchsorted(bars.trading_days, days, "right") - 1]
        if len(days):
            references.append(Reference(bars, dict(zip(day_indices.tolist(), closes, strict=True))))
        if len(references) == MAX_REFERENCE_COUNT:
            break
    return references


def record_daily_returns(
    evaluation_key: str, daily_returns: DailyReturns, references: list[Reference]
) -> PriorEvaluations:
    """Store `daily_returns` once, and return the overlapping evaluations with any other key."""
    returns = np.array(daily_returns.get_series("test_without_jumps"))
    new_records = []
    for _, closes in references:
        days = [daily_returns.days[index] for index in closes]
        own_returns = returns[list(closes)]
        new_records.append(build_record(evaluation_key, days, list(closes.values()), own_returns))
    records_by_key: dict[str, list[EvaluationRecord]] = defaultdict(list)
    for record in read_records():
        records_by_key[record.key].append(record)
    own_records = records_by_key.pop(evaluation_key, [])
    for new_record in new_records:
        if not any(map(new_record.has_same_values, own_records)):
            append_record(new_record)
    if not records_by_key:
        return PriorEvaluations()
    matcher = DayMatcher(daily_returns.days, references)
    return _collect_prior_evaluations(new_records, list(records_by_key.values()), matcher)


def _collect_prior_evaluations(
    new_records: list[EvaluationRecord],
    evaluations: list[list[EvaluationRecord]],
    matcher: DayMatcher,
) -> PriorEvaluations:
    """Select those of `evaluations` that overlap `new_records`. Each is the records of one key."""
    day_count = len(matcher.days)
    min_overlap = min(MIN_OVERLAP_DAYS, day_count)
    overlapping_count = 0
    count_without_returns = 0
    distinct_returns: dict[bytes, FloatArray] = {}
    for records in evaluations:
        shared_day_count, returns = _align_records(records, matcher, day_count)
        if shared_day_count < min_overlap:
            continue
        overlapping_count += 1
        if any(new.has_same_values(old) for new in new_records for old in records):
            continue
        known_returns = returns[~np.isnan(returns)]
        if len(known_returns) < min_overlap:
            count_without_returns += 1
        elif known_returns.any():
            distinct_returns[returns.tobytes()] = returns
    return PriorEvaluations(
        overlapping_count, tuple(distinct_returns.values()), count_without_returns
    )


def _align_records(
    records: list[EvaluationRecord], matcher: DayMatcher, day_count: int
) -> tuple[int, FloatArray]:
    """Return the number of current days in `records`, and their returns with NaN where unknown."""
    is_shared = np.zeros(day_count, np.bool_)
    returns = np.full(day_count, np.nan)
    for record in records:
        matches = matcher.match_days(record.day_hashes)
        is_matched = matches != NO_MATCH
        day_indices = matches[is_matched]
        is_shared[day_indices] = True
        # Each record has its own unit, so the returns of two records cannot be mixed.
        known_day_count = np.count_nonzero(~np.isnan(returns))
        if record.returns is not None and len(day_indices) >= known_day_count:
            returns.fill(np.nan)
            returns[day_indices] = record.returns[is_matched]
    return int(is_shared.sum()), returns
