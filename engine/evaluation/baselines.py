"""Baseline strategies. They use the same simulator and the same costs as the agent."""

from dataclasses import replace

import numpy as np

from engine.array_types import IntArray
from engine.evaluation.backtest import Backtest, run_actions
from engine.market.actions import FLAT, LONG, MARKET_ORDER_STYLE, ORDER_STYLE_COUNT, SHORT
from engine.market.environment import TradingEnvironment

TREND_FEATURE = "stretch_329"
RANDOM_SHIFT_COUNT = 11
COST_FIELDS = ("commission", "commission_bps", "spread_ticks", "slippage_bps")


def run_baselines(agent_backtest: Backtest) -> dict[str, Backtest]:
    """Return the backtest of each baseline over the agent's window, by name."""
    environment = agent_backtest.environment
    trend_values = environment.get_feature(TREND_FEATURE)[environment.acting_rows]
    return {
        "flat": _run_exposures(environment, FLAT),
        "buy_and_hold": _run_equal_weight_market(environment),
        "trend": _run_exposures(environment, np.where(trend_values > 0, LONG, SHORT)),
        "random": _run_random_baseline(agent_backtest),
    }


def run_with_scaled_costs(agent_backtest: Backtest, cost_multiplier: float) -> Backtest:
    """Replay the actions of `agent_backtest` with every cost multiplied by `cost_multiplier`."""
    environment = agent_backtest.environment
    configs = environment.market.configs
    scaled_costs = {name: cost_multiplier * configs[name] for name in COST_FIELDS}
    return run_actions(environment.replace_configs(**scaled_costs), agent_backtest.actions)


def run_with_market_orders(agent_backtest: Backtest) -> Backtest:
    """Trade the exposures that the agent asked for by plain market orders.

    The exposures that it held would not do: whether a resting order filled depends on later prices.
    """
    return _run_exposures(agent_backtest.environment, agent_backtest.actions // ORDER_STYLE_COUNT)


def _run_equal_weight_market(environment: TradingEnvironment) -> Backtest:
    """Hold equal amounts of every listing, without a drawdown stop."""
    rounds = np.concatenate([segment.rounds for segment in environment.segments])
    weights = 1 / environment.panel.cross_section.symbol_counts[rounds]
    environment = replace(
        environment,
        market=environment.market._replace(weights=weights),
        rules=environment.rules._replace(drawdown_limit=1.0, market_neutral=False),
    )
    return _run_exposures(environment.replace_configs(reinvests_dividends=True), LONG)


def _run_random_baseline(agent_backtest: Backtest) -> Backtest:
    """Return the median, by final equity, of random circular shifts of the agent's exposures.

    In a portfolio a shift also moves them to other symbols, which hides who the winners were.
    """
    exposure_indices = agent_backtest.exposure_indices

    def run_shifted_exposures(fraction: float) -> Backtest:
        shifted_indices = np.roll(exposure_indices, int(fraction * len(exposure_indices)))
        return _run_exposures(agent_backtest.environment, shifted_indices)

    fractions = np.random.default_rng(0).uniform(0.1, 0.9, RANDOM_SHIFT_COUNT).tolist()
    fractions.sort(key=lambda fraction: run_shifted_exposures(fraction).equity[-1])
    return run_shifted_exposures(fractions[RANDOM_SHIFT_COUNT // 2])


def _run_exposures(environment: TradingEnvironment, exposure_indices: IntArray | int) -> Backtest:
    """Backtest `exposure_indices` with the default order style. A scalar applies throughout."""
    return run_actions(environment, exposure_indices * ORDER_STYLE_COUNT + MARKET_ORDER_STYLE)
