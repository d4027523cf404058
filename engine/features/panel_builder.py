"""Build a panel from bars, and for a new run its walk-forward folds too."""

from dataclasses import replace

import numpy as np

from engine.array_types import FloatArray
from engine.data.bars import SymbolBars
from engine.data.joins.joined_series import Joins
from engine.data.outliers import find_large_jumps, neutralise_jumps
from engine.errors import InputError, name_symbol_in_errors
from engine.expressions.tree import get_warm_up, iter_calls
from engine.features.dataset import build_dataset
from engine.features.decision_schedule import get_default_decision_interval
from engine.features.feature_table import MARKET_FEATURES, get_own_feature_names
from engine.features.fold_schedule import fit_schedule
from engine.features.indicators.evaluation import IndicatorSet
from engine.features.indicators.value_checks import require_training_values
from engine.features.listings import Listing, split_into_listings
from engine.features.lookahead.symbol_leads import check_symbol_leads
from engine.features.lookahead_check import check_lookahead_bias
from engine.features.market_features import select_lookback_horizons
from engine.features.panel import Panel, assemble_panel
from engine.features.timeline import Timeline, build_instrument_timeline, build_portfolio_timeline
from engine.features.walk_forward_split import (
    Fold,
    Window,
    exclude_tuning_period,
    split_into_folds,
)
from engine.settings import Settings

# A portfolio has evidence for longer horizons. The factor is fixed, because a symbol that lists
# later must not change the features.
PORTFOLIO_EVIDENCE_FACTOR = 4


def find_listings(symbol_bars: SymbolBars, settings: Settings) -> tuple[Timeline, list[Listing]]:
    if not settings.is_portfolio:
        ((symbol, bars),) = symbol_bars.items()
        return build_instrument_timeline(bars), [Listing(symbol, bars, np.arange(len(bars)))]
    timeline, bar_steps = build_portfolio_timeline(symbol_bars, settings)
    listings = []
    for symbol, bars in symbol_bars.items():
        listings.extend(split_into_listings(symbol, bars, bar_steps[symbol], timeline))
    return timeline, listings


def _get_decision_interval(timeline: Timeline, settings: Settings) -> int:
    return settings.decision_interval or get_default_decision_interval(timeline.bar_duration_ns)


def _compute_own_features(
    indicators: IndicatorSet | None, listings: list[Listing]
) -> list[dict[str, FloatArray]]:
    """Return each listing's own features on every bar, by feature name."""
    if indicators is None:
        return [{} for _ in listings]
    settings = indicators.settings
    names = get_own_feature_names(settings)
    tables = []
    for listing, values in zip(listings, indicators.compute_values(listings), strict=True):
        columns = [listing.bars.extras[name] for name in settings.extra_features]
        tables.append(dict(zip(names, [*columns, *values.values()], strict=True)))
    return tables


def build_panel(
    timeline: Timeline,
    listings: list[Listing],
    settings: Settings,
    horizons: list[int],
    built_in_names: tuple[str, ...] = MARKET_FEATURES,
    joins: Joins | None = None,
) -> Panel:
    interval = _get_decision_interval(timeline, settings)
    dtype = np.float32 if settings.is_portfolio else np.float64  # a portfolio's fill the memory
    symbols = sorted(settings.symbols) if settings.is_portfolio else [listings[0].symbol]
    indicators = IndicatorSet(settings, joins or {})
    warm_up_bar_count = max(horizons[-1], indicators.warm_up_bar_count)
    warm_listings = []
    datasets = []
    # A rank includes the listings that are too short, because that is known only later.
    for listing, table in zip(listings, _compute_own_features(indicators, listings), strict=True):
        if len(listing.bars) > warm_up_bar_count:
            dataset = build_dataset(
                listing.bars, interval, horizons, built_in_names, dtype, table, warm_up_bar_count
            )
            warm_listings.append(listing)
            datasets.append(dataset)
    return assemble_panel(
        timeline, settings.is_portfolio, symbols, horizons, warm_listings, datasets, indicators
    )


def check_symbols_for_lookahead(symbol_bars: SymbolBars, settings: Settings) -> None:
    for symbol, bars in symbol_bars.items():
        with name_symbol_in_errors(symbol, settings.is_portfolio):
            check_lookahead_bias(bars, settings.trusted_features)


