"""Restate the accounts of a paused replay at the user's equity and positions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.evaluation.backtest import BacktestRunner
from engine.features.panel import Panel
from engine.market.account import set_equity
from engine.market.accounting import MAX_LOT_COUNT, compute_target_lots
from engine.market.actions import EXPOSURES
from engine.market.simulator_types import SimulatorConfig
from engine.text import suggest_name

LOT_COUNT_TOLERANCE = 1e-6

Positions = float | Mapping[str, float] | None


def resolve_positions(position: Positions, panel: Panel) -> dict[str, float] | None:
    """Return the user's position in each symbol, or None if none was given."""
    if position is None:
        return None
    if not isinstance(position, Mapping):
        if panel.is_portfolio and position:
            raise InputError(
                f"--position {position:g} names no symbol, but the run is a portfolio: expected "
                f"SYMBOL=UNITS, such as {panel.symbols[0]}={position:g}."
            )
        return dict.fromkeys(panel.symbols, position)
    if not panel.is_portfolio:
        raise InputError("The run trades one instrument, so --position takes one number.")
    positions = dict.fromkeys(panel.symbols, 0.0)
    symbol_by_lowercase = {symbol.lower(): symbol for symbol in panel.symbols}
    for name, units in position.items():
        symbol = name if name in positions else symbol_by_lowercase.get(name.lower())
        if symbol is None:
            suggestion = suggest_name(name, panel.symbols)
            raise InputError(f"--position names {name}, which the run does not trade.{suggestion}")
        positions[symbol] = units
    return positions


def convert_to_lots(config: SimulatorConfig, position: float) -> int:
    lots = position / float(config["lot_size"])
    is_in_range = abs(lots) < MAX_LOT_COUNT  # False for NaN
    tolerance = max(LOT_COUNT_TOLERANCE, 1e-12 * abs(lots))
    if not is_in_range or abs(lots - round(lots)) > tolerance:
        raise InputError(
            f"--position {position:g} is not a whole number of lots: expected a multiple of the "
            f"lot size, {config['lot_size']:g}."
        )
    return round(lots)


def _compute_position_value(runner: BacktestRunner, index: int) -> float:
    config = runner.environment.market.configs[index]
    units = runner.state.accounts["lots"][index] * config["lot_size"] * config["point_value"]
    return float(units * runner.state.targets["close"][index])


def resize_accounts(runner: BacktestRunner, equity: float, rows: list[int]) -> None:
    """Restate the portfolio at `equity`, so that the replay's profit does not size an order.

    `rows` are the last decisions, still to be taken, of the listings whose positions are resized.
    The ratios that the agent and the drawdown stop observe are unchanged.
    """
    market = runner.environment.market
    state = runner.state
    for row in rows:
        index = market.listings[row]
        config = market.configs[index]
        account: Any = state.accounts[index]
        set_equity(account, market.weights[row] * equity)
        if account["lots"]:
            account["lots"] = compute_target_lots(
                config,
                equity * account["share"],
                account["exposure_index"],
                account["sizing_price"],
            )
        account["has_order"] = False
        account["cash"] = account["equity"] - _compute_position_value(runner, index)
    set_equity(state.portfolio[0], equity)
    profits = state.accounts["equity"] - state.accounts["transfers"]
    state.portfolio["cash"] = equity - profits.sum()


def override_position(runner: BacktestRunner, index: int, lots: int) -> None:
    """Make the account at `index` hold `lots`, at the nearest exposure."""
    account: Any = runner.state.accounts[index]
    if lots == account["lots"]:
        return
    account["lots"] = lots
    position_value = _compute_position_value(runner, index)
    exposure = position_value / (runner.environment.rules.leverage * account["equity"])
    account["exposure_index"] = np.abs(np.array(EXPOSURES) - exposure).argmin()
    account["sizing_price"] = 0  # so that even an unchanged exposure is sized again
    account["cash"] = account["equity"] - position_value
    account["entry_equity"] = account["equity"]
    account["position_age"] = 0
