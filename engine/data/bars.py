"""Validated OHLCV bars in chronological order."""

import hashlib
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.setting_enums import TimestampPosition
from engine.setting_parsers import parse_session_start

SECOND_NS = 10**9
MINUTE_NS = 60 * SECOND_NS
HOUR_NS = 3600 * SECOND_NS
DAY_NS = 86_400 * SECOND_NS
YEAR_NS = 365.25 * DAY_NS
PRICE_COLUMNS = ("open", "high", "low", "close")
OHLCV_COLUMNS = (*PRICE_COLUMNS, "volume")


def to_unix_nanoseconds(timestamp: datetime) -> int:
    return pd.Timestamp(timestamp).value


def convert_to_local_times(times: IntArray, timezone: str) -> IntArray:
    """Convert Unix nanoseconds to naive local time in `timezone`."""
    if timezone == "UTC":
        return times
    timestamps = pd.DatetimeIndex(times.view("M8[ns]"), tz="UTC").tz_convert(timezone)
    return timestamps.tz_localize(None).to_numpy().view(np.int64)


def convert_to_utc(local_times_ns: IntArray, timezone: str) -> IntArray:
    """Convert to Unix nanoseconds. An ambiguous local time resolves to daylight saving time."""
    if timezone == "UTC":
        return local_times_ns.copy()
    is_daylight_saving = np.ones(len(local_times_ns), bool)
    timestamps = pd.DatetimeIndex(local_times_ns.view("M8[ns]")).tz_localize(
        timezone, ambiguous=is_daylight_saving, nonexistent="shift_forward"
    )
    return timestamps.tz_convert(None).to_numpy(copy=True).view(np.int64)


def round_up_end_times(times: IntArray, bar_duration_ns: int) -> IntArray:
    """Replace each inclusive end time, such as 09:59:59 or 09:59:59.999, with the exclusive one."""
    if bar_duration_ns % MINUTE_NS == 0:
        remainders = -times % MINUTE_NS
        tolerance_ns = SECOND_NS
    else:
        remainders = -times % SECOND_NS
        tolerance_ns = min(SECOND_NS, bar_duration_ns) // 1000
    return np.where(remainders <= tolerance_ns, times + remainders, times)


class Roll(NamedTuple):
    """A change of futures contract, from `old` to `new`."""

    time: int  # timestamp of the new contract's first bar in the series
    old: str
    new: str
    price: float  # price of the new contract at the close of the old contract's last bar


class CorporateAction(NamedTuple):
    """A dividend, a split or both, which take effect before the bar at `time` opens."""

    time: int  # timestamp of the first bar that trades without the entitlement
    dividend: float = 0.0  # cash per share after the split, in the unit of the bars' prices
    split_ratio: float = 1.0  # new shares per old share


