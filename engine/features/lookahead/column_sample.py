"""One extra feature column, aligned with the prices that it is tested against."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.data.bars import DAY_NS, Bars
from engine.features.lookahead.correlation import MARGIN_STANDARD_ERRORS, standardise_ranks

MAX_BOUNCE_BARS = 50_000


@dataclass(frozen=True)
class ColumnSample:
    """Equally long arrays with one element per bar. The log prices are adjusted."""

    values: FloatArray
    closes: FloatArray  # unadjusted, like a column that holds a price
    log_opens: FloatArray
    log_highs: FloatArray
    log_lows: FloatArray
    log_closes: FloatArray
    utc_times_ns: IntArray
    local_times_ns: IntArray
    trading_days: IntArray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | IntArray) -> "ColumnSample":
        return ColumnSample(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def returns(self) -> FloatArray:
        """The log return from the previous close to each close."""
        return np.diff(self.log_closes, prepend=self.log_closes[0])

    @cached_property
    def predictors(self) -> dict[str, FloatArray]:
        """Each transform of the column that can encode a later price, by its name in errors."""
        return {
            "value": self.values,
            "change": np.diff(self.values, prepend=self.values[0]),
            "distance from the close": self.values - self.closes,
        }

    @cached_property
    def open_bounce_share(self) -> float:
        """The share of the variance of open-to-close returns that reverses the previous bar.

        It is 0 unless each open repeats the previous close, and so its side of the spread.
        """
        sample = self[-MAX_BOUNCE_BARS:]
        body_ranks = standardise_ranks(sample.log_closes - sample.log_opens)
        correlation = float(standardise_ranks(sample.returns)[:-1] @ body_ranks[1:]) / len(sample)
        return max(0.0, -correlation - MARGIN_STANDARD_ERRORS / math.sqrt(len(sample)))

    @cached_property
    def months(self) -> IntArray:
        """The month of each bar's trading day, in months since the Unix epoch."""
        return self.trading_days.astype("M8[D]").astype("M8[M]").astype(np.int64)

    @cached_property
    def seasons(self) -> IntArray:
        """The time of day of intraday bars, or the index of a longer bar within its month."""
        if (np.diff(self.trading_days) == 0).mean() > 0.25:
            return self.local_times_ns % DAY_NS
        return np.arange(len(self)) - np.searchsorted(self.months, self.months)


def build_column_sample(bars: Bars, column_name: str) -> ColumnSample:
    """Return the bars on which `bars.extras[column_name]` can be tested.

    Stale bars are dropped, because any live series predicts how a stale price catches up. So are
    the bars after the column's last change, which hold a forward-filled value.
    """
    values = bars.extras[column_name]
    adjusted_bars = bars.adjusted
    sample = ColumnSample(
        values=values,
        closes=bars.close,
        log_opens=np.log(adjusted_bars.open),
        log_highs=np.log(adjusted_bars.high),
        log_lows=np.log(adjusted_bars.low),
        log_closes=np.log(adjusted_bars.close),
        utc_times_ns=bars.start_times,
        local_times_ns=bars.local_times_ns,
        trading_days=bars.trading_days,
    )
    repeats_close = np.diff(bars.close, prepend=np.nan) == 0
    is_stale = repeats_close & (bars.high == bars.low)
    rows = np.flatnonzero(np.isfinite(values) & ~is_stale)
    change_indices = np.flatnonzero(np.diff(values[rows])) + 1
    if len(change_indices) == 0:
        return sample[:0]
    # The last value is kept for as long as the longest earlier one.
    max_run_length = np.diff(change_indices, prepend=0).max()
    return sample[rows[: change_indices[-1] + max_run_length]]
