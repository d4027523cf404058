"""The benchmark markets by name, and the groups that a command line may name."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.markets.development import DEVELOPMENT
from benchmarks.markets.generator import write_market
from benchmarks.markets.held_out import HELD_OUT
from benchmarks.markets.layouts import DAILY, DECADE, FUTURES_MINUTES, SAMPLE_MINUTES
from benchmarks.markets.panel_generator import write_panel
from benchmarks.markets.panels import PANELS
from benchmarks.markets.signals import Market, SignalInputs, compute_trend
from engine.array_types import FloatArray
from sample_data.generator import EDGES

FAINT_STRENGTH = 0.0195
FAINT_HALF_LIFE = 40


def _build_sample_market(edge: str, strength: float) -> Market:
    return Market(
        SAMPLE_MINUTES, strength, lambda inputs: EDGES[edge](inputs.shocks, inputs.session_phase)
    )


def _compute_zero_signal(inputs: SignalInputs) -> FloatArray:
    return np.zeros_like(inputs.shocks)


def _compute_changing_trend(inputs: SignalInputs, later_gain: float) -> FloatArray:
    """Return a trend that is multiplied by `later_gain` from the middle of the history."""
    gain = np.where(inputs.history_fraction < 0.5, 1, later_gain)
    return gain * compute_trend(inputs, FAINT_HALF_LIFE)


def _compute_past_drift(inputs: SignalInputs) -> FloatArray:
    return np.where(inputs.history_fraction < 1, 1.0, 0.0)


STRONG = {
    "momentum": Market(FUTURES_MINUTES, 0.0235, partial(compute_trend, half_life=115)),
    "weak": Market(FUTURES_MINUTES, 0.011, partial(compute_trend, half_life=98)),
    "null": Market(FUTURES_MINUTES, 0, _compute_zero_signal),
    "trend": _build_sample_market("trend", 0.025),
    "slow_trend": _build_sample_market("slow_trend", 0.02),
    "reversion": _build_sample_market("reversion", 0.03),
    "cycle": _build_sample_market("cycle", 0.02),
    "two_factors": _build_sample_market("two_factors", 0.03),
    "ending": _build_sample_market("ending", 0.025),
    "rising": _build_sample_market("rising", 0.006),  # buy and hold has a Sharpe ratio of about 3
}
FAINT = {
    "faint": Market(DECADE, FAINT_STRENGTH, partial(compute_trend, half_life=FAINT_HALF_LIFE)),
    "faint_null": Market(DECADE, 0, _compute_zero_signal),
    "faint_fast": Market(DECADE, -0.023, partial(compute_trend, half_life=8)),
    "faint_ending": Market(
        DECADE, 2 * FAINT_STRENGTH, partial(_compute_changing_trend, later_gain=0)
    ),
    "faint_flipping": Market(
        DECADE, FAINT_STRENGTH, partial(_compute_changing_trend, later_gain=-1)
    ),
    # In the history, buy and hold has a Sharpe ratio of about 1.
    "faint_rising": Market(DECADE, 0.0063, _compute_past_drift),
    "daily_trend": Market(DAILY, 0.1, partial(compute_trend, half_life=20)),
}
MARKETS = STRONG | FAINT | DEVELOPMENT | HELD_OUT
GROUPS: dict[str, Mapping[str, object]] = {
    "STRONG": STRONG,
    "FAINT": FAINT,
    "DEVELOPMENT": DEVELOPMENT,
    "HELD_OUT": HELD_OUT,
    "PANELS": PANELS,
}


def expand_groups(names: Iterable[str]) -> list[str]:
    """Replace each name of a group in `names` by the names of its markets."""
    market_names: list[str] = []
    for name in names:
        market_names.extend(GROUPS.get(name, [name]))
    return market_names


def write_named_market(name: str, seed: int, directory: Path) -> None:
    if name in PANELS:
        write_panel(PANELS[name], seed, directory)
    else:
        write_market(MARKETS[name], seed, directory)
