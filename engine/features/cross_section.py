"""Means over the symbols of a panel, and the equal-risk weights that follow from them.

A round is a step at which any symbol makes a decision. Symbols on different calendars decide in
different rounds, and each then enters a mean with its latest value.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.features.dataset import Dataset
from engine.features.trailing_volatility import compute_trailing_volatility

# Of the mean volatility. Without a floor, a cash-like fund would take nearly all the equity.
MIN_VOLATILITY_FRACTION = 0.2


@dataclass(frozen=True)
class CrossSection:
    """Each list has an array for each listing, with a value for each of its decisions."""

    rounds: list[IntArray]
    volatilities: list[FloatArray]  # trailing, per decision; 1 for one instrument
    weights: list[FloatArray]  # fractions of equity, for equal risk
    symbol_counts: FloatArray  # by round: the listings that have warmed up and not ended
    market_features: FloatArray  # (rounds, features); one instrument has no rows


def _sum_by_round(
    rounds: Sequence[IntArray],
    stop_rounds: Sequence[int],
    values: Iterable[NDArray[Any]],
    shape: tuple[int, ...],
    looks_ahead: bool = False,
) -> tuple[FloatArray, FloatArray]:
    """Return the sum and count of the listings' latest values that are not NaN, or their next."""
    totals = np.zeros(shape)
    counts = np.zeros(shape)
    for own_rounds, stop_round, own_values in zip(rounds, stop_rounds, values, strict=True):
        if not len(own_rounds):
            continue
        if looks_ahead:
            repeat_counts = np.diff(own_rounds, prepend=own_rounds[0] - 1)
        else:
            repeat_counts = np.diff(own_rounds, append=stop_round)
        repeated_values = own_values.repeat(repeat_counts, axis=0)
        is_known = ~np.isnan(repeated_values)
        totals[own_rounds[0] : stop_round] += np.where(is_known, repeated_values, 0)
        counts[own_rounds[0] : stop_round] += is_known
    return totals, counts


def average_next_returns(
    rounds: Sequence[IntArray], returns: Sequence[FloatArray], round_count: int
) -> FloatArray:
    """Return, by round, the mean of the listings' first `returns` that begin then or later.

    A return that began earlier is partly known. The result is a training target, never an input.
    """
    stop_rounds = [int(own_rounds.max(initial=0)) + 1 for own_rounds in rounds]
    totals, counts = _sum_by_round(rounds, stop_rounds, returns, (round_count,), looks_ahead=True)
    return np.asarray(totals / counts.clip(min=1))


def compute_cross_section(
    datasets: Sequence[Dataset],
    rounds: list[IntArray],
    stop_rounds: Sequence[int],
    round_count: int,
    horizons: Sequence[int],
    is_portfolio: bool,
) -> CrossSection:
    """`stop_rounds` holds the first round after each listing has ended."""
    shape = (round_count,)
    if is_portfolio:
        own_volatilities = [compute_trailing_volatility(each, horizons) for each in datasets]
    else:
        own_volatilities = [np.ones(round_count) for _ in datasets]
    volatility_sums, symbol_counts = _sum_by_round(rounds, stop_rounds, own_volatilities, shape)
    floors = MIN_VOLATILITY_FRACTION * volatility_sums / symbol_counts
    volatilities = [
        np.maximum(values, floors[own_rounds])
        for values, own_rounds in zip(own_volatilities, rounds, strict=True)
    ]
    inverses = [1 / values for values in volatilities]
    inverse_sums, _ = _sum_by_round(rounds, stop_rounds, inverses, shape)
    weights = [
        values / inverse_sums[own_rounds]
        for values, own_rounds in zip(inverses, rounds, strict=True)
    ]

    market_features = np.zeros((0, 0))
    if is_portfolio and datasets:
        features = [dataset.features for dataset in datasets]
        sums, counts = _sum_by_round(rounds, stop_rounds, features, (*shape, features[0].shape[1]))
        with np.errstate(invalid="ignore"):  # an own column may have no value yet
            market_features = sums / counts
    return CrossSection(rounds, volatilities, weights, symbol_counts, market_features)
