"""Score positions by the true drift of their bars, so that the score does not depend on luck."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.markets.truth import Truth, load_truth
from engine.array_types import FloatArray


@dataclass(frozen=True)
class Score:
    """The Sharpe ratios are annual, and all but `ceiling` are after costs."""

    share: float  # expected_sharpe over ceiling, or 0 in a market without drift
    expected_sharpe: float
    realised_sharpe: float
    ceiling: float  # of the best positions for one who knows the drift and pays no costs
    trades_per_quarter: float  # per symbol
    long_bias: float  # from -1 (only ever short) to 1 (only ever long)
    net_over_gross: float  # the mean of |net| over gross value, in the bars with a position


def _divide_or_zero(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else 0.0


def _compute_sharpe(truth: Truth, positions: FloatArray, profit: float) -> float:
    risks = positions * truth.volatility
    variance = np.sum((risks @ truth.get_correlation()) * risks)
    return _divide_or_zero(profit, np.sqrt(variance * truth.years))


def _compute_ceiling(truth: Truth) -> float:
    """Return the Sharpe ratio of the mean-variance optimal positions in the listed symbols."""
    has_bar = truth.volatility > 0
    squared_sharpe_sum = 0.0
    for is_listed in np.unique(has_bar, axis=0):
        cells = np.ix_((has_bar == is_listed).all(axis=1), is_listed)
        sharpes = (truth.drift[cells] / truth.volatility[cells]).T  # (symbols, bars)
        correlation = truth.get_correlation()[np.ix_(is_listed, is_listed)]
        squared_sharpe_sum += np.sum(sharpes * np.linalg.solve(correlation, sharpes))
    return float(np.sqrt(squared_sharpe_sum / truth.years))


def _compute_net_over_gross(truth: Truth, positions: FloatArray) -> float:
    values = positions * truth.opens
    held_values = values[values.any(axis=1)]
    ratios = np.abs(held_values.sum(axis=1)) / np.abs(held_values).sum(axis=1)
    return _divide_or_zero(ratios.sum(), len(ratios))


def score_positions(
    truth: Truth, positions: FloatArray, initial_positions: FloatArray | float = 0.0
) -> Score:
    """Score `positions`, the units held from open to close, with the shape (bars, symbols)."""
    traded_units = np.abs(np.diff(positions, axis=0, prepend=initial_positions))
    total_cost = np.sum(traded_units * truth.costs)
    expected_profit = np.sum(positions * truth.drift) - total_cost
    realised_profit = np.sum(positions * (truth.closes - truth.opens)) - total_cost
    expected_sharpe = _compute_sharpe(truth, positions, expected_profit)
    ceiling = _compute_ceiling(truth)
    symbol_quarters = positions.shape[1] * 4 * truth.years
    risks = positions * truth.volatility
    return Score(
        share=_divide_or_zero(expected_sharpe, ceiling),
        expected_sharpe=expected_sharpe,
        realised_sharpe=_compute_sharpe(truth, positions, realised_profit),
        ceiling=ceiling,
        trades_per_quarter=int(np.count_nonzero(traded_units)) / symbol_quarters,
        long_bias=_divide_or_zero(risks.sum(), np.abs(risks).sum()),
        net_over_gross=_compute_net_over_gross(truth, positions),
    )


def _compute_held_positions(truth: Truth, symbol_index: int, fills: pd.DataFrame) -> FloatArray:
    """Return one symbol's initial position, followed by the position held in each bar.

    A fill at the start of a bar, at a price within the trading cost of the open, earns that bar's
    drift. Any other earns from the next bar. Fills in the warm-up set the initial position.
    """
    fill_times = pd.DatetimeIndex(pd.to_datetime(fills["time"], utc=True))
    fill_times_ns = fill_times.as_unit("ns").astype("int64").to_numpy()
    bar_indices = np.searchsorted(truth.times_ns, fill_times_ns, side="right") - 1
    distances = np.abs(fills["price"].to_numpy(float) - truth.opens[bar_indices, symbol_index])
    is_at_open = fill_times_ns == truth.times_ns[bar_indices]
    is_at_open &= distances <= truth.costs[bar_indices, symbol_index]
    first_held_indices = np.maximum.accumulate(np.where(is_at_open, bar_indices, bar_indices + 1))

    positions_by_fill_count = np.r_[0.0, fills["position"].to_numpy(float)]
    fill_counts = np.searchsorted(first_held_indices, np.arange(len(truth.times_ns)), side="right")
    initial_position = positions_by_fill_count[np.count_nonzero(bar_indices < 0)]
    return np.concatenate([[initial_position], positions_by_fill_count[fill_counts]])


def _split_fills_by_symbol(truth: Truth, fills: pd.DataFrame) -> list[pd.DataFrame]:
    if truth.symbols is None:
        return [fills]
    if "symbol" not in fills:
        raise ValueError(f"A panel's fills need a symbol column; found {list(fills.columns)}.")
    unknown_symbols = sorted(set(fills["symbol"]) - set(truth.symbols))
    if unknown_symbols:
        raise ValueError(f"The fills have symbols that the panel lacks: {unknown_symbols}.")
    return [fills[fills["symbol"] == symbol] for symbol in truth.symbols]


def score_fills(truth: Truth, fills: pd.DataFrame) -> Score:
    """Score `fills`, in order of time, with columns time, price, position and a panel's symbol."""
    columns = []
    for symbol_index, symbol_fills in enumerate(_split_fills_by_symbol(truth, fills)):
        columns.append(_compute_held_positions(truth, symbol_index, symbol_fills))
    positions = np.column_stack(columns)
    return score_positions(truth, positions[1:], initial_positions=positions[:1])


def score_trades_file(market_directory: Path, trades_path: Path) -> Score:
    return score_fills(load_truth(market_directory), pd.read_csv(trades_path))
