"""The network's quantiles against the discounted rewards that followed its positions."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import FloatArray
from engine.explain.network import compute_return_quantiles
from engine.explain.replay import SAMPLE_SEED, Replay
from engine.market.actions import FLAT
from engine.schemas.explanation import Calibration, CalibrationLevel
from engine.training.training_window import build_training_arrays
from engine.training.transition_recording import MAX_REWARD

LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
MIN_DISCOUNT = 0.05  # later rewards, which hold 0.25% of a return's variance, are left out
MIN_DECISION_COUNT = 100
MAX_DECISION_COUNT = 20_000
NARROW_WIDTH_RATIO = 0.8


def compute_rewards(replay: Replay) -> FloatArray:
    """Return the reward of each row, as `record_transition` defines it. A listing's last has 0."""
    environment = replay.environment
    backtest = replay.backtest
    market = environment.market
    arrays = build_training_arrays(environment, replay.model.plan)
    rows = arrays.start_rows
    bars = market.decisions[rows]
    next_bars = market.decisions[rows + 1]
    drift_profits = arrays.drifts[rows] * replay.point_profits[next_bars] * market.close[next_bars]
    # A hedged position fills at the next open.
    ordered_values = replay.point_profits[bars + 1] * market.open[bars + 1]
    hedge_profits = -arrays.hedge_returns[rows] * ordered_values
    profits = backtest.profits[next_bars] - backtest.profits[bars] - drift_profits + hedge_profits
    equities = market.weights[rows] * backtest.equity[environment.bar_steps[bars]]
    reward_units = equities * market.volatilities[rows] * environment.rules.leverage
    rewards = np.zeros(len(market.decisions))
    rewards[rows] = divide_or_zero(profits, reward_units).clip(-MAX_REWARD, MAX_REWARD)
    return rewards


def compute_discounted_returns(rewards: FloatArray, gamma: float) -> FloatArray:
    """Return the discounted sum from each of `rewards` on, or NaN if too few rewards follow."""
    horizon = math.ceil(math.log(MIN_DISCOUNT, gamma)) if gamma else 1
    returns = np.full(len(rewards), np.nan)
    if len(rewards) >= horizon:
        sums = np.correlate(rewards, gamma ** np.arange(horizon), "valid")
        returns[: len(sums)] = sums
    return returns


def _collect_outcomes(replay: Replay, max_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the predicted quantiles and the outcomes of decisions that led to a position."""
    environment = replay.environment
    priors = replay.model.checkpoint.metadata.priors
    gamma = priors.gamma if priors else replay.model.settings.gamma
    assert gamma is not None
    rewards = compute_rewards(replay)
    returns = np.full(len(rewards), np.nan)
    for start, stop in pairwise(environment.row_bounds):
        returns[start : stop - 1] = compute_discounted_returns(rewards[start : stop - 1], gamma)

    acting_rows = environment.acting_rows
    has_position = (replay.chosen_exposures != 0) & (replay.backtest.exposure_indices != FLAT)
    indices = np.flatnonzero(has_position & ~np.isnan(returns[acting_rows]))
    if len(indices) > max_count:
        indices = np.random.default_rng(SAMPLE_SEED).choice(indices, max_count, replace=False)
    rows = acting_rows[indices]
    actions = replay.backtest.actions[indices]
    quantiles = compute_return_quantiles(replay.model, replay.build_states(rows), actions, LEVELS)
    return quantiles, returns[rows]


def calibrate_replays(replays: Sequence[Replay]) -> Calibration | None:
    """Return None if fewer than MIN_DECISION_COUNT decisions have a position and an outcome."""
    max_count = MAX_DECISION_COUNT // len(replays)
    quantiles, outcomes = zip(
        *(_collect_outcomes(each, max_count) for each in replays), strict=True
    )
    if sum(map(len, outcomes)) < MIN_DECISION_COUNT:
        return None
    return compare_quantiles(np.concatenate(quantiles), np.concatenate(outcomes))


def compare_quantiles(quantiles: FloatArray, outcomes: FloatArray) -> Calibration:
    """`quantiles` has a row for each of `outcomes`, and a column for each of LEVELS."""
    errors = outcomes - quantiles[:, LEVELS.index(0.5)]
    shift = -float(np.median(errors))
    observed = (outcomes[:, None] < quantiles).mean(axis=0)
    shifted_observed = (outcomes[:, None] < quantiles - shift).mean(axis=0)
    predicted_width = (quantiles[:, -1] - quantiles[:, 0]).mean()
    observed_width = np.ptp(np.quantile(errors, [LEVELS[0], LEVELS[-1]]))
    width_ratio = float(predicted_width / observed_width) if observed_width else None
    summary = (
        f"{observed[0]:.0%} of outcomes fell below the predicted {LEVELS[0]:.0%} quantile, and "
        f"{shifted_observed[0]:.0%} once a constant shift of {shift:+z.2f} is removed."
    )
    if width_ratio is not None:
        summary += (
            f" The predicted range from {LEVELS[0]:.0%} to {LEVELS[-1]:.0%} is "
            f"{width_ratio:z.2f} times as wide as that of the outcomes."
        )
        if width_ratio < NARROW_WIDTH_RATIO:
            summary += " So its CVaR understates the risk."
    return Calibration(
        levels=[
            CalibrationLevel(level=level, observed=fraction, observed_after_shift=shifted_fraction)
            for level, fraction, shifted_fraction in zip(
                LEVELS, observed, shifted_observed, strict=True
            )
        ],
        decision_count=len(outcomes),
        shift=shift,
        max_error=np.abs(shifted_observed - LEVELS).max(),
        width_ratio=width_ratio,
        summary=summary,
    )
