"""Read a perpetual future's funding payments from a CSV file."""

import csv
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from engine.array_types import FloatArray, IntArray
from engine.errors import InputError

MAX_MEDIAN_RATE = 0.003  # per payment; a typical one is 0.0001
EXPECTED_LAYOUT = "expected a time and a rate for each payment, such as 2024-01-01 08:00,0.0001"


@dataclass(frozen=True)
class FundingHistory:
    times: IntArray  # ascending Unix nanoseconds
    rates: FloatArray  # the fraction of a position's value that longs pay shorts

    @property
    def covered_range(self) -> tuple[int, int]:
        """The times between which the file lacks no payment: up to one interval past its ends."""
        interval = int(np.median(np.diff(self.times)))
        return int(self.times[0]) - interval, int(self.times[-1]) + interval - 1

    def sum_payments(self, open_times: IntArray) -> FloatArray:
        """Return the rates paid after each bar's predecessor opened and up to its own open.

        Outside `covered_range`, the file's mean rate accrues continuously.
        """
        payment_counts = np.searchsorted(self.times, open_times, side="right")
        cumulative_rates: FloatArray = np.r_[0.0, self.rates.cumsum()][payment_counts]
        start_time, end_time = self.covered_range
        uncovered_ns = open_times - open_times.clip(start_time, end_time)
        rate_per_ns = self.rates[1:].sum() / (self.times[-1] - self.times[0])
        cumulative_rates += uncovered_ns * rate_per_ns
        return np.diff(cumulative_rates, prepend=cumulative_rates[0])


def load_funding_history(path: Path, timezone: str) -> FundingHistory:
    """Read the payments in `path`. Naive timestamps are in `timezone`."""
    try:
        table = pd.read_csv(path, sep=None, engine="python", dtype=str, encoding="utf-8-sig")
        time_name = _find_column(table, "time|date", "interval|next")
        rate_name = _find_column(table, "rate|funding", "time|date|interval|predicted|annual")
        table = table.dropna(subset=[time_name, rate_name])
        times = _parse_times(table[time_name], timezone)
        rates = _parse_rates(table[rate_name])
    except (OSError, ValueError, csv.Error, zipfile.BadZipFile, EOFError) as error:
        reason = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise InputError(
            f"funding_rate={path} is neither a yearly fraction, such as 0.1, nor a readable file "
            f"of payments: {reason}."
        ) from None

    payments = pd.DataFrame({"time": times, "rate": rates}).drop_duplicates().sort_values("time")
    if len(payments) < 2:
        raise InputError(f"{path.name} has {len(payments)} funding payments; {EXPECTED_LAYOUT}.")
    if payments["time"].duplicated().any():
        raise InputError(f"{path.name} has several rates for one time; expected one instrument.")
    median_rate = payments["rate"].abs().median()
    if median_rate > MAX_MEDIAN_RATE or not np.isfinite(rates).all():
        raise InputError(
            f"{path.name} has a median funding rate of {median_rate:g}; expected a finite fraction "
            "per payment, such as 0.0001, or a percentage with its sign, such as 0.01%."
        )
    return FundingHistory(payments["time"].to_numpy(), payments["rate"].to_numpy())


def _find_column(table: pd.DataFrame, pattern: str, excluded_pattern: str) -> str:
    for name in table.columns:
        if re.search(pattern, name.lower()) and not re.search(excluded_pattern, name.lower()):
            return name
    raise ValueError(f"its columns are {', '.join(table.columns)}; {EXPECTED_LAYOUT}")


def _parse_times(text: "pd.Series[str]", timezone: str) -> IntArray:
    if text.str.fullmatch(r"\d{10}|\d{13}").all():
        epochs = text.astype("int64")
        timestamps = pd.to_datetime(epochs.where(epochs > 1e11, epochs * 1000), unit="ms", utc=True)
    elif text.str.contains(r"(?:Z|:\d\d[\d.]*[-+]\d\d:?\d\d)$").all():
        timestamps = pd.to_datetime(text, format="ISO8601", utc=True)
    else:
        timestamps = pd.to_datetime(text, format="ISO8601").dt.tz_localize(
            timezone, ambiguous=np.ones(len(text), bool), nonexistent="shift_forward"
        )
    # Exchanges stamp a payment some milliseconds late.
    return (
        timestamps.dt.as_unit("ns")
        .dt.tz_convert("UTC")
        .dt.round("min")
        .to_numpy("M8[ns]")
        .view(np.int64)
    )


def _parse_rates(text: "pd.Series[str]") -> FloatArray:
    rates = text.str.rstrip("% ").str.replace(",", ".").astype(float).to_numpy()
    return np.where(text.str.contains("%"), rates / 100, rates)
