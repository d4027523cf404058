"""A fold's training environment, with what rollouts need beside the simulator's inputs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.features.cross_section import average_next_returns
from engine.market.account import Accounts, create_accounts
from engine.market.environment import TradingEnvironment
from engine.market.simulator_types import NO_FILLS, Fills, MarketArrays
from engine.schemas.manifest import FoldPlan

MAX_COMMON_MOVE = 12.0  # in volatilities; one symbol's larger jump must not move the mean


class TrainingArrays(NamedTuple):
    """A rollout trades one listing, in an account with that listing's weight of the capital."""

    market: MarketArrays
    drifts: FloatArray  # by row, like the next two: the window's mean return
    hedge_returns: FloatArray  # the mean return of all symbols, less its drift, or 0
    is_last_row: NDArray[np.bool_]  # of its listing, so that no transition starts there
    start_rows: IntArray  # all the others
    capital: float
    empty_account: Accounts
    no_fills: Fills


def build_training_arrays(environment: TradingEnvironment, plan: FoldPlan) -> TrainingArrays:
    market = environment.market
    is_last_row = np.zeros(len(market.decisions), bool)
    is_last_row[environment.row_bounds[1:] - 1] = True
    return TrainingArrays(
        market=market,
        drifts=plan.drift * market.volatilities / market.volatilities.mean(),
        hedge_returns=_compute_hedge_returns(environment),
        is_last_row=is_last_row,
        start_rows=np.flatnonzero(~is_last_row),
        capital=environment.rules.capital,
        empty_account=create_accounts(0.0),
        no_fills=NO_FILLS,
    )


def _compute_hedge_returns(environment: TradingEnvironment) -> FloatArray:
    """The mean is of returns in units of each symbol's volatility, and is converted back."""
    volatilities = environment.market.volatilities
    if not environment.rules.market_neutral:
        return np.zeros(len(volatilities))
    segments = environment.segments
    scaled_returns = []
    for segment in segments:
        bars = segment.dataset.bars
        bar_indices = segment.dataset.decisions[segment.rows]
        closes = bars.close[bar_indices] * bars.adjustment_factors[bar_indices]
        returns = np.diff(closes) / closes[:-1] / segment.volatilities[:-1]
        scaled_returns.append(returns.clip(-MAX_COMMON_MOVE, MAX_COMMON_MOVE))
    round_count = len(environment.panel.round_steps)
    start_rounds = [segment.rounds[:-1] for segment in segments]
    mean_returns = average_next_returns(start_rounds, scaled_returns, round_count)
    row_returns = mean_returns[np.concatenate([segment.rounds for segment in segments])]
    return np.asarray(volatilities * (row_returns - row_returns.mean()))
