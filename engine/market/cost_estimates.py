"""The tick, lot and spread of a listing, estimated from bars before those that it is tested on."""

import math

import numpy as np

from engine.data.bars import Bars, to_unix_nanoseconds
from engine.features.panel import Panel, Segment
from engine.instruments import UNKNOWN_INSTRUMENT, resolve_instrument
from engine.market.accounting import BASIS_POINT
from engine.market.microstructure import estimate_spread, estimate_tick_size
from engine.schemas.manifest import FoldPlan
from engine.settings import Settings

ESTIMATED_SETTINGS = ("tick_size", "lot_size", "spread_ticks")
MIN_SPREAD_EXCESS = 1.5  # the estimate over the preset's cost of crossing the spread twice
CONTINUOUS_PRICE_DIGITS = 8  # below the leading digit, for prices that lie on no grid


def estimate_settings(training_bars: Bars, settings: Settings) -> dict[str, float]:
    """Return ESTIMATED_SETTINGS. A value in `settings` is never changed."""
    instrument = resolve_instrument(settings)
    price = float(np.median(training_bars.close))
    price_exponent = math.floor(math.log10(price))
    tick_size = instrument.tick_size
    lot_size = instrument.lot_size
    spread_ticks = instrument.spread_ticks

    # These presets serve any price level, so their tick and lot follow the prices.
    if settings.tick_size is None and tick_size == UNKNOWN_INSTRUMENT.tick_size:
        continuous_tick_size = float(f"1e{price_exponent - CONTINUOUS_PRICE_DIGITS}")
        tick_size = estimate_tick_size(training_bars.close) or continuous_tick_size
    if settings.lot_size is None and lot_size == UNKNOWN_INSTRUMENT.lot_size:
        lot_size = float(f"{lot_size * 10.0 ** max(0, -1 - price_exponent):g}")

    if settings.spread_ticks is None:
        slippage = 2 * instrument.slippage_bps * BASIS_POINT * price
        spread = estimate_spread(training_bars) or 0.0
        if spread > MIN_SPREAD_EXCESS * (spread_ticks * tick_size + slippage):
            spread_ticks = float(f"{spread / tick_size:.3g}")
    return {"tick_size": tick_size, "lot_size": lot_size, "spread_ticks": spread_ticks}


def get_listing_settings(
    panel: Panel, segment: Segment, plan: FoldPlan, settings: Settings
) -> Settings:
    """Return the settings with which `plan` trades the listing of `segment`.

    The plan has estimates for the listings that were open when its training window ended. Any
    other listing has those of its own warm-up.
    """
    if not panel.is_portfolio:
        return plan.apply_estimates(settings)
    listing = segment.listing
    settings = settings.for_symbol(listing.symbol)
    times = panel.timeline.times
    last_training_step = np.searchsorted(times, to_unix_nanoseconds(plan.train.end), "right") - 1
    is_later_asset = listing.is_reuse and listing.bar_steps[0] > last_training_step
    estimates = plan.symbol_estimates.get(listing.symbol)
    if estimates is None or is_later_asset or listing.end_step <= last_training_step:
        estimates = estimate_settings(listing.bars[: segment.dataset.decisions[0] + 1], settings)
    return settings.model_copy(update=estimates)


def format_spread_warnings(fold_estimates: list[dict[str, float]], settings: Settings) -> list[str]:
    """Return a warning if any fold charges an estimated spread in place of the preset's."""
    preset_ticks = resolve_instrument(settings).spread_ticks
    spreads = [
        estimates["spread_ticks"] * estimates["tick_size"]
        for estimates in fold_estimates
        if estimates["spread_ticks"] != preset_ticks
    ]
    if not spreads:
        return []
    amounts = " to ".join(dict.fromkeys(f"{spread:.3g}" for spread in (min(spreads), max(spreads))))
    return [
        f"The training bars show a bid-ask spread of {amounts}, well above the preset's, so that "
        f"is charged in {len(spreads)} of {len(fold_estimates)} folds. Set spread_ticks if you "
        "know better."
    ]
