"""Why a run shows no edge, and what its training and validation bars suggest trying next."""

from datetime import datetime
from typing import Literal

from engine.schemas.base import FrozenModel

Cause = Literal[
    "not_tested",
    "too_short",
    "no_signal",
    "costs",
    "market_beta",
    "not_significant",
    "data_artifact",
]
INCONCLUSIVE_CAUSES = ("not_tested", "too_short")  # they say nothing about the market


class NextStep(FrozenModel):
    reason: str  # with a figure from this run
    command: str  # for a POSIX shell


class IntervalCosts(FrozenModel):
    """What trading at one decision interval costs and could earn. A cost is for one side."""

    decision_interval: int  # in bars
    duration: str  # such as "4-hour"
    typical_move_bps: float  # the mean absolute return from one decision to the next
    cost_bps: float
    # Of holding an exposure in proportion to the forecast. All are None without a forecast.
    forecast_move_bps: float | None  # the return that one deviation of the forecast predicts
    break_even_cost_bps: float | None
    net_gain: float | None  # per bar after costs, as a fraction of the gain at the run's interval


class TrainingScan(FrozenModel):
    """Figures from one fold's training and validation bars."""

    fold: int
    end: datetime  # of those bars
    overlaps_tests: bool  # whether they include an earlier fold's test
    years: float
    signal: str | None  # the feature behind the strongest effect
    signal_end: datetime | None  # if every effect has ended
    market_return: float  # yearly
    market_t_statistic: float
    intervals: list[IntervalCosts]  # the run's own comes first
