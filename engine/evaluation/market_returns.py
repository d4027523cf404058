"""The return of holding every listing, with dividends but without costs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.array_math import divide_or_zero
from engine.array_types import FloatArray, IntArray
from engine.features.listings import Listing
from engine.market.environment import TradingEnvironment

INDEX_BASE = 100.0


def find_latest_bars(listing: Listing, first_bar: int, steps: IntArray) -> IntArray:
    """Return the last bar to close by each of the panel's `steps`, but none before `first_bar`."""
    return np.asarray((np.searchsorted(listing.bar_steps, steps, "right") - 1).clip(min=first_bar))


def _compute_holding_returns(listing: Listing, bar_indices: IntArray) -> FloatArray:
    closes = listing.bars.close[bar_indices] * listing.bars.adjustment_factors[bar_indices]
    return divide_or_zero(np.diff(closes), closes[:-1])


def _mark_open_periods(listing: Listing, first_bar: int, steps: IntArray) -> NDArray[np.bool_]:
    """Mark each period between two of `steps` in which the listing can be held."""
    return np.asarray((steps[1:] > listing.bar_steps[first_bar]) & (steps[:-1] < listing.end_step))


def compute_market_returns(
    environment: TradingEnvironment, window_steps: IntArray, has_equal_risk: bool = False
) -> FloatArray:
    """Return the mean return after funding between `window_steps`.

    The weights are equal, or with `has_equal_risk` those by which the agent's orders are sized.
    """
    steps = environment.step_range.start + window_steps
    totals = np.zeros(len(steps) - 1)
    weight_totals = np.zeros(len(steps) - 1)
    for index, segment in enumerate(environment.segments):
        first_bar = segment.bars.start
        bar_indices = find_latest_bars(segment.listing, first_bar, steps)
        own_bars = slice(*environment.bar_bounds[index : index + 2])
        funding = environment.market.funding_fractions[own_bars].cumsum()
        returns = _compute_holding_returns(segment.listing, bar_indices)
        returns -= np.diff(funding[bar_indices - first_bar])
        weights = _mark_open_periods(segment.listing, first_bar, steps).astype(np.float64)
        if has_equal_risk:
            decisions = segment.dataset.decisions[segment.rows]
            weights *= segment.weights[np.searchsorted(decisions, bar_indices[:-1], "right") - 1]
        totals += weights * returns
        weight_totals += weights
    return divide_or_zero(totals, weight_totals)


def compute_equal_weight_index(
    holdings: Sequence[tuple[Listing, int]], steps: IntArray
) -> FloatArray:
    """Return an index that is rebalanced at `steps`. Each listing joins at the bar beside it."""
    totals = np.zeros(len(steps) - 1)
    counts = np.zeros(len(steps) - 1)
    for listing, first_bar in holdings:
        totals += _compute_holding_returns(listing, find_latest_bars(listing, first_bar, steps))
        counts += _mark_open_periods(listing, first_bar, steps)
    return np.cumprod(np.append(INDEX_BASE, 1 + divide_or_zero(totals, counts)))


def compute_market_prices(environment: TradingEnvironment, window_steps: IntArray) -> FloatArray:
    """Return one instrument's closes at `window_steps`, or a portfolio's equal-weight index."""
    if not environment.panel.is_portfolio:
        return environment.market.close[window_steps]
    holdings = [(segment.listing, segment.bars.start) for segment in environment.segments]
    return compute_equal_weight_index(holdings, environment.step_range.start + window_steps)