@dataclass(frozen=True)
class Bars:
    """Bar columns. Prices jump at a roll, dividend or split; those of `adjusted` do not."""

    times: IntArray  # the source file's timestamps, as Unix nanoseconds
    open: FloatArray
    high: FloatArray
    low: FloatArray
    close: FloatArray
    volume: FloatArray
    timezone: str = "UTC"
    symbol: str | None = None
    extras: dict[str, FloatArray] = field(default_factory=dict)  # user-supplied feature columns
    rolls: tuple[Roll, ...] = ()
    corporate_actions: tuple[CorporateAction, ...] = ()  # at most one per bar, in time order
    timestamp_position: TimestampPosition = TimestampPosition.START
    session_start: str = "00:00"  # in the syntax of the setting

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | IntArray) -> "Bars":
        columns = {name: getattr(self, name)[rows] for name in ("times", *OHLCV_COLUMNS)}
        times = columns["times"]

        def is_in_range(event: Roll | CorporateAction) -> bool:
            return len(times) > 0 and bool(times[0] < event.time <= times[-1])

        return replace(
            self,
            extras={name: values[rows] for name, values in self.extras.items()},
            rolls=tuple(filter(is_in_range, self.rolls)),
            corporate_actions=tuple(filter(is_in_range, self.corporate_actions)),
            **columns,
        )

    @cached_property
    def roll_prices(self) -> FloatArray:
        """Each roll's price at the index of its bar, and 0 elsewhere."""
        prices = np.zeros(len(self))
        for roll in self.rolls:
            prices[np.searchsorted(self.times, roll.time)] = roll.price
        return prices

    @cached_property
    def dividends(self) -> FloatArray:
        """Each dividend at the index of its bar, and 0 elsewhere."""
        dividends = np.zeros(len(self))
        for action in self.corporate_actions:
            dividends[np.searchsorted(self.times, action.time)] = action.dividend
        return dividends

    @cached_property
    def split_ratios(self) -> FloatArray:
        """Each split's ratio at the index of its bar, and 0 elsewhere."""
        ratios = np.zeros(len(self))
        for action in self.corporate_actions:
            if action.split_ratio != 1:
                ratios[np.searchsorted(self.times, action.time)] = action.split_ratio
        return ratios

    @cached_property
    def share_counts(self) -> FloatArray:
        """The number of shares that one share of the first bar has become through splits."""
        return np.where(self.split_ratios > 0, self.split_ratios, 1.0).cumprod()

    @cached_property
    def adjustment_factors(self) -> FloatArray:
        """Per-bar multipliers that turn prices into the value of a holding with its dividends.

        The adjustment is forward, so a roll, dividend or split never changes earlier prices.
        """
        roll_indices = np.flatnonzero(self.roll_prices)
        price_ratios = np.ones(len(self))
        price_ratios[roll_indices] = self.close[roll_indices - 1] / self.roll_prices[roll_indices]
        for action in self.corporate_actions:
            index = np.searchsorted(self.times, action.time)
            price_ratios[index] *= action.split_ratio * (1 + action.dividend / self.close[index])
        return price_ratios.cumprod()

    def get_adjustment_factors(self, column_name: str) -> FloatArray:
        """Return the multipliers that make one of OHLCV_COLUMNS continuous."""
        return 1 / self.share_counts if column_name == "volume" else self.adjustment_factors

    def get_extra_column(self, name: str) -> FloatArray:
        """Return the column of `extras` that has `name`, in any case."""
        return next(values for key, values in self.extras.items() if key.lower() == name.lower())

    @property
    def adjusted(self) -> "Bars":
        """The bars with `adjustment_factors` applied, and volume in shares before any split."""
        if not (self.rolls or self.corporate_actions):
            return self
        columns = {name: getattr(self, name) * self.adjustment_factors for name in PRICE_COLUMNS}
        columns["volume"] = self.volume / self.share_counts
        return replace(self, rolls=(), corporate_actions=(), **columns)

    def to_frame(self) -> pd.DataFrame:
        """Return the adjusted bars and the extra columns, indexed by timestamp."""
        adjusted_bars = self.adjusted
        columns = {name: getattr(adjusted_bars, name) for name in OHLCV_COLUMNS}
        return pd.DataFrame(columns | self.extras, self.timestamps.rename("timestamp"))

    @cached_property
    def bar_duration_ns(self) -> int:
        """The most frequent interval between consecutive timestamps."""
        intervals = np.diff(self.times)
        # An interval with a majority needs no sort.
        if 2 * np.count_nonzero(intervals == intervals[:1]) > len(intervals):
            return int(intervals[0])
        unique_intervals, counts = np.unique(intervals, return_counts=True)
        return int(unique_intervals[counts.argmax()])

    @cached_property
    def timestamps(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.times.view("M8[ns]"), tz="UTC").tz_convert(self.timezone)

    @cached_property
    def start_times(self) -> IntArray:
        """The start of each bar's period, as Unix nanoseconds."""
        if self.timestamp_position == TimestampPosition.START:
            return self.times
        end_times = round_up_end_times(self.times, self.bar_duration_ns)
        if self.bar_duration_ns >= DAY_NS:  # a local day has 23 to 25 hours
            local_end_times = convert_to_local_times(end_times, self.timezone)
            start_times = convert_to_utc(local_end_times - self.bar_duration_ns, self.timezone)
        else:
            start_times = end_times - self.bar_duration_ns
        # A session's last bar may be shorter than the others.
        start_times[1:] = np.maximum(start_times[1:], end_times[:-1])
        return start_times

    @cached_property
    def local_times_ns(self) -> IntArray:
        """`start_times` as naive local time in `timezone`."""
        return convert_to_local_times(self.start_times, self.timezone)

    @cached_property
    def session_times_ns(self) -> IntArray:
        """A local time within each bar, on a clock whose midnight is the start of the session.

        A session that starts after noon is named after the next day, as CME's Sunday evening is.
        """
        start_seconds, session_timezone = parse_session_start(self.session_start)
        timezone = session_timezone or self.timezone
        start_ns = start_seconds * SECOND_NS
        shift_ns = DAY_NS - start_ns if start_ns > DAY_NS // 2 else -start_ns
        if self.bar_duration_ns < DAY_NS:
            return convert_to_local_times(self.start_times, timezone) + shift_ns

        # A vendor that ignores daylight saving time misses the session's boundary by an hour.
        margin_ns = HOUR_NS if start_ns else 0
        if self.timestamp_position == TimestampPosition.END:
            inner_times = self.times - margin_ns - 1
        else:
            inner_times = self.times + margin_ns
        session_times = convert_to_local_times(inner_times, timezone) + shift_ns
        is_plain_date = self.local_times_ns % DAY_NS == 0  # a plain date names its session
        return np.where(is_plain_date, self.local_times_ns, session_times)

    @cached_property
    def trading_days(self) -> IntArray:
        """The session of each bar, in days since the Unix epoch. The values never decrease."""
        return np.maximum.accumulate(self.session_times_ns // DAY_NS)

    @cached_property
    def has_trades(self) -> NDArray[np.bool_]:
        """False for a bar with no volume and no range, once the file has reported any volume."""
        has_volume = self.volume > 0
        has_range = self.high > self.low
        is_before_first_volume = ~np.logical_or.accumulate(has_volume)
        return has_volume | has_range | is_before_first_volume

    def slice_by_time(self, start_time: datetime, end_time: datetime) -> "Bars":
        """Return the bars from `start_time` to `end_time` inclusive, at microsecond resolution."""
        start_ns = to_unix_nanoseconds(start_time)
        stop_ns = to_unix_nanoseconds(end_time) + 1000
        start_index, stop_index = np.searchsorted(self.times, [start_ns, stop_ns])
        return self[start_index:stop_index]

    def compute_fingerprint(self) -> str:
        """Return the SHA-256 digest of the bar values, which is independent of the file format."""
        digest = hashlib.sha256()
        for name in ("times", *OHLCV_COLUMNS):
            digest.update(getattr(self, name).tobytes())
        for values in self.extras.values():
            digest.update(values.tobytes())
        if self.rolls:
            digest.update(self.roll_prices.tobytes())
        if self.corporate_actions:
            digest.update(self.dividends.tobytes())
            digest.update(self.split_ratios.tobytes())
        return digest.hexdigest()


SymbolBars = dict[str, Bars]  # sorted by symbol; one instrument is a single entry


def convert_symbols_to_frame(symbol_bars: SymbolBars, timezone: str) -> pd.DataFrame:
    """Return `Bars.to_frame`, which for several symbols is indexed by timestamp and symbol."""
    frames = {symbol: bars.to_frame() for symbol, bars in symbol_bars.items()}
    if len(frames) == 1:
        return next(iter(frames.values()))
    frames = {symbol: frame.tz_convert(timezone) for symbol, frame in frames.items()}
    return pd.concat(frames, names=["symbol"]).swaplevel().sort_index()


def format_bar_duration(duration_ns: int) -> str:
    """Format `duration_ns` in the largest unit that divides it, such as "15-minute"."""
    for unit_name, unit_ns in (("day", DAY_NS), ("hour", HOUR_NS), ("minute", MINUTE_NS)):
        if duration_ns % unit_ns == 0:
            return f"{duration_ns / unit_ns:g}-{unit_name}"
    return f"{duration_ns / SECOND_NS:g}-second"
