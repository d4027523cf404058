"""Element-wise array arithmetic shared by features and statistics."""

import numpy as np

from engine.array_types import FloatArray


def divide_or_zero(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Divide element-wise, giving 0 where `denominator` <= 0, as for zero variance or volume."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
