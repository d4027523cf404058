"""Combine a file's adjusted close, dividend and split columns into corporate actions."""

from dataclasses import replace

import numpy as np

from engine.array_types import FloatArray
from engine.data.bars import DAY_NS, Bars, CorporateAction
from engine.data.corporate_actions.adjusted_close import AdjustmentSteps, find_adjustment_steps
from engine.data.corporate_actions.dividends import (
    derive_dividends,
    reconcile_dividends,
    resolve_stated_dividends,
)
from engine.data.corporate_actions.price_steps import find_stated_actions
from engine.data.corporate_actions.splits import derive_splits, resolve_stated_splits
from engine.text import format_count

MAX_SPLIT_COUNT = 5  # a column with more splits than both limits holds something else
MAX_SPLITS_PER_DAY = 0.05


def attach_corporate_actions(
    bars: Bars, action_columns: dict[str, FloatArray], repairs: list[str]
) -> Bars:
    """Return `bars` with the actions that are still in its prices, and report them in `repairs`."""
    if not action_columns:
        return bars
    stated_ratios = _read_stated_splits(bars, action_columns.get("split"), repairs)
    stated_amounts = _read_stated_dividends(bars, action_columns.get("dividend"), repairs)
    stated_indices = [*stated_ratios, *stated_amounts]
    steps = _read_steps(bars, action_columns, stated_indices, repairs)

    split_ratios, applied_ratios = resolve_stated_splits(bars, stated_ratios, steps)
    amounts = {}
    if steps is not None:
        split_ratios = derive_splits(bars, steps) | split_ratios
        applied_ratios = _exclude_indices(applied_ratios, split_ratios)
        amounts = derive_dividends(bars, steps, split_ratios)
        _report_unexplained_steps(steps, [*split_ratios, *amounts], repairs)
    if applied_ratios:
        split_count = format_count(len(applied_ratios), "split")
        repairs.append(f"Skipped {split_count} that the prices already include.")

    # An adjusted close with few of the stated dividends is adjusted for splits only.
    is_confirmed = bool(amounts.keys() & stated_amounts) or 2 * len(amounts) > len(stated_amounts)
    if steps is not None and is_confirmed:
        amounts = reconcile_dividends(bars, stated_amounts, amounts, steps)
        skip_reason = "that the adjusted close does not show"
    else:
        if stated_amounts:
            amounts |= resolve_stated_dividends(bars, stated_amounts, split_ratios, applied_ratios)
        skip_reason = "by which the prices do not drop, as in prices that are already adjusted"
    skipped_count = len(_exclude_indices(stated_amounts, amounts))
    if skipped_count:
        repairs.append(f"Skipped {format_count(skipped_count, 'stated dividend')} {skip_reason}.")

    actions = tuple(
        CorporateAction(
            int(bars.times[index]), amounts.get(index, 0.0), split_ratios.get(index, 1.0)
        )
        for index in sorted({*amounts, *split_ratios})
    )
    if not actions:
        return bars
    counts = {"dividend": len(amounts), "split": len(split_ratios)}
    descriptions = [format_count(count, noun) for noun, count in counts.items() if count]
    repairs.append(f"Adjusted for {' and '.join(descriptions)}.")
    return replace(bars, corporate_actions=actions)


def _read_stated_splits(
    bars: Bars, ratios: FloatArray | None, repairs: list[str]
) -> dict[int, float]:
    if ratios is None:
        return {}
    _report_negative_values(ratios, "split", repairs)
    ratios = np.where(ratios > 0, ratios, 1)
    stated_ratios = find_stated_actions(bars, np.where(ratios == 1, 0, ratios), np.log(ratios))
    day_count = (bars.times[-1] - bars.times[0]) / DAY_NS
    if len(stated_ratios) > max(MAX_SPLIT_COUNT, MAX_SPLITS_PER_DAY * day_count):
        repairs.append(
            f"Ignored the split column: it has a ratio on {len(stated_ratios):,} days; expected "
            "0, 1 or an empty cell except on the day of a split."
        )
        return {}
    return stated_ratios


def _read_stated_dividends(
    bars: Bars, amounts: FloatArray | None, repairs: list[str]
) -> dict[int, float]:
    if amounts is None:
        return {}
    _report_negative_values(amounts, "dividend", repairs)
    return find_stated_actions(bars, amounts, amounts / bars.close)


def _read_steps(
    bars: Bars, action_columns: dict[str, FloatArray], stated_indices: list[int], repairs: list[str]
) -> AdjustmentSteps | None:
    adjusted_closes = action_columns.get("adjusted_close")
    if adjusted_closes is None or np.isnan(adjusted_closes).all():
        return None
    has_stated_action = np.zeros(len(bars), bool)
    has_stated_action[stated_indices] = True
    bases = action_columns.get("adjustment_base", np.ones(len(bars)))
    steps = find_adjustment_steps(bars.close, adjusted_closes, bases, has_stated_action)
    if steps is None:
        repairs.append(
            "Ignored the adjusted close: expected the close times a factor that changes only at "
            "dividends and splits. Only dividend and split columns are used."
        )
    return steps


def _report_unexplained_steps(
    steps: AdjustmentSteps, action_indices: list[int], repairs: list[str]
) -> None:
    step_indices = np.flatnonzero(np.nan_to_num(steps.log_steps))
    unexplained_count = len(np.setdiff1d(step_indices, action_indices))
    if unexplained_count:
        repairs.append(
            f"Ignored {format_count(unexplained_count, 'step')} in the adjusted close that no "
            "dividend or split explains."
        )


def _report_negative_values(values: FloatArray, role: str, repairs: list[str]) -> None:
    negative_count = int(np.count_nonzero(values < 0))
    if negative_count:
        value_count = format_count(negative_count, "negative value")
        repairs.append(f"Ignored {value_count} in the {role} column.")


def _exclude_indices(values: dict[int, float], excluded: dict[int, float]) -> dict[int, float]:
    return {index: value for index, value in values.items() if index not in excluded}
