"""The rows of a joined file, ordered by the time at which each becomes known."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.setting_enums import TimestampPosition

FINGERPRINT_DECIMALS = 6  # of an adjustment's log ratio, whose last bits depend on earlier rows


@dataclass(frozen=True)
class JoinedSeries:
    known_times: IntArray  # Unix nanoseconds; they never decrease
    columns: dict[str, FloatArray]  # those that indicators read, unadjusted
    adjustment_factors: dict[str, FloatArray]  # of the prices and the volume of an instrument
    period_ns: int  # the usual interval between rows
    timestamp_position: TimestampPosition
    is_zone_assumed: bool = False  # the rows are intraday, and nothing states their time zone

    def __len__(self) -> int:
        return len(self.known_times)

    def slice_by_time(self, start_ns: int, end_ns: int) -> "JoinedSeries":
        """Return the rows that become known from `start_ns` to `end_ns` inclusive."""
        rows = slice(*np.searchsorted(self.known_times, [start_ns, end_ns + 1]))
        return replace(
            self,
            known_times=self.known_times[rows],
            columns={name: values[rows] for name, values in self.columns.items()},
            adjustment_factors={name: each[rows] for name, each in self.adjustment_factors.items()},
        )

    def find_known_rows(self, times: IntArray) -> IntArray:
        """Return the index of the latest row that is known at each of `times`, or -1."""
        return np.searchsorted(self.known_times, times, side="right") - 1

    def align_values(self, values: FloatArray, times: IntArray) -> FloatArray:
        """Return the latest of `values`, one for each row, that is known at each of `times`."""
        return np.append(values, np.nan)[self.find_known_rows(times)]

    def compute_fingerprint(self) -> str:
        digest = hashlib.sha256(self.known_times.tobytes())
        for values in self.columns.values():
            digest.update(values.tobytes())
        for factors in self.adjustment_factors.values():
            log_ratios = np.diff(np.log(factors)).round(FINGERPRINT_DECIMALS)
            digest.update((log_ratios + 0.0).tobytes())  # the sum turns -0.0 into 0.0
        return digest.hexdigest()


Joins = dict[str, JoinedSeries]
