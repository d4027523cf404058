"""The steps that change a run's settings. They follow from the scans alone, never from a test."""

import math
from typing import Any

from engine.data.bars import DAY_NS, HOUR_NS, SECOND_NS, format_bar_duration, to_unix_nanoseconds
from engine.diagnosis.commands import CommandBuilder
from engine.diagnosis.training_scan import find_better_interval
from engine.evaluation.baselines import COST_FIELDS
from engine.instruments import resolve_instrument
from engine.schemas.diagnosis import IntervalCosts, NextStep, TrainingScan
from engine.schemas.manifest import Manifest
from engine.text import format_count

MIN_KEPT_GAIN = 0.6  # of the gain before costs
MAX_COST_PER_MOVE = 0.1
COST_MARGIN = 2.0  # a signal needs a break-even cost of this many times the cost
EFFECT_T_STATISTIC = 3.6  # that the forecast needs of a signal alone
COARSER_BARS = {"1h": HOUR_NS, "1d": DAY_NS}
MIN_COARSENING = 4
MIN_COARSE_BAR_COUNT = 1500
EXAMPLE_INDICATOR = {"idea": "rsi(close, 14)"}


def list_cost_steps(
    scans: list[TrainingScan], manifest: Manifest, commands: CommandBuilder
) -> list[NextStep]:
    """Return a longer interval, or else lower costs, at which a scan's signal would pay."""
    for scan in scans:  # the first costs fewer test windows
        if interval := find_better_interval(scan):
            own_interval = scan.intervals[0]
            reason = (
                f"Decide less often. In training and validation, {scan.signal} breaks even at "
                f"{own_interval.break_even_cost_bps:.2g} bp a side with {own_interval.duration} "
                f"decisions, and at {interval.break_even_cost_bps:.2g} bp with {interval.duration} "
                f"ones. Trading costs {interval.cost_bps:.3g}."
            )
            changes = {"decision_interval": interval.decision_interval}
            return [_build_tuned_step(reason, changes, scan, manifest, commands)]

    scan = scans[-1]
    own_interval = scan.intervals[0]
    if not 0 < (own_interval.break_even_cost_bps or 0) <= COST_MARGIN * own_interval.cost_bps:
        return []
    interval = max(filter(_keeps_signal, scan.intervals), key=_get_break_even_cost)
    break_even_bps = _get_break_even_cost(interval)
    factor = min(break_even_bps / interval.cost_bps, 1) / COST_MARGIN
    reason = (
        f"Only if you can trade for {factor * interval.cost_bps:.2g} bp a side in place of "
        f"{interval.cost_bps:.3g}: in training and validation, {scan.signal} breaks even at "
        f"{break_even_bps:.2g} with {interval.duration} decisions."
    )
    changes = {"decision_interval": interval.decision_interval, **_scale_costs(manifest, factor)}
    return [_build_tuned_step(reason, changes, scan, manifest, commands)]


def _get_break_even_cost(interval: IntervalCosts) -> float:
    return interval.break_even_cost_bps or 0.0


def _keeps_signal(interval: IntervalCosts) -> bool:
    """Return whether `interval` keeps MIN_KEPT_GAIN of the gain before costs."""
    break_even_bps = _get_break_even_cost(interval)
    if break_even_bps <= 0 or interval.net_gain is None:
        return False
    net_fraction = 1 - interval.cost_bps / break_even_bps
    return abs(interval.net_gain) >= MIN_KEPT_GAIN * abs(net_fraction)


def _scale_costs(manifest: Manifest, factor: float) -> dict[str, Any]:
    settings = manifest.settings

    def scale_symbol_costs(symbol: str) -> dict[str, float]:
        instrument = resolve_instrument(settings.for_symbol(symbol))
        costs = {name: getattr(instrument, name) for name in COST_FIELDS}
        return {name: float(f"{factor * cost:.2g}") for name, cost in costs.items() if cost}

    tables = {symbol: scale_symbol_costs(symbol) for symbol in settings.symbols or ("",)}
    first_table, *other_tables = tables.values()
    if all(table == first_table for table in other_tables):
        return first_table
    return {"symbol_settings": tables}


