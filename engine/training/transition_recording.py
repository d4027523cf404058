"""One decision of the simulator, recorded as a transition."""

from typing import Any

from engine.agent.transitions import create_transition_dtype
from engine.compiled import compile_inline_kernel
from engine.market.account import ACCOUNT_FEATURES, Accounts, set_equity, write_account_features
from engine.market.simulator import simulate_decision
from engine.training.training_window import TrainingArrays

TRANSITION_DTYPE = create_transition_dtype(len(ACCOUNT_FEATURES))
MAX_REWARD = 30.0  # in units of reward, so that one jump cannot dominate a batch


@compile_inline_kernel
def _get_position_volatility(arrays: TrainingArrays, row: int) -> float:
    """Return the volatility per decision of a 100% exposure's return."""
    market = arrays.market
    return float(market.volatilities[row] * market.configs[market.listings[row]].leverage)


@compile_inline_kernel
def reset_account(
    arrays: TrainingArrays, accounts: Accounts, index: int, account_features: Any, row: int
) -> None:
    """Make `accounts[index]` a new account that starts at `row`, and write its features."""
    accounts[index] = arrays.empty_account[0]
    set_equity(accounts[index], arrays.capital * arrays.market.weights[row])
    write_account_features(accounts[index], _get_position_volatility(arrays, row), account_features)


@compile_inline_kernel
def record_transition(
    arrays: TrainingArrays,
    account: Any,
    account_features: Any,
    row: int,
    action: int,
    gamma: float,
    transition: Any,
) -> None:
    """Apply `action` to `account`, update `account_features`, and fill in `transition`.

    The reward is only the change in equity, in units of the typical return of a full position.
    It leaves out what the position earned from the training window's drift, which is no edge.
    """
    previous_equity = account.equity
    ordered_value = simulate_decision(arrays.market, account, row, action, arrays.no_fills)
    drift_profit = arrays.drifts[row] * (account.equity - account.cash)
    # The hedge is sized before the bar. Sized by the fill, it would be sized with hindsight.
    hedge_profit = -arrays.hedge_returns[row] * ordered_value
    profit = account.equity - previous_equity - drift_profit + hedge_profit
    reward = profit / (previous_equity * _get_position_volatility(arrays, row))
    transition.row = row
    transition.next_row = row + 1
    transition.action = action
    transition.reward = min(max(reward, -MAX_REWARD), MAX_REWARD)
    transition.discount = 0.0 if account.halted else gamma
    for column in range(len(account_features)):
        transition.instance_features[column] = account_features[column]
    write_account_features(account, _get_position_volatility(arrays, row + 1), account_features)
    for column in range(len(account_features)):
        transition.next_instance_features[column] = account_features[column]
