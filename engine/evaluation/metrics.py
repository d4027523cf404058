"""Performance metrics of a backtest. Ratios use daily returns, and drawdown uses every bar."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import FloatArray, IntArray
from engine.evaluation.backtest import Backtest
from engine.evaluation.day_counts import compute_trading_days_per_year, count_calendar_days
from engine.market.actions import EXPOSURES
from engine.market.environment import TradingEnvironment
from engine.market.simulator_types import Fills
from engine.schemas.results import QUARTER_DAYS, Metrics


def find_daily_steps(environment: TradingEnvironment) -> IntArray:
    """Return the window's first step, and then the last step of each trading day."""
    days = environment.panel.timeline.trading_days[environment.step_range][1:]
    return np.append(0, np.flatnonzero(np.diff(days, append=days[-1] + 1)) + 1)


def compute_daily_returns(backtest: Backtest) -> FloatArray:
    equity = backtest.equity[find_daily_steps(backtest.environment)].clip(min=0)
    return divide_or_zero(np.diff(equity), equity[:-1])


def compute_sharpe_ratio(returns: FloatArray, periods_per_year: float) -> float:
    std = returns.std(ddof=1) if len(returns) > 1 else 0.0
    if not std:
        return 0.0
    return float(returns.mean() / std * np.sqrt(periods_per_year))


def compute_sortino_ratio(returns: FloatArray, periods_per_year: float) -> float | None:
    """Return the annualised Sortino ratio, or None if `returns` has gains and no losses."""
    downside_deviation = np.sqrt(np.mean(returns.clip(max=0) ** 2))
    if not downside_deviation:
        return None if returns.any() else 0.0
    return float(returns.mean() / downside_deviation * np.sqrt(periods_per_year))


def compute_drawdowns(equity: FloatArray) -> FloatArray:
    return np.minimum(1 - equity / np.maximum.accumulate(equity), 1.0)


def compute_normalised_entropy(action_counts: IntArray) -> float:
    """Return the entropy of `action_counts`: 0 for a single action, 1 for a uniform distribution.

    It is never added to Q-values.
    """
    probabilities = action_counts[action_counts > 0] / action_counts.sum()
    if len(probabilities) <= 1:
        return 0.0
    return float(probabilities @ np.log(1 / probabilities) / np.log(len(action_counts)))


def find_entry_fills(fills: Fills) -> IntArray:
    """Return the index of each fill that begins a round trip: from flat, or by a reversal."""
    previous_lots = fills["lots"] - fills["traded_lots"]
    changes_side = np.sign(fills["lots"]) != np.sign(previous_lots)
    return np.flatnonzero((fills["lots"] != 0) & changes_side)


def compute_entry_profits(backtest: Backtest) -> FloatArray:
    """Return, for each round trip, the profit that its listing had made before it."""
    entry_indices = find_entry_fills(backtest.fills)
    entries = backtest.fills[entry_indices]
    configs = backtest.environment.market.configs[backtest.fill_listings[entry_indices]]
    units = entries["lots"] * configs["lot_size"] * configs["point_value"]
    # Part of a reversing fill's fee belongs to the round trip that it closes.
    opening_fees = entries["fee"] * entries["lots"] / entries["traded_lots"]
    return np.asarray(entries["cash"] + units * entries["price"] + opening_fees)


def compute_round_trip_pnl(backtest: Backtest) -> FloatArray:
    """Return the net profit of each round trip, with its dividends and financing.

    A listing's profit is constant while it is flat, so a round trip earns the change in it from
    one entry to the next. An open position is marked at the last close.
    """
    listings = backtest.fill_listings[find_entry_fills(backtest.fills)]
    entry_profits = compute_entry_profits(backtest)
    final_profits = backtest.profits[backtest.environment.bar_bounds[listings + 1] - 1]
    is_last_entry = np.diff(listings, append=-1) != 0
    return np.where(is_last_entry, final_profits, np.roll(entry_profits, -1)) - entry_profits