def _build_tuned_step(
    reason: str,
    changes: dict[str, Any],
    scan: TrainingScan,
    manifest: Manifest,
    commands: CommandBuilder,
) -> NextStep:
    """Keep the bars of `scan` out of the new run's tests, whose windows may move."""
    given_tables = commands.given_values.get("symbol_settings", {})
    if "symbol_settings" in changes or given_tables:
        new_tables = changes.get("symbol_settings", {})
        changes["symbol_settings"] = {
            symbol: {
                name: value
                for name, value in given_tables.get(symbol, {}).items()
                if name not in changes
            }
            | new_tables.get(symbol, {})
            for symbol in given_tables | new_tables
        }
    times = filter(None, (scan.end, manifest.settings.tuned_until))
    changes["tuned_until"] = max(times, key=to_unix_nanoseconds).isoformat()
    if scan.overlaps_tests:
        reason += " That includes earlier test windows, so only later bars test it."
    return NextStep(reason=reason, command=commands.format_training_command(**changes))


def list_signal_steps(
    scan: TrainingScan, manifest: Manifest, commands: CommandBuilder
) -> list[NextStep]:
    """Return other things for the agent to see, where it has found no lasting signal."""
    settings = manifest.settings
    steps = [*_suggest_coarser_bars(scan, manifest, commands)]
    min_sharpe = EFFECT_T_STATISTIC / math.sqrt(scan.years)
    if settings.symbol and not settings.is_portfolio:
        reason = (
            f"If the data has other symbols, pool them: {scan.years:.1f} years of one reveal only "
            f"a signal with a Sharpe above {min_sharpe:.1f}."
        )
        command = commands.format_training_command(symbol=None, symbols="all")
        steps.append(NextStep(reason=reason, command=command))

    indicators = commands.given_values.get("indicators", {})
    if indicators or settings.extra_features:
        own_count = len(indicators) + len(settings.extra_features)
        reason = f"See whether the agent used your {format_count(own_count, 'own feature')}."
        steps.append(NextStep(reason=reason, command=commands.format_run_command("explain")))
    if not indicators.keys() & EXAMPLE_INDICATOR:
        reason = (
            f"Bring an idea of your own, in place of this example. The {scan.years:.1f} years of "
            f"training and validation would reveal a signal with a Sharpe above {min_sharpe:.1f}."
        )
        command = commands.format_training_command(indicators=indicators | EXAMPLE_INDICATOR)
        steps.append(NextStep(reason=reason, command=command))
    return steps


def _suggest_coarser_bars(
    scan: TrainingScan, manifest: Manifest, commands: CommandBuilder
) -> list[NextStep]:
    bar_duration_ns = round(manifest.data.bar_seconds * SECOND_NS)
    bar_count = manifest.data.bars / (len(manifest.settings.symbols) or 1)
    own_interval = scan.intervals[0]
    for period, duration_ns in COARSER_BARS.items():
        factor = duration_ns / bar_duration_ns
        is_multiple = duration_ns % bar_duration_ns == 0
        if not is_multiple or factor < MIN_COARSENING or bar_count / factor < MIN_COARSE_BAR_COUNT:
            continue
        cost_share = own_interval.cost_bps / (own_interval.typical_move_bps or math.inf)
        reason = (
            f"Look for a slower signal in {format_bar_duration(duration_ns)} bars. The features "
            f"span only {manifest.horizons[-1]:,} {format_bar_duration(bar_duration_ns)} bars"
        )
        if cost_share > MAX_COST_PER_MOVE:
            reason += (
                f", and a trade costs {cost_share:.0%} of a typical {own_interval.duration} move"
            )
        command = commands.format_training_command(resample=period, decision_interval=None)
        return [NextStep(reason=f"{reason}.", command=command)]
    return []
