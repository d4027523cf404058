"""Relate the adjusted closes of overlapping files, which each download scales to its own end."""

import numpy as np
import pandas as pd

from engine.array_types import FloatArray, IntArray
from engine.data.loading.source_rows import SourceRows


def compute_adjustment_bases(
    rows: SourceRows, adjusted_closes: FloatArray, row_indices: IntArray
) -> FloatArray:
    """Return the scale of the adjusted close at each of `row_indices`, relative to the first.

    `adjusted_closes` is parallel to `rows`, and `row_indices` are the kept rows in time order.
    Where those switch files, a bar that both files hold gives the change of scale.
    """
    ratios = np.where(adjusted_closes > 0, adjusted_closes / rows.values[3], np.nan)
    is_dropped = np.isfinite(ratios)
    is_dropped[row_indices] = False
    dropped_keys = [rows.file_indices[is_dropped], rows.times[is_dropped]]
    dropped_ratios = pd.Series(ratios[is_dropped]).groupby(dropped_keys).first()

    def get_repeated_ratios(file_rows: IntArray, time_rows: IntArray) -> FloatArray:
        """Return the ratios in the files of `file_rows` at the times of `time_rows`, or NaN."""
        keys = pd.MultiIndex.from_arrays([rows.file_indices[file_rows], rows.times[time_rows]])
        return np.asarray(dropped_ratios.reindex(keys), np.float64)

    switch_indices = np.flatnonzero(np.diff(rows.file_indices[row_indices])) + 1
    earlier_rows = row_indices[switch_indices - 1]
    later_rows = row_indices[switch_indices]
    earlier_changes = get_repeated_ratios(later_rows, earlier_rows) / ratios[earlier_rows]
    later_changes = ratios[later_rows] / get_repeated_ratios(earlier_rows, later_rows)
    switch_changes = np.where(np.isfinite(earlier_changes), earlier_changes, later_changes)
    scale_changes = np.ones(len(row_indices))
    scale_changes[switch_indices] = np.where(np.isfinite(switch_changes), switch_changes, 1)
    return scale_changes.cumprod()
