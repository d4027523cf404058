"""The market simulator. Rollouts, backtests, baselines and signals all take these steps."""

from typing import Any

from engine.compiled import compile_inline_kernel
from engine.market.account import EMA_SPAN_DECISIONS
from engine.market.accounting import (
    apply_dividend,
    apply_roll,
    apply_split,
    charge_financing,
    compute_equity,
    compute_target_lots,
    reinvest_cash,
)
from engine.market.actions import MARKET_ORDER_STYLE, ORDER_STYLE_COUNT
from engine.market.orders import (
    match_order,
    needs_sizing,
    restrict_action,
    submit_exit_order,
    submit_order,
)
from engine.market.simulator_types import (
    Bar,
    Fills,
    MarketArrays,
    SimulatorConfig,
)


@compile_inline_kernel
def _apply_events_and_order(
    config: SimulatorConfig, account: Any, bar: Bar, is_decision_bar: bool, fills: Fills
) -> None:
    if bar.roll_price:
        apply_roll(config, account, bar, fills)
    if bar.split_ratio:
        apply_split(config, account, bar)
    if bar.dividend:
        apply_dividend(config, account, bar)
    if account.has_order:
        match_order(config, account, bar, is_decision_bar, fills)
    if bar.dividend and config.reinvests_dividends:
        reinvest_cash(config, account, bar, fills)


@compile_inline_kernel
def process_bar(
    config: SimulatorConfig, account: Any, bar: Bar, is_decision_bar: bool, fills: Fills
) -> None:
    """Advance `account`, with its pending order, from the previous close to that of `bar`."""
    if bar.borrow_fraction or bar.funding_fraction:
        charge_financing(config, account, bar)
    if account.has_order or bar.roll_price or bar.split_ratio or bar.dividend:
        _apply_events_and_order(config, account, bar, is_decision_bar, fills)

    account.equity = compute_equity(config, account, bar.close)
    if bar.must_flatten:
        submit_exit_order(config, account, bar.close)


@compile_inline_kernel
def update_drawdown_stop(account: Any, drawdown_limit: float) -> None:
    account.peak_equity = max(account.peak_equity, account.equity)
    if account.equity <= account.peak_equity * (1 - drawdown_limit):
        account.halted = True


@compile_inline_kernel
def read_bar(market: MarketArrays, index: int) -> Bar:
    return Bar(
        index,
        market.close[index - 1],
        market.open[index],
        market.high[index],
        market.low[index],
        market.close[index],
        market.has_trades[index],
        market.roll_prices[index],
        market.split_ratios[index],
        market.dividends[index],
        market.borrow_fractions[index],
        market.funding_fractions[index],
        market.must_flatten[index],
    )


@compile_inline_kernel
def start_decision(
    market: MarketArrays, account: Any, row: int, action: int, target_lots: int
) -> None:
    """Submit the order for `action`. A change in size alone is a plain market order."""
    config = market.configs[market.listings[row]]
    bar_index = market.decisions[row]
    close = market.close[bar_index]
    exposure_index, order_style = divmod(action, ORDER_STYLE_COUNT)
    if target_lots != account.lots and not needs_sizing(account, exposure_index):
        order_style = MARKET_ORDER_STYLE
    volatility = market.volatilities[row]
    submit_order(config, account, exposure_index, target_lots, order_style, close, volatility)
    if account.halted or market.must_flatten[bar_index]:
        submit_exit_order(config, account, close)
    account.action = action
    account.is_filled = False


@compile_inline_kernel
def end_decision(account: Any) -> None:
    """Update the inputs of the account's features, at the bar of its next decision."""
    account.position_age = 0.0 if account.is_filled else account.position_age + 1
    account.turnover += (account.is_filled - account.turnover) / EMA_SPAN_DECISIONS
    account.equity_ema += (account.equity - account.equity_ema) / EMA_SPAN_DECISIONS
    account.decayed_peak += (account.equity - account.decayed_peak) / EMA_SPAN_DECISIONS
    account.decayed_peak = max(account.decayed_peak, account.equity)


@compile_inline_kernel
def simulate_decision(
    market: MarketArrays, account: Any, row: int, action: int, fills: Fills
) -> float:
    """Take `action` in an account that trades alone, up to the listing's next row.

    Return the value, at the decision, of the position that was ordered.
    """
    config = market.configs[market.listings[row]]
    decision_bar = market.decisions[row]
    next_decision_bar = market.decisions[row + 1]
    action = restrict_action(config, action)
    exposure_index = action // ORDER_STYLE_COUNT
    target_lots = account.lots
    close = market.close[decision_bar]
    if needs_sizing(account, exposure_index):
        target_lots = compute_target_lots(config, account.equity, exposure_index, close)
    start_decision(market, account, row, action, target_lots)
    ordered_value = account.order_lots * config.lot_size * config.point_value * close
    for index in range(decision_bar + 1, next_decision_bar + 1):
        bar = read_bar(market, index)
        process_bar(config, account, bar, index == next_decision_bar, fills)
        update_drawdown_stop(account, config.drawdown_limit)
        if account.halted:
            submit_exit_order(config, account, bar.close)
    end_decision(account)
    return float(ordered_value)
