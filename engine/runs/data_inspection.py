"""Summarise a data source as training would load it."""

from pathlib import Path

import numpy as np

from engine.data.bars import SECOND_NS, Bars, format_bar_duration
from engine.data.csv_export import export_bars, prepare_export_file
from engine.data.outliers import find_outlier_returns
from engine.data_source import Source
from engine.errors import InputError
from engine.evaluation.curves import sample_steps
from engine.evaluation.detectable_sharpe import compute_detectable_sharpe, count_test_days
from engine.evaluation.market_returns import compute_equal_weight_index
from engine.features.indicators.evaluation import IndicatorSet
from engine.features.indicators.join_checks import check_joins
from engine.features.listings import NO_END, Listing
from engine.features.panel import Panel
from engine.features.panel_builder import build_panel_and_folds, find_listings
from engine.features.walk_forward_split import Fold
from engine.instruments import describe_instruments, resolve_instrument
from engine.market.fold_planning import build_fold_plans
from engine.runs.data_records import build_data_record, combine_data_records
from engine.runs.feature_preview import summarise_features
from engine.runs.new_run_data import format_plan_warnings, load_new_run_data
from engine.schemas.base import TimeRange
from engine.schemas.data_summary import (
    ContractRoll,
    DataSummary,
    FoldTimeRanges,
    Jump,
    SymbolSummary,
)
from engine.schemas.manifest import FoldPlan
from engine.schemas.results import MIN_TEST_DAYS
from engine.settings import Settings

CHART_POINT_COUNT = 400
MAX_LISTED_ITEMS = 3  # applies to gaps and to jumps


