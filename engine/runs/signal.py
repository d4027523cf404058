"""Compute a saved agent's latest trading signal. This module never places an order."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.agent.policy import Policy, compute_advantages, create_workspace
from engine.array_types import Float32Matrix
from engine.data.bars import SymbolBars, to_unix_nanoseconds
from engine.errors import InputError, name_symbol_in_errors
from engine.evaluation.agent_setup import create_policy
from engine.evaluation.backtest import BacktestRunner
from engine.features.listings import NO_END
from engine.market.account import ACCOUNT_FEATURES, write_account_features
from engine.market.actions import EXPOSURES, FLAT, OrderType, decode_action
from engine.market.orders import submit_exit_order
from engine.runs.fold_model import FoldModel
from engine.runs.saved_run import SavedRun
from engine.runs.signal_accounts import (
    Positions,
    convert_to_lots,
    override_position,
    resize_accounts,
    resolve_positions,
)
from engine.schemas.signal import ExposureValue, Order, PortfolioSignal, Signal, SymbolOrder
from engine.setting_enums import DistributionType
from engine.text import format_names

MAX_LAG_DAYS = 1  # weekdays; a market in a later time zone is a day behind


@dataclass(frozen=True)
class _LastDecision:
    row: int
    inputs: Float32Matrix
    user_lots: int | None
    earlier_limited_count: int


def compute_latest_signal(
    run: SavedRun, symbol_bars: SymbolBars, position: Positions, equity: float | None
) -> Signal | PortfolioSignal:
    """Replay the bars as eval does, and return the orders that the simulator leaves pending.

    `position` is the user's current position, by default the replay's. Orders are sized from
    `equity`, by default the run's capital.
    """
    model, environment = run.prepare_inference(symbol_bars)
    positions = resolve_positions(position, environment.panel)
    is_open = [segment.listing.end_step == NO_END for segment in environment.segments]
    last_rows = (environment.row_bounds[1:] - 1)[is_open]
    if not len(last_rows):
        raise InputError("There is no symbol to trade: each has ended or is still in its warm-up.")
    if equity is None:
        equity = environment.rules.capital
    elif not 0 < equity < math.inf:
        raise InputError(f"--equity is {equity:g}; expected an amount of money above 0.")
    else:
        for warning in environment.check_capital(equity, last_rows, "--equity"):
            run.warn(warning)

    runner = model.start_test(environment)
    decisions = _replay_to_end(runner, last_rows.tolist(), equity, positions)
    value_policies = _create_value_policies(model)
    orders = [_build_order(runner, decision, equity, value_policies) for decision in decisions]
    _warn_of_special_orders(run, runner, decisions, orders, positions or {})
    status: Any = {"halted": runner.state.portfolio["halted"][0], "equity": equity, "warnings": []}
    if not environment.panel.is_portfolio:
        return Signal(**{name: getattr(orders[0], name) for name in Order.model_fields}, **status)
    return PortfolioSignal(
        time=max((order.time for order in orders), key=to_unix_nanoseconds),
        gross_exposure=sum(abs(order.weight) for order in orders),
        net_exposure=sum(order.weight for order in orders),
        orders=orders,
        **status,
    )


def _replay_to_end(
    runner: BacktestRunner, last_rows: list[int], equity: float, positions: dict[str, float] | None
) -> list[_LastDecision]:
    """Pause before each listing's last decision, which it takes from the user's account."""
    environment = runner.environment
    market = environment.market
    step_by_row = {row: int(environment.bar_steps[market.decisions[row]]) for row in last_rows}
    decisions = []
    for step in sorted(set(step_by_row.values())):
        runner.run_until(step)
        rows = [row for row in last_rows if step_by_row[row] == step]
        resize_accounts(runner, equity, rows)
        for row in rows:
            index = market.listings[row]
            symbol = environment.segments[index].listing.symbol
            user_lots = None
            if positions is not None:
                with name_symbol_in_errors(symbol, environment.panel.is_portfolio):
                    user_lots = convert_to_lots(market.configs[index], positions[symbol])
                override_position(runner, index, user_lots)
            account_inputs = np.empty(len(ACCOUNT_FEATURES), np.float32)
            position_volatility = market.volatilities[row] * environment.rules.leverage
            write_account_features(
                runner.state.accounts[index], position_volatility, account_inputs
            )
            inputs = np.concatenate([environment.features[row], account_inputs])
            limited_count = runner.state.cursors["limited_count"][index]
            decisions.append(_LastDecision(row, inputs, user_lots, limited_count))
    runner.run_until(len(runner.state.equity))
    if runner.state.portfolio["halted"][0]:  # also in the markets that had already closed
        for index, close in enumerate(runner.state.targets["close"]):
            submit_exit_order(market.configs[index], runner.state.accounts[index], close)
    return sorted(decisions, key=lambda decision: decision.row)


def _build_order(
    runner: BacktestRunner, decision: _LastDecision, equity: float, policies: list[Policy]
) -> SymbolOrder:
    market = runner.environment.market
    index = market.listings[decision.row]
    segment = runner.environment.segments[index]
    bars = segment.dataset.bars
    config = market.configs[index]
    account: Any = runner.state.accounts[index]
    lot_size = config["lot_size"]
    current_lots = account["lots"] if decision.user_lots is None else decision.user_lots
    target_lots = account["order_lots"] if account["has_order"] else account["lots"]
    _, order_type, urgency = decode_action(int(account["order_style"]))
    limit_price = None
    if target_lots != current_lots and order_type == OrderType.LIMIT:
        limit_price = (
            round(account["order_limit_price"] / config["tick_size"]) * config["tick_size"]
        )
    return SymbolOrder(
        symbol=segment.listing.symbol,
        contract=bars.rolls[-1].new if bars.rolls else None,
        time=bars.timestamps[-1],
        decided_at=bars.timestamps[segment.dataset.decisions[-1]],
        action=int(account["action"]),
        exposure=EXPOSURES[account["order_exposure_index"]],
        order_type=order_type.name.lower(),
        urgency=urgency.name.lower(),
        position=round(current_lots * lot_size, 12),
        target_position=round(target_lots * lot_size, 12),
        quantity=round((target_lots - current_lots) * lot_size, 12),
        weight=target_lots * lot_size * config["point_value"] * bars.close[-1] / equity,
        limit_price=limit_price,
        close=bars.close[-1],
        exposures=_compute_exposure_values(policies, decision.inputs, config["long_only"]),
    )


def _warn_of_special_orders(
    run: SavedRun,
    runner: BacktestRunner,
    decisions: list[_LastDecision],
    orders: list[SymbolOrder],
    positions: dict[str, float],
) -> None:
    market = runner.environment.market
    limited_counts = runner.state.cursors["limited_count"][market.listings]
    limited_symbols = [
        order.symbol
        for decision, order in zip(decisions, orders, strict=True)
        if limited_counts[decision.row] > decision.earlier_limited_count
    ]
    if limited_symbols:
        subject = f" in {format_names(limited_symbols)}" if run.settings.is_portfolio else ""
        run.warn(
            f"The replay's last 3 months have nearly trade_limit={run.settings.trade_limit} "
            f"fills{subject}, so the target is flat until the oldest of them expire."
        )
    timeline = runner.environment.panel.timeline
    late_names = []
    for decision, order in zip(decisions, orders, strict=True):
        listing = runner.environment.segments[market.listings[decision.row]].listing
        later_days = np.unique(timeline.trading_days[listing.bar_steps[-1] :])
        if np.is_busday(later_days[1:].astype("M8[D]")).sum() > MAX_LAG_DAYS:
            late_names.append(f"{order.symbol} ({order.time:%Y-%m-%d})")
    if late_names:
        run.warn(f"The orders of {format_names(late_names)} are from older bars than the others'.")
    held_symbols = {symbol for symbol, units in positions.items() if units}
    unmanaged_symbols = sorted(held_symbols - {order.symbol for order in orders})
    if unmanaged_symbols:
        run.warn(
            f"--position holds {format_names(unmanaged_symbols)}, for which there is no order: the "
            "agent holds nothing in a symbol that is missing, has ended or is in its warm-up."
        )


def _create_value_policies(model: FoldModel) -> list[Policy]:
    """Return a policy that ranks by the mean and, if the network is an IQN, one by CVaR."""
    has_quantiles = model.settings.distribution_type == DistributionType.IQN
    policies = []
    for use_cvar in (False, True) if has_quantiles else (False,):
        settings = model.settings.model_copy(update={"use_cvar_action_selection": use_cvar})
        policies.append(create_policy(model.checkpoint.weights, settings))
    return policies


def _compute_exposure_values(
    policies: list[Policy], inputs: Float32Matrix, long_only: bool
) -> list[ExposureValue]:
    """Return the value of each allowed exposure, relative to flat, under each of `policies`."""
    all_values = []
    for policy in policies:
        values = compute_advantages(policy, inputs, create_workspace(policy))[: len(EXPOSURES)]
        all_values.append([round(float(value - values[FLAT]), 6) for value in values])
    means, *cvars = all_values
    return [
        ExposureValue(
            exposure=EXPOSURES[index], mean=means[index], cvar=cvars[0][index] if cvars else None
        )
        for index in range(FLAT if long_only else 0, len(EXPOSURES))
    ]
