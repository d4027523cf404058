"""Decide which dividends are still in the prices, and their amounts."""

import math

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.data.bars import Bars
from engine.data.corporate_actions.adjusted_close import AdjustmentSteps
from engine.data.corporate_actions.price_steps import (
    compute_tick_grid_fraction,
    estimate_gap_deviations,
    has_price_drop,
)

LARGE_YIELD = 0.1  # a larger dividend needs a matching drop in price
AMOUNT_TOLERANCE = 0.05  # relative; vendors divide by the close before or after the ex-date
MAX_TRACKING_ERROR = 5e-4  # of `Bars.adjusted`, which reinvests as CRSP does, per dividend
SPLIT_RATIO_ERROR = 5e-4  # a ratio has 4 significant digits
STUDENT_DEGREES_OF_FREEDOM = 4
GRID_BAR_COUNT = 20
# Log odds against "the amounts are as stated, and the prices drop by them", before the drops.
OTHER_SHARE_BASIS_LOG_ODDS = -4.0
ADJUSTED_GRID_LOG_ODDS = 12.0
TRADED_GRID_LOG_ODDS = -6.0
NO_GRID_LOG_ODDS = 1.0


def derive_dividends(
    bars: Bars, steps: AdjustmentSteps, split_ratios: dict[int, float]
) -> dict[int, float]:
    """Return the dividend in each step of the adjusted close that no split accounts for."""
    amounts = {}
    for index in np.flatnonzero(np.nan_to_num(steps.log_steps)).tolist():
        split_ratio = split_ratios.get(index, 1.0)
        total_step = float(steps.log_steps[index])
        log_step = total_step - math.log(split_ratio)
        error = float(steps.errors[index])
        if index in split_ratios:
            error += SPLIT_RATIO_ERROR
        if log_step <= error:
            continue
        if log_step > LARGE_YIELD and not has_price_drop(bars, index, total_step):
            continue
        # Yahoo adjusts by the close before the ex-date, and CRSP by the close on it.
        amount = -bars.close[index - 1] / split_ratio * math.expm1(-log_step)
        crsp_amount = bars.close[index] * math.expm1(log_step)
        is_crsp = _is_whole_cents(crsp_amount) and not _is_whole_cents(amount)
        if is_crsp or abs(crsp_amount - amount) > MAX_TRACKING_ERROR * bars.close[index]:
            amount = crsp_amount
        # Rounding hides the noise of a rescaled column. Rounding twice does so at a tie too.
        four_digit_amount = float(f"{amount:.4g}")
        amounts[index] = float(f"{four_digit_amount:.3g}")
    return amounts


def reconcile_dividends(
    bars: Bars, stated: dict[int, float], derived: dict[int, float], steps: AdjustmentSteps
) -> dict[int, float]:
    """Return `derived`, with each `stated` amount that the adjusted close does not contradict."""
    amounts = dict(derived)
    for index, amount in stated.items():
        tolerance = AMOUNT_TOLERANCE * amount + 2 * steps.errors[index] * bars.close[index]
        is_unknown = np.isnan(steps.log_steps[index])
        if is_unknown or abs(amount - derived.get(index, 0)) <= tolerance:
            amounts[index] = amount
    return amounts


def resolve_stated_dividends(
    bars: Bars,
    stated: dict[int, float],
    split_ratios: dict[int, float],
    applied_ratios: dict[int, float],
) -> dict[int, float]:
    """Return `stated` per share of the prices, or nothing if the prices already include them.

    The most probable reading is chosen from the price drops on the ex-dates and the tick grid.
    """
    indices = np.array(list(stated), np.int64)
    amounts = np.array(list(stated.values()))
    same_day_ratios = np.array([split_ratios.get(index, 1.0) for index in stated])
    previous_closes = bars.close[indices - 1] / same_day_ratios
    drops = 1 - bars.open[indices] / previous_closes
    deviations = estimate_gap_deviations(bars, indices)

    def compute_log_likelihood(candidate_amounts: FloatArray) -> float:
        z_scores = (drops - candidate_amounts / previous_closes) / deviations
        log_terms = np.log1p(z_scores**2 / STUDENT_DEGREES_OF_FREEDOM)
        return float(-(STUDENT_DEGREES_OF_FREEDOM + 1) / 2 * log_terms.sum())

    readings = [
        (amounts, 0.0),
        (amounts / same_day_ratios, OTHER_SHARE_BASIS_LOG_ODDS),
        (amounts * _multiply_later_ratios(indices, split_ratios), OTHER_SHARE_BASIS_LOG_ODDS),
        (amounts / _multiply_later_ratios(indices, applied_ratios), OTHER_SHARE_BASIS_LOG_ODDS),
        (np.zeros_like(amounts), _compute_grid_log_odds(bars, max(stated), applied_ratios)),
    ]
    scores = [compute_log_likelihood(values) + log_odds for values, log_odds in readings]
    best_amounts, _ = readings[int(np.argmax(scores))]
    yields = best_amounts / previous_closes
    is_payable = (yields > 0) & ((yields < LARGE_YIELD) | (drops > yields / 2)) & (yields < 1)
    return dict(zip(indices[is_payable].tolist(), best_amounts[is_payable].tolist(), strict=True))


def _compute_grid_log_odds(bars: Bars, last_index: int, applied_ratios: dict[int, float]) -> float:
    """Return the log odds that the prices include the dividends, the last being at `last_index`.

    Adjusting for a dividend moves all earlier prices off the tick grid.
    """
    start_index = last_index - GRID_BAR_COUNT
    if any(index > start_index for index in applied_ratios):
        return 0.0  # so does adjusting for a split
    earlier_fraction = compute_tick_grid_fraction(bars, start_index, last_index)
    later_fraction = compute_tick_grid_fraction(bars, last_index, last_index + GRID_BAR_COUNT)
    if earlier_fraction > 0.3:
        return TRADED_GRID_LOG_ODDS
    return ADJUSTED_GRID_LOG_ODDS if later_fraction > 0.7 else NO_GRID_LOG_ODDS


def _multiply_later_ratios(indices: IntArray, ratios: dict[int, float]) -> FloatArray:
    """Return, for each of `indices`, the product of the `ratios` at later bars."""
    products = np.ones(len(indices))
    for split_index, ratio in ratios.items():
        products[indices < split_index] *= ratio
    return products


def _is_whole_cents(amount: float) -> bool:
    return abs(amount - round(amount, 2)) < 1e-6
