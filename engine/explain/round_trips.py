"""The round trips of a replay, with their holding times and excursions, and their summary."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from engine.array_types import FloatArray, IntArray
from engine.data.bars import HOUR_NS
from engine.evaluation.metrics import (
    compute_entry_profits,
    compute_round_trip_pnl,
    find_entry_fills,
)
from engine.explain.replay import Replay
from engine.schemas.explanation import RoundTrip, RoundTrips


def _find_stop_bars(replay: Replay, entry_bars: IntArray) -> IntArray:
    """Return the bar of each round trip's exit, or else the bar after its listing's last."""
    lots = replay.backtest.lots
    next_entry_bars = np.append(entry_bars, len(lots))[1:]
    # A listing's first bar is flat, so no search passes the end of a listing.
    flat_bars = np.append(np.flatnonzero(lots == 0), len(lots))
    next_flat_bars = flat_bars[np.searchsorted(flat_bars, entry_bars)]
    return np.asarray(np.minimum(next_entry_bars, next_flat_bars))


def _compute_profit_ranges(replay: Replay) -> tuple[FloatArray, FloatArray]:
    """Return the lowest and the highest profit so far of each bar's listing, within that bar.

    A resting order fills at an unknown time in its bar, so only the close of that bar counts.
    """
    market = replay.environment.market
    fills = replay.backtest.fills
    is_resting = (fills["slippage"] == 0) & (fills["price"] != market.open[fills["bar"]])
    point_profits = replay.point_profits.copy()
    point_profits[fills["bar"][is_resting]] = 0
    at_low = replay.backtest.profits + point_profits * (market.low - market.close)
    at_high = replay.backtest.profits + point_profits * (market.high - market.close)
    return np.minimum(at_low, at_high), np.maximum(at_low, at_high)


def _compute_excursions(
    replay: Replay, entry_bars: IntArray, stop_bars: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return each round trip's lowest and highest profit in the bars before its exit."""
    lowest, highest = _compute_profit_ranges(replay)
    bounds = np.column_stack([entry_bars, stop_bars]).ravel()
    entry_profits = compute_entry_profits(replay.backtest)
    has_bars = stop_bars > entry_bars
    # The extra element makes the last stop a valid index.
    worst = np.minimum.reduceat(np.append(lowest, 0), bounds)[::2] - entry_profits
    best = np.maximum.reduceat(np.append(highest, 0), bounds)[::2] - entry_profits
    return np.where(has_bars, worst, 0), np.where(has_bars, best, 0)


def list_round_trips(replay: Replay) -> list[RoundTrip]:
    """Return the round trips in order of entry."""
    entries = replay.backtest.fills[find_entry_fills(replay.backtest.fills)]
    entry_bars = entries["bar"]
    listings = replay.bar_listings[entry_bars]
    stop_bars = _find_stop_bars(replay, entry_bars)
    is_open = stop_bars == replay.environment.bar_bounds[listings + 1]
    exit_bars = stop_bars - is_open
    profits = compute_round_trip_pnl(replay.backtest)
    worst, best = _compute_excursions(replay, entry_bars, stop_bars)
    entry_times = replay.bar_times[entry_bars]
    exit_times = replay.bar_times[exit_bars]
    timezone = replay.model.settings.timezone
    columns: dict[str, Any] = {
        "symbol": replay.get_symbols(listings),
        "side": np.where(entries["lots"] > 0, "long", "short").tolist(),
        "entry_time": _convert_to_datetimes(entry_times, timezone),
        "exit_time": _convert_to_datetimes(exit_times, timezone),
        "holding_bars": (exit_bars - entry_bars).tolist(),
        "holding_hours": ((exit_times - entry_times) / HOUR_NS).tolist(),
        "profit": profits.tolist(),
        "best_excursion": np.maximum(best, profits).clip(min=0).tolist(),
        "worst_excursion": np.minimum(worst, profits).clip(max=0).tolist(),
        "is_open": is_open.tolist(),
    }
    trips = []
    for index in np.argsort(entry_times, kind="stable").tolist():
        fields = {name: values[index] for name, values in columns.items()}
        trips.append(RoundTrip(fold=replay.model.plan.fold, **fields))
    return trips


def _convert_to_datetimes(times: IntArray, timezone: str) -> Any:
    return pd.to_datetime(times, unit="ns", utc=True).tz_convert(timezone).to_pydatetime()


def _compute_mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def summarise_round_trips(trips: list[RoundTrip]) -> RoundTrips:
    profits = [trip.profit for trip in trips]
    wins = [profit for profit in profits if profit > 0]
    losses = [profit for profit in profits if profit < 0]
    holding_hours = [trip.holding_hours for trip in trips]
    return RoundTrips(
        count=len(trips),
        open_count=sum(trip.is_open for trip in trips),
        net_profit=sum(profits),
        win_rate=len(wins) / len(trips) if trips else None,
        profit_factor=sum(wins) / -sum(losses) if losses else None,
        average_profit=_compute_mean(profits),
        average_win=_compute_mean(wins),
        average_loss=_compute_mean(losses),
        largest_win=max(wins, default=None),
        largest_loss=min(losses, default=None),
        average_holding_bars=_compute_mean([trip.holding_bars for trip in trips]),
        average_holding_hours=_compute_mean(holding_hours),
        median_holding_hours=float(np.median(holding_hours)) if trips else None,
        average_best_excursion=_compute_mean([trip.best_excursion for trip in trips]),
        average_worst_excursion=_compute_mean([trip.worst_excursion for trip in trips]),
        trips=trips,
    )
