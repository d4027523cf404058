"""Turn the exposures of one round into positions: equal risk, neutrality and the gross limit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.compiled import compile_inline_kernel
from engine.market.account import Accounts
from engine.market.accounting import compute_target_lots
from engine.market.actions import EXPOSURES
from engine.market.orders import needs_sizing

REBALANCE_BAND = 0.35  # the relative distance from its ideal size at which a position is restored
# A neutral portfolio's net value over its gross value: of the ideal positions, and after orders.
MAX_IDEAL_NET_FRACTION = 0.08
MAX_NET_FRACTION = 0.12
# Of the root sum of squares of the positions' risks, so that the market's part of the risk stays
# small at any number of symbols.
IMBALANCE_TOLERANCE = 0.25
GROSS_TOLERANCE = 1e-9  # relative; for floating-point error

TARGET_DTYPE = np.dtype(
    [
        # Inputs. The first two are those of the listing's latest decision.
        ("exposure_index", "i8"),
        ("weight", "f8"),
        ("close", "f8"),  # the latest
        ("is_deciding", "?"),
        # Outputs
        ("lot_value", "f8"),
        ("share", "f8"),  # of equity, at a 100% exposure
        ("ideal_lots", "i8"),
        ("lots", "i8"),  # the position to order, or to keep
        ("denied_lots", "i8"),  # what the gross limit cut from its latest order
    ],
    align=True,
)
Targets = NDArray[Any]


class PortfolioRules(NamedTuple):
    capital: float
    leverage: float
    drawdown_limit: float
    market_neutral: bool
    rebalances: bool  # one instrument has no other to drift against


@compile_inline_kernel
def _balance_sides(targets: Targets) -> tuple[float, float]:
    """Return the factors on the longs and on the shorts that give both sides equal risk.

    That cancels the market's move better than equal values do, but the values must stay close.
    """
    long_risk = 0.0
    short_risk = 0.0
    long_value = 0.0
    short_value = 0.0
    for index in range(len(targets)):
        exposure = EXPOSURES[targets[index].exposure_index]
        long_risk += max(exposure, 0.0)
        short_risk += max(-exposure, 0.0)
        long_value += max(exposure, 0.0) * targets[index].weight
        short_value += max(-exposure, 0.0) * targets[index].weight
    if not (long_value and short_value):
        return 0.0, 0.0
    value_ratio = long_value / short_value
    slack = (1 + MAX_IDEAL_NET_FRACTION) / (1 - MAX_IDEAL_NET_FRACTION)
    ratio = min(max(long_risk / short_risk, value_ratio / slack), value_ratio * slack)
    return 2 / (1 + ratio), 2 * ratio / (1 + ratio)


@compile_inline_kernel
def _has_drifted(lots: int, ideal_lots: int) -> bool:
    if not ideal_lots:
        return lots != 0
    return abs(lots - ideal_lots) > max(REBALANCE_BAND * abs(ideal_lots), 1.0)


@compile_inline_kernel
def _restore_positions(targets: Targets, excess: float, tolerance: float, in_risk: bool) -> None:
    """Restore the positions that reduce `excess` most, until it is within `tolerance`.

    Both are values, or with `in_risk` values over weights.
    """
    while abs(excess) > tolerance:
        best_index = -1
        best_excess = excess
        for index in range(len(targets)):
            target = targets[index]
            if target.lots != target.ideal_lots:
                change = (target.ideal_lots - target.lots) * target.lot_value
                if in_risk:
                    change /= target.weight
                if abs(excess + change) < abs(best_excess):
                    best_index = index
                    best_excess = excess + change
        if best_index < 0:
            return
        targets[best_index].lots = targets[best_index].ideal_lots
        excess = best_excess


@compile_inline_kernel
def _restore_balance(targets: Targets, buying_power: float) -> None:
    """Bring the net risk near that of the ideal positions, and then the net value near 0."""
    excess_risk = 0.0
    square_sum = 0.0
    for index in range(len(targets)):
        target = targets[index]
        if target.weight:
            risk = target.lots * target.lot_value / target.weight
            ideal_value = EXPOSURES[target.exposure_index] * target.share * buying_power
            excess_risk += risk - ideal_value / target.weight
            square_sum += risk * risk
    _restore_positions(targets, excess_risk, IMBALANCE_TOLERANCE * np.sqrt(square_sum), True)

    net_value = 0.0
    gross_value = 0.0
    for index in range(len(targets)):
        value = targets[index].lots * targets[index].lot_value
        net_value += value
        gross_value += abs(value)
    _restore_positions(targets, net_value, MAX_NET_FRACTION * gross_value, False)


@compile_inline_kernel
def _limit_gross_exposure(accounts: Accounts, targets: Targets, max_gross: float) -> None:
    """Keep the gross value within `max_gross`, even if only the orders that add to it fill."""
    target_gross = 0.0
    has_order = False
    for index in range(len(targets)):
        target = targets[index]
        if target.is_deciding:
            target.denied_lots = 0
        # The listings of this round make room for an order that was cut in another.
        target_gross += (abs(target.lots) + target.denied_lots) * target.lot_value
        has_order |= target.denied_lots > 0
        has_order |= target.is_deciding and target.lots != accounts[index].lots
    if not has_order:
        return

    committed_gross = 0.0
    added_gross = 0.0
    for index in range(len(targets)):
        target = targets[index]
        if target_gross > max_gross:
            target.lots = target.ideal_lots
        held_lots = abs(accounts[index].lots)
        added_value = max(abs(target.lots) - held_lots, 0) * target.lot_value
        committed_gross += held_lots * target.lot_value
        if target.is_deciding:
            added_gross += added_value
        else:
            committed_gross += added_value
    if not added_gross or committed_gross + added_gross <= max_gross:
        return

    fraction = max(max_gross - committed_gross, 0.0) / added_gross
    for index in range(len(targets)):
        target = targets[index]
        held_lots = abs(accounts[index].lots)
        added_lots = abs(target.lots) - held_lots
        if target.is_deciding and added_lots > 0:
            target.denied_lots = added_lots - int(fraction * added_lots)
            target.lots -= np.sign(target.lots) * target.denied_lots


@compile_inline_kernel
def size_orders(
    rules: PortfolioRules,
    configs: NDArray[Any],
    accounts: Accounts,
    targets: Targets,
    equity: float,
) -> None:
    """Fill in the outputs of `targets`. A listing that is not deciding keeps its pending order."""
    long_scale = 1.0
    short_scale = 1.0
    if rules.market_neutral:
        long_scale, short_scale = _balance_sides(targets)
    for index in range(len(targets)):
        target = targets[index]
        account = accounts[index]
        config = configs[index]
        target.lot_value = target.close * config.lot_size * config.point_value
        is_long = EXPOSURES[target.exposure_index] > 0
        target.share = target.weight * (long_scale if is_long else short_scale)
        if not target.is_deciding:
            target.lots = account.order_lots if account.has_order else account.lots
            target.ideal_lots = target.lots
            continue
        target.ideal_lots = compute_target_lots(
            config, equity * target.share, target.exposure_index, target.close
        )
        target.lots = account.lots
        has_drifted = rules.rebalances and _has_drifted(account.lots, target.ideal_lots)
        if has_drifted or needs_sizing(account, target.exposure_index):
            target.lots = target.ideal_lots
    if rules.market_neutral:
        _restore_balance(targets, rules.leverage * equity)
    _limit_gross_exposure(accounts, targets, rules.leverage * equity * (1 + GROSS_TOLERANCE))
