"""Net profit by side, hour, weekday, volatility, fold and symbol."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.data.bars import DAY_NS, HOUR_NS, convert_to_local_times
from engine.evaluation.metrics import compute_round_trip_pnl, find_entry_fills
from engine.explain.replay import Replay
from engine.schemas.explanation import ProfitBucket, ProfitGrouping

SIDES = ("long", "short")
HOURS = tuple(f"{hour:02}:00" for hour in range(24))
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EPOCH_WEEKDAY = WEEKDAYS.index("Thursday")
VOLATILITY_LEVELS = ("low", "medium", "high")


def group_profit(replays: Sequence[Replay]) -> dict[ProfitGrouping, list[ProfitBucket]]:
    panel = replays[0].environment.panel
    folds = [str(replay.model.plan.fold) for replay in replays]
    volatility_edges = _find_volatility_edges(replays)

    def find_folds(replay: Replay) -> IntArray:
        return np.full(len(replay.bar_profits), folds.index(str(replay.model.plan.fold)))

    def find_volatility_levels(replay: Replay) -> IntArray:
        return _find_volatility_levels(replay, volatility_edges)

    groups: dict[ProfitGrouping, list[ProfitBucket]] = {"side": _group_by_side(replays)}
    if panel.timeline.bar_duration_ns < DAY_NS:
        groups["hour"] = _group_bars(replays, HOURS, _find_hours)
    groups["weekday"] = _group_bars(replays, WEEKDAYS, _find_weekdays)
    groups["volatility"] = _group_bars(replays, VOLATILITY_LEVELS, find_volatility_levels)
    groups["fold"] = _group_bars(replays, folds, find_folds)
    if panel.is_portfolio:
        groups["symbol"] = _group_bars(replays, panel.symbols, _find_symbols)
    return groups


def _create_bucket(label: str, totals: FloatArray) -> ProfitBucket:
    net_profit, costs, bars_in_market = totals
    return ProfitBucket(
        label=label, net_profit=net_profit, costs=costs, bars_in_market=round(bars_in_market)
    )


def _group_by_side(replays: Sequence[Replay]) -> list[ProfitBucket]:
    """A reversal's costs are divided between the sides, by the lots that it closes and opens."""
    totals = np.zeros((len(SIDES), 3))
    for replay in replays:
        backtest = replay.backtest
        fills = backtest.fills
        trip_signs = np.sign(fills["lots"][find_entry_fills(fills)])
        trip_profits = compute_round_trip_pnl(backtest)
        lot_costs = (fills["fee"] + fills["slippage"]) / np.abs(fills["traded_lots"])
        previous_lots = fills["lots"] - fills["traded_lots"]
        for index, sign in enumerate((1, -1)):
            traded_lots = (sign * fills["lots"]).clip(min=0) - (sign * previous_lots).clip(min=0)
            totals[index] += (
                trip_profits[trip_signs == sign].sum(),
                np.abs(traded_lots) @ lot_costs,
                np.count_nonzero(sign * backtest.lots > 0),
            )
    return [_create_bucket(side, row) for side, row in zip(SIDES, totals, strict=True)]


def _group_bars(
    replays: Sequence[Replay], labels: Sequence[str], find_indices: Callable[[Replay], IntArray]
) -> list[ProfitBucket]:
    """`find_indices` gives each bar's index into `labels`. A label without a bar is left out."""
    label_count = len(labels)
    totals = np.zeros((label_count, 3))
    has_bars = np.zeros(label_count, bool)
    for replay in replays:
        indices = find_indices(replay)
        fills = replay.backtest.fills
        costs = fills["fee"] + fills["slippage"]
        has_bars[indices] = True
        totals[:, 0] += np.bincount(indices, replay.bar_profits, label_count)
        totals[:, 1] += np.bincount(indices[fills["bar"]], costs, label_count)
        totals[:, 2] += np.bincount(indices, replay.backtest.lots != 0, label_count)
    label_indices = np.flatnonzero(has_bars).tolist()
    return [_create_bucket(labels[index], totals[index]) for index in label_indices]


def _compute_local_times(replay: Replay) -> IntArray:
    return convert_to_local_times(replay.bar_start_times, replay.model.settings.timezone)


def _find_hours(replay: Replay) -> IntArray:
    return _compute_local_times(replay) % DAY_NS // HOUR_NS


def _find_weekdays(replay: Replay) -> IntArray:
    """A daily bar has the weekday of its session, in whichever time zone that is."""
    environment = replay.environment
    if environment.panel.timeline.bar_duration_ns < DAY_NS:
        days = _compute_local_times(replay) // DAY_NS
    else:
        segments = environment.segments
        days = np.concatenate([each.dataset.bars.trading_days[each.bars] for each in segments])
    return (days + EPOCH_WEEKDAY) % len(WEEKDAYS)


def _find_symbols(replay: Replay) -> IntArray:
    environment = replay.environment
    symbols = [segment.listing.symbol for segment in environment.segments]
    return np.searchsorted(environment.panel.symbols, symbols)[replay.bar_listings]


def _find_volatility_edges(replays: Sequence[Replay]) -> dict[str, FloatArray]:
    """Return, for each symbol, the log volatilities that divide its decisions into thirds."""
    volatilities: dict[str, list[FloatArray]] = {}
    for replay in replays:
        for segment in replay.environment.segments:
            values = segment.dataset.compute_log_volatility(segment.acting_rows)
            volatilities.setdefault(segment.listing.symbol, []).append(values)
    return {
        symbol: np.quantile(np.concatenate(values), [1 / 3, 2 / 3])
        for symbol, values in volatilities.items()
    }


def _find_volatility_levels(replay: Replay, edges: dict[str, FloatArray]) -> IntArray:
    """A bar has the level of the last decision before it, so its own move has no part in that."""
    levels = []
    for segment in replay.environment.segments:
        volatilities = segment.dataset.compute_log_volatility(segment.acting_rows)
        decision_levels = np.searchsorted(edges[segment.listing.symbol], volatilities)
        decision_bars = segment.dataset.decisions[segment.acting_rows]
        bar_counts = np.diff(decision_bars, append=segment.bars.stop - 1)
        bar_counts[0] += 1  # the first decision's own bar
        levels.append(decision_levels.repeat(bar_counts))
    return np.concatenate(levels)