def _compute_time_in_market(backtest: Backtest) -> float:
    """Return the fraction of steps that end with a position in any listing."""
    is_open = (backtest.fills["lots"] != 0).astype(np.int64)
    is_first_fill = np.diff(backtest.fill_listings, prepend=-1) != 0
    changes = is_open - np.where(is_first_fill, 0, np.roll(is_open, 1))
    steps = backtest.environment.bar_steps[backtest.fills["bar"]]
    open_counts = np.bincount(steps, changes, len(backtest.equity)).cumsum()
    return float(np.mean(open_counts[1:] > 0))


def _compute_diversities(backtest: Backtest) -> FloatArray:
    """Return the normalised entropy of each listing's exposures."""
    environment = backtest.environment
    listings = environment.market.listings[environment.acting_rows]
    cells = listings * len(EXPOSURES) + backtest.exposure_indices
    counts = np.bincount(cells, minlength=len(environment.segments) * len(EXPOSURES))
    return np.array([compute_normalised_entropy(row) for row in counts.reshape(-1, len(EXPOSURES))])


def compute_metrics(backtest: Backtest) -> Metrics:
    return _compute_metrics(backtest, _compute_diversities(backtest).mean())


def compute_symbol_metrics(backtest: Backtest) -> dict[str, Metrics]:
    """Return each symbol's metrics, as if the capital had earned only that symbol's profit."""
    environment = backtest.environment
    segments = environment.segments
    diversities = _compute_diversities(backtest)
    steps = np.arange(len(backtest.equity))
    metrics_by_symbol = {}
    for symbol, group in groupby(range(len(segments)), lambda i: segments[i].listing.symbol):
        indices = list(group)
        equity = np.full(len(steps), environment.rules.capital)
        for index in indices:
            bars = slice(*environment.bar_bounds[index : index + 2])
            latest_bars = np.searchsorted(environment.bar_steps[bars], steps, "right") - 1
            equity += backtest.profits[bars][latest_bars.clip(min=0)]
        bar_bounds = environment.bar_bounds[[indices[0], indices[-1] + 1]]
        fills = backtest.fills[slice(*np.searchsorted(backtest.fills["bar"], bar_bounds))]
        part = replace(backtest, equity=equity, fills=fills, accounts=backtest.accounts[indices])
        metrics_by_symbol[symbol] = _compute_metrics(part, diversities[indices].mean())
    return metrics_by_symbol


def _compute_metrics(backtest: Backtest, diversity: float) -> Metrics:
    environment = backtest.environment
    timeline = environment.panel.timeline
    steps = environment.step_range
    capital = environment.rules.capital
    days_per_year = compute_trading_days_per_year(timeline, steps)
    returns = compute_daily_returns(backtest)
    fills = backtest.fills
    sharpe = compute_sharpe_ratio(returns, days_per_year)
    net_pnl = backtest.equity[-1] - capital
    costs = fills["fee"].sum() + fills["slippage"].sum()
    max_fill_count = np.bincount(backtest.fill_listings, minlength=1).max()
    win_rate = None
    if len(fills):
        win_rate = np.mean(compute_round_trip_pnl(backtest) > 0)
    return Metrics(
        start=timeline.get_timestamp(steps.start),
        end=timeline.get_timestamp(steps.stop - 1),
        days=len(returns),
        sharpe=sharpe,
        sharpe_error=np.sqrt((days_per_year + sharpe**2 / 2) / len(returns)),  # Lo (2002)
        sortino=compute_sortino_ratio(returns, days_per_year),
        total_return=net_pnl / capital,
        max_drawdown=compute_drawdowns(backtest.equity).max(),
        trades=len(fills),
        trades_per_quarter=max_fill_count * QUARTER_DAYS / count_calendar_days(timeline, steps),
        win_rate=win_rate,
        time_in_market=_compute_time_in_market(backtest),
        gross_pnl=net_pnl + costs,
        costs=costs,
        net_pnl=net_pnl,
        halted=backtest.halted,
        dividends=backtest.accounts["dividends"].sum(),
        financing=backtest.accounts["financing"].sum(),
        traded_value=np.abs(backtest.fill_values).sum(),
        diversity=diversity,
    )
