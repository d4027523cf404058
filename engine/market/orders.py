"""An account's one pending order: its submission, and its matching against a bar."""

from typing import Any

import numpy as np

from engine.compiled import compile_inline_kernel, compile_kernel
from engine.market.accounting import (
    apply_fill,
    compute_equity,
    compute_taker_price,
)
from engine.market.actions import (
    FLAT,
    MARKET_ORDER_STYLE,
    ORDER_STYLE_COUNT,
    URGENCY_COUNT,
    OrderType,
    Urgency,
)
from engine.market.simulator_types import PRICE_TOLERANCE, Bar, Fills, SimulatorConfig

PRICE_OFFSET_VOLATILITIES = 0.25  # between adjacent urgencies, in volatilities per decision


@compile_inline_kernel
def restrict_action(config: SimulatorConfig, action: int) -> int:
    """Return the action that `long_only` and `market_neutral` allow in place of `action`."""
    exposure_index, order_style = divmod(action, ORDER_STYLE_COUNT)
    if config.long_only:
        exposure_index = max(exposure_index, FLAT)
    if config.market_neutral:  # one side's unfilled orders would leave the other unhedged
        order_style = MARKET_ORDER_STYLE
    return exposure_index * ORDER_STYLE_COUNT + order_style


@compile_inline_kernel
def needs_sizing(account: Any, exposure_index: int) -> bool:
    """An unchanged exposure keeps its position."""
    return bool(exposure_index != account.exposure_index or not account.sizing_price)


@compile_kernel()
def submit_exit_order(config: SimulatorConfig, account: Any, close: float) -> None:
    """Replace the pending order by a plain market order that closes the position."""
    submit_order(config, account, FLAT, 0, MARKET_ORDER_STYLE, close, 0.0)


@compile_kernel()
def submit_order(
    config: SimulatorConfig,
    account: Any,
    exposure_index: int,
    target_lots: int,
    order_style: int,
    close: float,
    volatility: float,
) -> None:
    """Replace the pending order by one that takes the position to `target_lots`."""
    account.has_order = target_lots != account.lots
    account.order_exposure_index = exposure_index
    account.order_lots = target_lots
    account.order_style = order_style
    if not account.has_order:
        return
    order_type, urgency = divmod(order_style, URGENCY_COUNT)
    side = np.sign(target_lots - account.lots)
    price_offset = max(config.tick_size, PRICE_OFFSET_VOLATILITIES * volatility * close)
    offset_steps = 0
    if order_type == OrderType.LIMIT.value:
        offset_steps = Urgency.AGGRESSIVE.value - urgency
    unrounded_price = close - side * offset_steps * price_offset
    tick_count = side * np.floor(side * unrounded_price / config.tick_size + 1e-6)
    account.order_limit_price = tick_count * config.tick_size
    account.order_reference_price = close
    account.order_price_offset = price_offset
    account.order_age = 0


@compile_inline_kernel
def match_order(
    config: SimulatorConfig, account: Any, bar: Bar, is_decision_bar: bool, fills: Fills
) -> None:
    """Fill the pending order in `bar`, cancel it, or leave it pending."""
    account.order_age += 1
    if not bar.has_trades:
        return
    order_type, urgency = divmod(account.order_style, URGENCY_COUNT)
    side = np.sign(account.order_lots - account.lots)
    price, slippage = compute_taker_price(config, bar.open, side)
    timeout_bars = (Urgency.AGGRESSIVE.value - urgency) * config.interval // 3
    has_timed_out = account.order_age > timeout_bars or is_decision_bar

    if order_type == OrderType.IOC.value:
        adverse_move = side * (bar.open - account.order_reference_price)
        tolerance = config.ioc_tolerance * account.order_reference_price
        if adverse_move > urgency * account.order_price_offset + tolerance:
            account.has_order = False
            return
    elif not (order_type == OrderType.MARKET.value and has_timed_out):
        limit_price = account.order_limit_price
        best_price = bar.low if side > 0 else bar.high
        # The bar must trade through limit_price; an equal price does not fill.
        if side * (limit_price - best_price) <= PRICE_TOLERANCE * account.order_reference_price:
            return
        if side * (limit_price - price) <= 0:
            price = limit_price
            slippage = 0.0

    apply_fill(config, account, bar.number, account.order_lots, price, slippage, fills)
    account.has_order = False
    account.is_filled = True
    account.exposure_index = account.order_exposure_index
    account.share = account.order_share
    account.sizing_price = account.order_reference_price
    account.entry_equity = compute_equity(config, account, price)
