"""Changes to an account's cash and position: fills, rolls, splits, dividends and financing."""

from typing import Any

import numpy as np

from engine.array_types import FloatArray
from engine.compiled import compile_inline_kernel, compile_kernel
from engine.market.actions import EXPOSURES, FLAT
from engine.market.simulator_types import Bar, Fills, SimulatorConfig

BASIS_POINT = 1e-4
MAX_LOT_COUNT = 1e18  # twice this still fits an int64


@compile_kernel()
def compute_target_lots(
    config: SimulatorConfig, equity: float, exposure_index: int, price: float
) -> int:
    """Return the signed position that gives `equity` the exposure, rounded towards 0."""
    target_notional = EXPOSURES[exposure_index] * config.leverage * equity
    lot_notional = price * (config.lot_size * config.point_value)
    return int(min(max(target_notional / lot_notional, -MAX_LOT_COUNT), MAX_LOT_COUNT))


@compile_inline_kernel
def compute_equity(config: SimulatorConfig, account: Any, price: float) -> float:
    return float(account.cash + account.lots * (config.lot_size * config.point_value) * price)


@compile_inline_kernel
def compute_taker_price(config: SimulatorConfig, quote: float, side: int) -> tuple[float, float]:
    """Return the price of crossing the spread at `quote`, and its distance from `quote`."""
    half_spread = config.spread_ticks * config.tick_size / 2
    slippage = half_spread + config.slippage_bps * BASIS_POINT * quote
    return quote + side * slippage, slippage


@compile_kernel()
def compute_fee(config: SimulatorConfig, price: float) -> float:
    """Return the commission on one unit."""
    value_fee = price * config.point_value * config.commission_bps * BASIS_POINT
    return float(config.commission + value_fee)


@compile_kernel()
def compute_relative_costs(config: SimulatorConfig, prices: FloatArray) -> FloatArray:
    """Return the cost of a market order at each of `prices`, as a fraction of its value."""
    costs = np.empty(len(prices))
    for index, price in enumerate(prices):
        _, slippage = compute_taker_price(config, price, 1)
        costs[index] = (slippage + compute_fee(config, price) / config.point_value) / price
    return costs


@compile_kernel()
def apply_fill(
    config: SimulatorConfig,
    account: Any,
    bar_number: int,
    target_lots: int,
    price: float,
    slippage: float,
    fills: Fills,
) -> None:
    """Trade `account` to `target_lots` at `price`, and record it if `fills` has room."""
    traded_lots = target_lots - account.lots
    quantity = traded_lots * config.lot_size
    fee = abs(quantity) * compute_fee(config, price)
    account.cash -= quantity * config.point_value * price + fee
    if account.fill_count < len(fills):
        record = fills[account.fill_count]
        record.bar = bar_number
        record.traded_lots = traded_lots
        record.lots = target_lots
        record.price = price
        record.fee = fee
        record.slippage = abs(quantity) * slippage * config.point_value
        record.cash = account.cash - account.transfers
    account.lots = target_lots
    account.fill_count += 1


@compile_kernel()
def trade_at_quote(
    config: SimulatorConfig,
    account: Any,
    bar_number: int,
    target_lots: int,
    quote: float,
    fills: Fills,
) -> None:
    price, slippage = compute_taker_price(config, quote, np.sign(target_lots - account.lots))
    apply_fill(config, account, bar_number, target_lots, price, slippage, fills)


@compile_inline_kernel
def charge_financing(config: SimulatorConfig, account: Any, bar: Bar) -> None:
    position_value = account.lots * config.lot_size * config.point_value * bar.previous_close
    payment = position_value * bar.funding_fraction
    if position_value < 0:
        payment -= position_value * bar.borrow_fraction
    account.cash -= payment
    account.financing += payment


@compile_kernel()
def apply_roll(config: SimulatorConfig, account: Any, bar: Bar, fills: Fills) -> None:
    """Move the position, with costs, and the pending order to the new contract."""
    lots = account.lots
    if lots:
        trade_at_quote(config, account, bar.number, 0, bar.previous_close, fills)
        trade_at_quote(config, account, bar.number, lots, bar.roll_price, fills)
    price_gap = bar.roll_price - bar.previous_close
    account.order_reference_price += price_gap
    account.order_limit_price += price_gap


@compile_kernel()
def apply_split(config: SimulatorConfig, account: Any, bar: Bar) -> None:
    """Restate the position and the pending order in new shares. A fraction is paid in cash."""
    ratio = bar.split_ratio
    exact_lots = account.lots * ratio
    account.lots = _truncate_lots(exact_lots)
    lot_notional = config.lot_size * config.point_value * bar.previous_close / ratio
    account.cash += (exact_lots - account.lots) * lot_notional
    account.sizing_price /= ratio
    if not account.lots:
        account.exposure_index = FLAT
    account.order_lots = _truncate_lots(account.order_lots * ratio)
    account.order_reference_price /= ratio
    account.order_limit_price /= ratio
    account.order_price_offset /= ratio
    if account.order_lots == account.lots:
        account.has_order = False


@compile_kernel()
def _truncate_lots(lots: float) -> int:
    """Round towards 0, unless only floating-point error keeps `lots` from an integer."""
    return int(lots + np.sign(lots) * 1e-6)


@compile_kernel()
def apply_dividend(config: SimulatorConfig, account: Any, bar: Bar) -> None:
    """Pay the dividend to a long position or from a short one, and lower the order's prices."""
    payment = account.lots * config.lot_size * config.point_value * bar.dividend
    account.cash += payment
    account.dividends += payment
    account.order_reference_price -= bar.dividend
    account.order_limit_price -= bar.dividend


@compile_kernel()
def reinvest_cash(config: SimulatorConfig, account: Any, bar: Bar, fills: Fills) -> None:
    """Buy at the close as much as restores a long position's exposure."""
    equity = compute_equity(config, account, bar.close)
    target_lots = compute_target_lots(config, equity, account.exposure_index, bar.close)
    if 0 < account.lots < target_lots:
        trade_at_quote(config, account, bar.number, target_lots, bar.close, fills)