def _check_ranks_have_symbols(settings: Settings) -> None:
    for call in iter_calls(settings.expressions.values()):
        if call.name == "rank" and not settings.is_portfolio:
            raise call.location.build_error(
                "rank compares symbols, so it needs --symbols. For the rank among the last n bars, "
                "write percent_rank(x, n)."
            )


def _split_after_warm_up(panel: Panel, settings: Settings, interval: int) -> list[Fold]:
    """Return folds that fit the bars left by an indicator's warm-up, if it is the longest."""
    timeline = panel.timeline
    extra_bar_count = panel.warm_up_bar_count - panel.horizons[-1]
    if not extra_bar_count:
        schedule = fit_schedule(timeline, interval, settings)
        return split_into_folds(timeline, panel.round_steps, schedule, interval)
    name = max(settings.expressions, key=lambda name: get_warm_up(settings.expressions[name]))
    cause = f"Indicator {name} uses the first {panel.warm_up_bar_count:,} bars as warm-up"
    if panel.warm_up_bar_count >= timeline.bar_count or not len(panel.round_steps):
        raise InputError(f"{cause}, and the data has {timeline.bar_count:,}. Shorten its windows.")
    warm_timeline = timeline.drop_first_bars(extra_bar_count)
    schedule = fit_schedule(warm_timeline, interval, settings)
    try:
        return split_into_folds(timeline, panel.round_steps, schedule, interval)
    except InputError as error:
        raise InputError(f"{cause}. {error}") from None


def build_panel_and_folds(
    symbol_bars: SymbolBars, settings: Settings, joins: Joins | None = None
) -> tuple[Panel, list[Fold]]:
    """Build the panel and its walk-forward folds, or raise InputError if the bars are unusable."""
    _check_ranks_have_symbols(settings)
    timeline, listings = find_listings(symbol_bars, settings)
    interval = _get_decision_interval(timeline, settings)
    schedule = fit_schedule(timeline, interval, settings)
    training_bar_count = timeline.bar_count * schedule.train_ns / np.ptp(timeline.times)
    if settings.is_portfolio:
        training_bar_count *= PORTFOLIO_EVIDENCE_FACTOR
    horizons = select_lookback_horizons(int(training_bar_count))
    panel = build_panel(timeline, listings, settings, horizons, joins=joins)
    folds = _split_after_warm_up(panel, settings, interval)
    require_training_values(panel, [fold.train for fold in folds])
    check_symbols_for_lookahead(symbol_bars, settings)
    check_symbol_leads(panel)
    if settings.tuned_until:
        folds = exclude_tuning_period(folds, panel.round_times, settings.tuned_until)
    return panel, folds


def neutralise_large_jumps(panel: Panel, window: Window) -> Panel | None:
    """Return `panel` with no gain or loss at a large jump, or None if `window` has no such jump."""
    steps = panel.get_step_range(window)
    jumps_by_listing = {}
    has_jump_in_window = False
    for index, listing in enumerate(panel.listings):
        jump_bars = np.array(find_large_jumps(listing.bars), np.int64)
        jump_bars = jump_bars[listing.bar_steps[jump_bars] < steps.stop]
        if len(jump_bars):
            jumps_by_listing[index] = jump_bars.tolist()
            has_jump_in_window |= listing.bar_steps[jump_bars.max()] > steps.start
    if not has_jump_in_window:
        return None
    listings = list(panel.listings)
    for index, jump_indices in jumps_by_listing.items():
        bars = neutralise_jumps(listings[index].bars, jump_indices)
        listings[index] = replace(listings[index], bars=bars)
    own_features = _compute_own_features(panel.indicators, listings)
    datasets = list(panel.datasets)
    for index in jumps_by_listing:
        dataset = datasets[index]
        datasets[index] = build_dataset(
            listings[index].bars,
            dataset.interval,
            panel.horizons,
            dataset.built_in_names,
            dataset.features.dtype.type,
            own_features[index],
            panel.warm_up_bar_count,
        )
    return panel.replace_datasets(datasets, panel.timeline)
