"""What the scorer knows about the future bars of a simulated market."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine.array_types import FloatArray, IntArray

TRUTH_FILE_NAME = "truth.npz"


@dataclass(frozen=True)
class Truth:
    """The arrays from `opens` to `costs` have the shape (bars, symbols), in points per unit held.

    Where a symbol has no bar, its drift and volatility are 0, and its close equals its open.
    """

    times_ns: IntArray  # the start of each bar
    opens: FloatArray
    closes: FloatArray
    drift: FloatArray  # the expected change from open to close
    volatility: FloatArray  # the standard deviation of that change
    costs: FloatArray  # of trading one unit in the bar
    years: float
    # Only a panel has these two.
    symbols: np.typing.NDArray[np.str_] | None = None
    correlation: FloatArray | None = None  # (symbols, symbols)

    def get_correlation(self) -> FloatArray:
        return np.eye(1) if self.correlation is None else self.correlation


def save_truth(truth: Truth, directory: Path) -> None:
    arrays = {name: value for name, value in vars(truth).items() if value is not None}
    np.savez(directory / TRUTH_FILE_NAME, **arrays)


def load_truth(directory: Path) -> Truth:
    with np.load(directory / TRUTH_FILE_NAME) as arrays:
        fields = dict(arrays)
    return Truth(years=float(fields.pop("years")), **fields)