def inspect_source(
    source: Source, settings: Settings, export_path: Path | None = None
) -> DataSummary:
    """Load and summarise `source`. If `export_path` is set, also write the bars to it."""
    export_file = prepare_export_file(export_path, source) if export_path else None
    data = load_new_run_data(source, settings)
    settings = data.settings
    symbol_bars = data.symbol_bars
    if export_file:
        export_bars(export_file, symbol_bars, settings.timezone)

    warnings = list(data.warnings)
    plans: list[FoldPlan] = []
    training_error = None
    detectable_sharpe = None
    try:
        panel, folds = build_panel_and_folds(symbol_bars, settings, data.joins)
        warnings.extend(check_joins(panel))
        plans = build_fold_plans(panel, folds, settings)
    except InputError as error:
        training_error = str(error)
    else:
        day_count, days_per_year = _count_planned_test_days(panel, folds)
        detectable_sharpe = compute_detectable_sharpe(day_count, days_per_year)
        if day_count < MIN_TEST_DAYS:
            warnings.append(
                f"The tests would have about {day_count} days, and an edge needs {MIN_TEST_DAYS}."
            )
        warnings.extend(format_plan_warnings(panel, plans, settings))
        settings = plans[-1].apply_estimates(settings)

    load_results = list(data.load_results.values())
    all_bars = list(symbol_bars.values())
    record = combine_data_records(
        {symbol: build_data_record(source, result) for symbol, result in data.load_results.items()}
    )
    timeline, listings = find_listings(symbol_bars, settings)
    chart_steps = sample_steps(len(timeline), CHART_POINT_COUNT)
    if settings.is_portfolio:
        chart_prices = compute_equal_weight_index([(each, 0) for each in listings], chart_steps)
    else:
        chart_prices = all_bars[0].adjusted.close[chart_steps]
    gap_count, longest_gaps = _describe_gaps(all_bars)
    jumps = _describe_jumps(listings, settings)
    instrument, costs = describe_instruments(settings)
    return DataSummary(
        data=source.label,
        simulated=source.simulated,
        files=len(source.files),
        symbol=record.symbol,
        columns=load_results[0].columns,
        timezone=timeline.timezone,
        stamps_state_zone=all(result.has_timezone for result in load_results),
        bars=record.bars,
        bar_size=format_bar_duration(timeline.bar_duration_ns),
        start=record.span.start,
        end=record.span.end,
        bars_without_trades=sum(np.count_nonzero(~bars.has_trades) for bars in all_bars),
        gaps=gap_count,
        longest_gaps=longest_gaps,
        repairs=data.repairs,
        rolls=[roll for bars in all_bars for roll in _describe_rolls(bars)],
        jumps=len(jumps),
        largest_jumps=jumps[:MAX_LISTED_ITEMS],
        instrument=instrument,
        costs=costs,
        warnings=warnings,
        folds=[FoldTimeRanges.model_validate(plan, from_attributes=True) for plan in plans],
        cannot_train=training_error,
        chart_times=(timeline.times[chart_steps] // SECOND_NS).tolist(),
        chart_prices=chart_prices.tolist(),
        exported=str(export_path) if export_path else None,
        timestamp_position=record.timestamp_position,
        session_start=all_bars[0].session_start,
        dividends=sum(np.count_nonzero(bars.dividends) for bars in all_bars),
        splits=sum(np.count_nonzero(bars.split_ratios) for bars in all_bars),
        symbols=[
            _summarise_symbol(symbol, symbol_bars[symbol], listings, jumps, settings)
            for symbol in settings.symbols
        ],
        features=summarise_features(IndicatorSet(settings, data.joins), listings),
        detectable_sharpe=detectable_sharpe,
    )


def _count_planned_test_days(panel: Panel, folds: list[Fold]) -> tuple[int, float]:
    distinct_windows = dict.fromkeys(fold.test for fold in folds)  # tuned_until repeats a window
    step_ranges = [panel.get_step_range(window) for window in distinct_windows]
    return count_test_days(panel.timeline, step_ranges)


def _summarise_symbol(
    symbol: str, bars: Bars, listings: list[Listing], jumps: list[Jump], settings: Settings
) -> SymbolSummary:
    settings = settings.for_symbol(symbol)
    return SymbolSummary(
        symbol=symbol,
        bars=len(bars),
        start=bars.timestamps[0],
        end=bars.timestamps[-1],
        timezone=bars.timezone,
        instrument=settings.instrument or "unknown",
        costs=resolve_instrument(settings).describe_costs(),
        jumps=sum(jump.symbol == symbol for jump in jumps),
        dividends=np.count_nonzero(bars.dividends),
        splits=np.count_nonzero(bars.split_ratios),
        ends=[
            listing.bars.timestamps[-1]
            for listing in listings
            if listing.symbol == symbol and listing.end_step != NO_END
        ],
    )


def _describe_gaps(all_bars: list[Bars]) -> tuple[int, list[TimeRange]]:
    """Return the number of gaps, and the longest of them, longest first."""
    gap_count = 0
    gap_by_times = {}
    for bars in all_bars:
        intervals_ns = np.diff(bars.times)
        indices = np.flatnonzero(intervals_ns > 1.5 * bars.bar_duration_ns)
        gap_count += len(indices)
        for index in indices[np.argsort(-intervals_ns[indices], kind="stable")[:MAX_LISTED_ITEMS]]:
            gap = TimeRange(start=bars.timestamps[index], end=bars.timestamps[index + 1])
            gap_by_times[-intervals_ns[index], bars.times[index]] = gap
    return gap_count, [gap_by_times[key] for key in sorted(gap_by_times)[:MAX_LISTED_ITEMS]]


def _describe_jumps(listings: list[Listing], settings: Settings) -> list[Jump]:
    """Return every jump, largest first."""
    jumps = []
    for listing in listings:
        bars = listing.bars
        closes = bars.close * bars.adjustment_factors
        for index in find_outlier_returns(bars):
            jump = Jump(
                time=bars.timestamps[index],
                change=closes[index] / closes[index - 1] - 1,
                symbol=listing.symbol if settings.is_portfolio else None,
            )
            jumps.append(jump)
    return sorted(jumps, key=lambda jump: -abs(np.log1p(jump.change)))


def _describe_rolls(bars: Bars) -> list[ContractRoll]:
    contract_rolls = []
    roll_indices = np.flatnonzero(bars.roll_prices).tolist()
    for roll, bar_index in zip(bars.rolls, roll_indices, strict=True):
        change = roll.price / bars.close[bar_index - 1] - 1
        contract_rolls.append(
            ContractRoll(time=bars.timestamps[bar_index], change=change, old=roll.old, new=roll.new)
        )
    return contract_rolls
