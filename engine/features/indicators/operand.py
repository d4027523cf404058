"""The value of an expression on every bar, and the operations within one bar.

A price is in the units of its own bar, so it does not depend on where the file starts. An operand
also carries the adjustment that makes it continuous across rolls, dividends and splits, which the
functions of earlier bars apply and then undo.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.array_types import FloatArray

# Values that agree to this relative tolerance are equal, so that rounding never breaks a tie.
RELATIVE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Operand:
    """Each field is an array or a scalar. `values * scale + offset` is the adjusted series."""

    values: Any  # NaN where there is no value
    scale: Any = 1.0  # an array for a price or a volume
    offset: Any = 0.0  # an array for the logarithm of one

    @property
    def is_constant(self) -> bool:
        return np.ndim(self.values) == 0

    def compute_adjusted_values(self) -> FloatArray:
        return np.asarray(self.values * self.scale + self.offset)


def _select_scale(x: Operand, y: Operand) -> Any:
    """The terms of a sum have one unit, which is that of the first price among them."""
    return x.scale if np.ndim(x.scale) else y.scale


def _build_common_operand(values: FloatArray, x: Operand, y: Operand) -> Operand:
    return Operand(values, _select_scale(x, y), x.offset if np.ndim(x.offset) else y.offset)


def subtract_values(x: Any, y: Any) -> FloatArray:
    difference = x - y
    return np.where(np.abs(difference) <= RELATIVE_TOLERANCE * np.abs(x), 0.0, difference)


def subtract_operands(x: Operand, y: Operand) -> Operand:
    return Operand(subtract_values(x.values, y.values), _select_scale(x, y), x.offset - y.offset)


def _add_operands(x: Operand, y: Operand) -> Operand:
    return subtract_operands(x, Operand(-y.values, y.scale, -y.offset))


def _multiply_operands(x: Operand, y: Operand) -> Operand:
    if x.is_constant:
        x, y = y, x
    offset = x.offset * y.values if y.is_constant else 0.0
    return Operand(x.values * y.values, x.scale * y.scale, offset)


def divide_operands(x: Operand, y: Operand) -> Operand:
    offset = x.offset / y.values if y.is_constant else 0.0
    return Operand(x.values / y.values, x.scale / y.scale, offset)


def _mask_missing(values: Any, *operands: Operand) -> FloatArray:
    for operand in operands:
        values = np.where(np.isnan(operand.values), np.nan, values)
    return np.asarray(values)


def _raise_to_power(x: Operand, y: Operand) -> Operand:
    scale = x.scale**y.values if y.is_constant else 1.0
    return Operand(_mask_missing(x.values**y.values, x, y), scale)


def _select_by_condition(condition: Operand, x: Operand, y: Operand) -> Operand:
    values = np.where(condition.values != 0, x.values, y.values)
    return _build_common_operand(_mask_missing(values, condition), x, y)


def _define_comparison(compare: np.ufunc) -> Callable[[Operand, Operand], Operand]:
    return lambda x, y: Operand(
        _mask_missing(compare(subtract_values(x.values, y.values), 0), x, y)
    )


OPERATIONS: dict[str, Callable[..., Operand]] = {
    "+": _add_operands,
    "-": subtract_operands,
    "*": _multiply_operands,
    "/": divide_operands,
    "**": _raise_to_power,
    "<": _define_comparison(np.less),
    "<=": _define_comparison(np.less_equal),
    ">": _define_comparison(np.greater),
    ">=": _define_comparison(np.greater_equal),
    "==": _define_comparison(np.equal),
    "!=": _define_comparison(np.not_equal),
    "and": lambda x, y: Operand(_mask_missing(np.logical_and(x.values, y.values), x, y)),
    "or": lambda x, y: Operand(_mask_missing(np.logical_or(x.values, y.values), x, y)),
    "abs": lambda x: replace(x, values=np.abs(x.values), offset=0.0),
    "sign": lambda x: Operand(np.sign(x.values)),
    "sqrt": lambda x: Operand(np.sqrt(x.values), np.sqrt(x.scale)),
    "log": lambda x: Operand(np.log(x.values), offset=np.log(x.scale)),
    "exp": lambda x: Operand(np.exp(x.values), np.exp(x.offset)),
    "tanh": lambda x: Operand(np.tanh(x.values)),
    "min": lambda x, y: _build_common_operand(np.minimum(x.values, y.values), x, y),
    "max": lambda x, y: _build_common_operand(np.maximum(x.values, y.values), x, y),
    "where": _select_by_condition,
}
