"""Find the test days that a stored evaluation shares with the current one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.array_types import IntArray
from engine.data.bars import MINUTE_NS, Bars
from engine.storage.test_set_usage import hash_day

MIN_OVERLAP_DAYS = 3  # adjacent windows can overlap by one or two days
NO_MATCH = -1
DAY_BOUNDARY_STEP_NS = 30 * MINUTE_NS  # time zones and sessions start on the hour or half hour
MIN_SHIFTED_MATCH_FRACTION = 0.5


class Reference(NamedTuple):
    """An instrument whose closes identify test days."""

    bars: Bars
    closes: dict[int, float]  # by index into the test days


class DayMatcher:
    """Maps stored day hashes to indices into `days`.

    Under another time zone or session, a day has an adjacent date or closes at another bar.
    """

    def __init__(self, days: list[int], references: list[Reference]) -> None:
        daily_closes: list[tuple[int, float]] = []
        intraday_closes = []
        for bars, closes in references:
            daily_closes.extend(closes.items())
            intraday_closes.extend(_list_intraday_closes(days, bars))
        candidate_closes = intraday_closes + daily_closes
        self.days = days
        self._exact_index_by_hash = self._index_closes(daily_closes, day_offsets=(0,))
        self._shifted_index_by_hash = self._index_closes(candidate_closes, day_offsets=(-1, 1, 0))
        self._matches_by_hashes: dict[bytes, IntArray] = {}

    def match_days(self, day_hashes: NDArray[np.uint32]) -> IntArray:
        """Return the day index of each of `day_hashes`, or NO_MATCH."""
        cache_key = day_hashes.tobytes()
        if cache_key not in self._matches_by_hashes:
            matches = self._find_matches(day_hashes.tolist())
            if not _has_consecutive_matches(matches, min(MIN_OVERLAP_DAYS, len(self.days))):
                matches.fill(NO_MATCH)
            self._matches_by_hashes[cache_key] = matches
        return self._matches_by_hashes[cache_key]

    def _find_matches(self, day_hashes: list[int]) -> IntArray:
        shifted_matches = _look_up_hashes(self._shifted_index_by_hash, day_hashes)
        matched_indices = np.unique(shifted_matches[shifted_matches != NO_MATCH])
        if len(matched_indices) == 0:
            return shifted_matches
        # Another instrument at a similar price matches some of the many candidates by chance, but
        # only on scattered days.
        day_span = matched_indices[-1] - matched_indices[0] + 1
        if len(matched_indices) >= MIN_SHIFTED_MATCH_FRACTION * day_span:
            return shifted_matches
        return _look_up_hashes(self._exact_index_by_hash, day_hashes)

    def _index_closes(
        self, closes: list[tuple[int, float]], day_offsets: tuple[int, ...]
    ) -> dict[int, int]:
        """Map the hashes of (day index, close) pairs to day indices. The last offset wins."""
        index_by_hash = {}
        for day_offset in day_offsets:
            for index, close in closes:
                index_by_hash[hash_day(self.days[index] + day_offset, close)] = index
        return index_by_hash


def _has_consecutive_matches(matches: IntArray, min_count: int) -> bool:
    """Two instruments with prices in cents have equal closes on some days, but not in a row."""
    miss_indices = np.flatnonzero(np.r_[True, matches == NO_MATCH, True])
    return bool(np.diff(miss_indices).max() > min_count)


def _look_up_hashes(index_by_hash: dict[int, int], day_hashes: list[int]) -> IntArray:
    return np.array([index_by_hash.get(day_hash, NO_MATCH) for day_hash in day_hashes], np.int64)


def _list_intraday_closes(days: list[int], bars: Bars) -> list[tuple[int, float]]:
    """Return (index into `days`, close) of each bar that is last before a possible day boundary."""
    ends_period = np.zeros(len(bars), np.bool_)
    # The other evaluation may have read the timestamps as either end of the bar.
    for times in (bars.times, bars.times - bars.bar_duration_ns):
        ends_period[:-1] |= np.diff(times // DAY_BOUNDARY_STEP_NS) != 0
    is_candidate = ends_period & np.isin(bars.trading_days, days)
    index_by_day = {day: index for index, day in enumerate(days)}
    day_indices = [index_by_day[day] for day in bars.trading_days[is_candidate].tolist()]
    return list(zip(day_indices, bars.close[is_candidate].tolist(), strict=True))
