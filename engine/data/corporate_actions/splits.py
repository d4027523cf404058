"""Decide which splits are still in the prices, and their ratios."""

import math

import numpy as np

from engine.data.bars import Bars
from engine.data.corporate_actions.adjusted_close import AdjustmentSteps
from engine.data.corporate_actions.price_steps import (
    compute_price_drop,
    compute_tick_grid_fraction,
    estimate_gap_deviations,
    has_price_drop,
)

MIN_SPLIT_STEP = 0.18  # as a log ratio, just under 6 for 5; a smaller step is paid as a dividend
MIN_REVERSE_SPLIT_STEP = 0.04
MAX_DENOMINATOR = 5
MAX_SAME_DAY_YIELD = 0.03  # a dividend that shares its step with a split
STATED_RATIO_TOLERANCE = 0.002  # 0.333 stands for 1 for 3
CLEAR_STEP_IN_DEVIATIONS = 8
GRID_BAR_COUNT = 20


def resolve_stated_splits(
    bars: Bars, stated_ratios: dict[int, float], steps: AdjustmentSteps | None
) -> tuple[dict[int, float], dict[int, float]]:
    """Return the splits that are in the prices and those that the vendor applied, by bar index."""
    split_ratios = {}
    applied_ratios = {}
    deviations = estimate_gap_deviations(bars, np.array(list(stated_ratios), np.int64))
    for (index, stated_ratio), deviation in zip(stated_ratios.items(), deviations, strict=True):
        if stated_ratio < 1:
            stated_ratio = _find_simple_ratio(stated_ratio, STATED_RATIO_TOLERANCE) or stated_ratio
        split = _find_split(bars, index, stated_ratio, float(deviation), steps)
        if split is None:
            applied_ratios[index] = stated_ratio
        else:
            split_index, ratio = split
            split_ratios[split_index] = ratio
    return split_ratios, applied_ratios


def derive_splits(bars: Bars, steps: AdjustmentSteps) -> dict[int, float]:
    """Return a split for each large step of the adjusted close that the prices confirm."""
    is_large = (steps.log_steps > MIN_SPLIT_STEP) | (steps.log_steps < -MIN_REVERSE_SPLIT_STEP)
    split_ratios = {}
    for index in np.flatnonzero(is_large).tolist():
        log_step = float(steps.log_steps[index])
        if not has_price_drop(bars, index, log_step):
            continue
        ratio = math.exp(log_step)
        half_yield = MAX_SAME_DAY_YIELD / 2
        split_ratios[index] = (
            _find_simple_ratio(ratio, float(steps.errors[index]))
            or _find_simple_ratio(ratio * math.exp(-half_yield), half_yield)
            or float(f"{ratio:.4g}")
        )
    return split_ratios


def _find_split(
    bars: Bars, index: int, stated_ratio: float, deviation: float, steps: AdjustmentSteps | None
) -> tuple[int, float] | None:
    """Return the bar index and ratio of the price step for a stated split, if there is one."""
    ratios = (stated_ratio, 1 / stated_ratio)
    step_size = abs(math.log(stated_ratio))
    if steps is not None:
        for ratio in ratios:
            if abs(steps.log_steps[index] - math.log(ratio)) < step_size / 2:
                return index, ratio

    # An ordinary gap can resemble a small split, so other evidence takes precedence.
    if step_size < min(MIN_SPLIT_STEP, CLEAR_STEP_IN_DEVIATIONS * deviation):
        if steps is not None and steps.log_steps[index] == 0:
            return None
        earlier_fraction = compute_tick_grid_fraction(bars, index - GRID_BAR_COUNT, index)
        last_fraction = compute_tick_grid_fraction(bars, len(bars) - 2, len(bars))
        if earlier_fraction < 0.3 < last_fraction:
            return None
        ratios_to_test = ratios if step_size > 4 * deviation else ratios[:1]
    else:
        ratios_to_test = ratios
    for ratio in ratios_to_test:
        if has_price_drop(bars, index, math.log(ratio)):
            return index, ratio
    if step_size < MIN_SPLIT_STEP:
        return None

    # Some vendors date a split by the last bar before it, or by the bar after its first.
    for neighbour in (index + 1, index - 1):
        if not 0 < neighbour < len(bars):
            continue
        for ratio in ratios:
            drop = compute_price_drop(bars, neighbour, step_size)
            if abs(drop - math.log(ratio)) < step_size / 5:
                return neighbour, ratio
    return None


def _find_simple_ratio(ratio: float, tolerance: float) -> float | None:
    """Return the simplest fraction other than 1 within the relative `tolerance` of `ratio`."""
    magnitude = max(ratio, 1 / ratio)
    for denominator in range(1, MAX_DENOMINATOR + 1):
        numerator = round(magnitude * denominator)
        if numerator > denominator and abs(numerator / denominator / magnitude - 1) <= tolerance:
            return numerator / denominator if ratio > 1 else denominator / numerator
    return None
