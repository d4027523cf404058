"""The compiled loop of a backtest: at each step, the policy decides and the simulator advances.

Each listing trades in its own account. Before a decision, cash moves so that the account holds its
weight of the portfolio's equity, which is the opening balance plus every account's profit.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.agent.policy import Policy, create_workspace, select_action
from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.compiled import compile_inline_kernel, compile_kernel
from engine.evaluation.fill_limit import FillLimit
from engine.market.account import ACCOUNT_FEATURES, Accounts, set_equity, write_account_features
from engine.market.accounting import compute_equity, trade_at_quote
from engine.market.actions import FLAT, ORDER_STYLE_COUNT, encode_action
from engine.market.order_sizing import PortfolioRules, Targets, size_orders
from engine.market.orders import restrict_action, submit_exit_order
from engine.market.simulator import (
    end_decision,
    process_bar,
    read_bar,
    start_decision,
    update_drawdown_stop,
)
from engine.market.simulator_types import Fills, MarketArrays

POLICY_ACTION = -1  # in a sequence of actions, leaves the decision to the policy
EXIT_ACTION = encode_action(FLAT)

CURSOR_DTYPE = np.dtype(
    [
        ("bar", "i8"),  # the latest that has closed
        ("stop_bar", "i8"),
        ("row", "i8"),  # of the next decision
        ("acting_stop_row", "i8"),
        ("stop_row", "i8"),
        ("end_step", "i8"),
        ("first_counted_fill", "i8"),  # the oldest that counts against the fill limit
        ("limited_count", "i8"),  # the decisions at which that limit overruled the policy
    ]
)


class BacktestState(NamedTuple):
    portfolio: Accounts  # one record, whose `cash` is the opening balance
    # By listing
    accounts: Accounts
    targets: Targets
    cursors: NDArray[Any]
    # By row
    actions: IntArray  # on input, POLICY_ACTION or the action to take; then the action taken
    exposure_indices: IntArray  # held until the next decision
    uniform_samples: FloatArray
    account_inputs: Float32Matrix  # empty unless the backtest is traced, like `lots`
    # By step
    equity: FloatArray
    gross_values: FloatArray
    net_values: FloatArray
    # By bar
    bar_steps: IntArray
    profits: FloatArray  # of the bar's listing so far
    lots: IntArray  # the position at its close
    fills: Fills  # each account's `fill_count` starts at its own part of these


@compile_inline_kernel
def _is_over_fill_limit(fill_limit: FillLimit, fills: Fills, account: Any, cursor: Any) -> bool:
    if not len(fill_limit.start_bars):
        return False
    while (
        cursor.first_counted_fill < account.fill_count
        and fills[cursor.first_counted_fill].bar < fill_limit.start_bars[cursor.row]
    ):
        cursor.first_counted_fill += 1
    return bool(account.fill_count - cursor.first_counted_fill > fill_limit.max_count)


@compile_inline_kernel
def _submit_orders(market: MarketArrays, rules: PortfolioRules, state: BacktestState) -> None:
    size_orders(rules, market.configs, state.accounts, state.targets, state.portfolio[0].equity)
    for index in range(len(state.accounts)):
        target = state.targets[index]
        if target.is_deciding:
            account = state.accounts[index]
            row = state.cursors[index].row
            account.order_share = target.share
            start_decision(market, account, row, state.actions[row], target.lots)
            state.exposure_indices[row] = account.exposure_index
            state.cursors[index].row += 1


@compile_inline_kernel
def _advance_listing(market: MarketArrays, state: BacktestState, index: int) -> None:
    """Process the next bar of the listing at `index`."""
    account = state.accounts[index]
    cursor = state.cursors[index]
    cursor.bar += 1
    is_decision_bar = cursor.row < cursor.stop_row and market.decisions[cursor.row] == cursor.bar
    bar = read_bar(market, cursor.bar)
    process_bar(market.configs[index], account, bar, is_decision_bar, state.fills)
    if is_decision_bar:
        end_decision(account)
    state.targets[index].close = bar.close
    state.exposure_indices[cursor.row - 1] = account.exposure_index
    state.profits[cursor.bar] = account.equity - account.transfers
    if len(state.lots):
        state.lots[cursor.bar] = account.lots


@compile_inline_kernel
def _close_listing(market: MarketArrays, state: BacktestState, index: int) -> None:
    """Close the position of a listing that has ended, and date the fill at its last close."""
    account = state.accounts[index]
    cursor = state.cursors[index]
    config = market.configs[index]
    close = market.close[cursor.bar]
    account.has_order = False
    account.exposure_index = FLAT
    state.targets[index].exposure_index = FLAT
    state.targets[index].denied_lots = 0
    if not account.lots:
        return
    position_value = account.equity - account.cash
    trade_at_quote(config, account, cursor.bar, 0, close, state.fills)
    cost = account.equity - compute_equity(config, account, close)
    account.equity -= cost
    state.profits[cursor.bar] -= cost
    if len(state.lots):
        state.lots[cursor.bar] = 0
    for step in range(state.bar_steps[cursor.bar], cursor.end_step):
        state.equity[step] -= cost
        state.gross_values[step] -= abs(position_value)
        state.net_values[step] -= position_value


@compile_inline_kernel
def _advance_portfolio(
    market: MarketArrays, rules: PortfolioRules, state: BacktestState, step: int
) -> None:
    """Process the bars that close at `step`, and apply the drawdown stop to the whole."""
    portfolio = state.portfolio[0]
    total_profit = 0.0
    for index in range(len(state.accounts)):
        account = state.accounts[index]
        cursor = state.cursors[index]
        if cursor.bar + 1 < cursor.stop_bar and state.bar_steps[cursor.bar + 1] == step:
            _advance_listing(market, state, index)
        elif step == cursor.end_step:
            _close_listing(market, state, index)
        total_profit += account.equity - account.transfers
        if account.lots:
            state.gross_values[step] += abs(account.equity - account.cash)
            state.net_values[step] += account.equity - account.cash
    portfolio.equity = portfolio.cash + total_profit
    state.equity[step] = portfolio.equity

    update_drawdown_stop(portfolio, rules.drawdown_limit)
    if portfolio.halted:
        for index in range(len(state.accounts)):
            # The next bar of any other listing may have opened before the loss.
            if state.bar_steps[state.cursors[index].bar] == step:
                account = state.accounts[index]
                account.halted = True
                submit_exit_order(market.configs[index], account, state.targets[index].close)


@compile_kernel(nogil=True)
def run_steps(
    market: MarketArrays,
    rules: PortfolioRules,
    features: Float32Matrix,
    policy: Policy,
    fill_limit: FillLimit,
    state: BacktestState,
    start_step: int,
    stop_step: int,
) -> None:
    """Take the decisions of each step in [start_step, stop_step), and advance to the next step."""
    portfolio = state.portfolio[0]
    feature_count = features.shape[1]
    inputs = np.empty(feature_count + len(ACCOUNT_FEATURES), np.float32)
    account_inputs = inputs[feature_count:]
    workspace = create_workspace(policy)
    for step in range(start_step, stop_step):
        has_decision = False
        for index in range(len(state.accounts)):
            cursor = state.cursors[index]
            target = state.targets[index]
            row = cursor.row
            target.is_deciding = (
                row < cursor.acting_stop_row and state.bar_steps[market.decisions[row]] == step
            )
            if not target.is_deciding:
                continue
            has_decision = True
            account = state.accounts[index]
            target.weight = market.weights[row]
            set_equity(account, target.weight * portfolio.equity)
            position_volatility = market.volatilities[row] * rules.leverage
            if len(state.account_inputs):
                write_account_features(account, position_volatility, state.account_inputs[row])

            action = state.actions[row]
            if _is_over_fill_limit(fill_limit, state.fills, account, cursor):
                action = EXIT_ACTION
                cursor.limited_count += 1
            elif action == POLICY_ACTION:
                for column in range(feature_count):
                    inputs[column] = features[row, column]
                write_account_features(account, position_volatility, account_inputs)
                action = select_action(policy, inputs, state.uniform_samples[row], workspace)
            state.actions[row] = restrict_action(market.configs[index], action)
            target.exposure_index = state.actions[row] // ORDER_STYLE_COUNT
            if market.must_flatten[cursor.bar]:
                target.exposure_index = FLAT
        if has_decision:
            _submit_orders(market, rules, state)
        if step + 1 < len(state.equity):
            _advance_portfolio(market, rules, state, step + 1)
