"""Sums of each signal by period and by gate bin, from which every candidate is regressed."""

import numpy as np
from numpy.typing import NDArray

from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.compiled import compile_kernel
from engine.features.forecast.candidates import Candidates
from engine.features.forecast.prediction import find_bins


@compile_kernel(nogil=True)
def _accumulate_sums(
    signals: Float32Matrix,
    bins: NDArray[np.uint8],
    bin_offsets: IntArray,
    weights: FloatArray,
    period_bounds: IntArray,
) -> FloatArray:
    sums = np.zeros((len(period_bounds), bin_offsets[-1], signals.shape[1]))
    products = np.empty(signals.shape[1])
    for period in range(1, len(period_bounds)):
        sums[period] = sums[period - 1]
        for row in range(period_bounds[period - 1], period_bounds[period]):
            for signal in range(len(products)):
                products[signal] = signals[row, signal] * weights[row]
            for gate in range(bins.shape[1]):
                bin_index = bin_offsets[gate] + bins[row, gate]
                for signal in range(len(products)):
                    sums[period, bin_index, signal] += products[signal]
    return sums


class HistogramBuilder:
    """Bins the rows of a training window once. `period_bounds` run from 0 to the row count."""

    def __init__(
        self, z_scores: Float32Matrix, candidates: Candidates, period_bounds: IntArray
    ) -> None:
        self.period_bounds = period_bounds
        self.bin_offsets = np.cumsum([0, *(len(gate.edges) + 1 for gate in candidates.gates)])
        self._signals = np.ones((len(z_scores), len(candidates.signal_columns) + 1), np.float32)
        self._signals[:, :-1] = z_scores[:, candidates.signal_columns]
        self._bins = np.zeros((len(z_scores), len(candidates.gates)), np.uint8)
        for index, gate in enumerate(candidates.gates):
            if gate.column is not None:
                self._bins[:, index] = find_bins(z_scores[:, gate.column], gate.edges)

    def compute_sums(self, weights: FloatArray, power: int = 1) -> FloatArray:
        """Return the sums of weights * signal ** power, as (bounds, bins of all gates, signals).

        Each is over the rows before one of `period_bounds`.
        """
        signals = self._signals if power == 1 else self._signals**power
        return _accumulate_sums(signals, self._bins, self.bin_offsets, weights, self.period_bounds)
