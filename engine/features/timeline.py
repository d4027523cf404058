"""The steps of a simulation: every time at which a bar of any symbol closes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from engine.array_types import IntArray
from engine.data.bars import Bars, SymbolBars
from engine.data.end_times import compute_end_times
from engine.settings import Settings

MIN_STEP_NS = 1000  # the resolution of a stored time


@dataclass(frozen=True)
class Timeline:
    times: IntArray  # of each step: one instrument's timestamps, or a portfolio's closing times
    trading_days: IntArray  # of each step; they never decrease
    bar_duration_ns: int
    bar_count: int  # that one symbol has between the first step and the last
    timezone: str

    def __len__(self) -> int:
        return len(self.times)

    def get_timestamp(self, step: int) -> pd.Timestamp:
        return pd.Timestamp(int(self.times[step]), tz="UTC").tz_convert(self.timezone)

    def drop_first_bars(self, bar_count: int) -> "Timeline":
        """Return this timeline without the steps of the oldest symbol's first `bar_count` bars."""
        steps = slice(round(bar_count * len(self) / self.bar_count), None)
        return replace(
            self,
            times=self.times[steps],
            trading_days=self.trading_days[steps],
            bar_count=self.bar_count - bar_count,
        )

    def truncate(self, step_count: int) -> "Timeline":
        steps = slice(step_count)
        return replace(self, times=self.times[steps], trading_days=self.trading_days[steps])


def build_instrument_timeline(bars: Bars) -> Timeline:
    return Timeline(bars.times, bars.trading_days, bars.bar_duration_ns, len(bars), bars.timezone)


def build_portfolio_timeline(
    symbol_bars: SymbolBars, settings: Settings
) -> tuple[Timeline, dict[str, IntArray]]:
    """Return the timeline, and the step at which each bar of each symbol closes."""
    end_times = {
        symbol: _separate_equal_times(compute_end_times(bars, settings.for_symbol(symbol)))
        for symbol, bars in symbol_bars.items()
    }
    times = np.unique(np.concatenate(list(end_times.values())))
    bar_steps = {symbol: np.searchsorted(times, values) for symbol, values in end_times.items()}
    trading_days = np.full(len(times), np.iinfo(np.int64).min)
    for symbol, steps in bar_steps.items():
        trading_days[steps] = np.maximum(trading_days[steps], symbol_bars[symbol].trading_days)

    # The oldest symbol sets the pace, so that one that lists later does not move the folds.
    oldest_times = min(end_times.values(), key=lambda values: (values[0], -len(values)))
    timeline = Timeline(
        times=times,
        trading_days=np.maximum.accumulate(trading_days),
        bar_duration_ns=next(iter(symbol_bars.values())).bar_duration_ns,
        bar_count=round(len(oldest_times) * (np.ptp(times) / np.ptp(oldest_times))),
        timezone=settings.timezone,
    )
    return timeline, bar_steps


def _separate_equal_times(times: IntArray) -> IntArray:
    """Delay each time as little as makes it later than the one before."""
    offsets = MIN_STEP_NS * np.arange(len(times))
    return np.maximum.accumulate(times - offsets) + offsets
