"""Build one continuous series from the contracts of a futures product."""

from dataclasses import replace

import numpy as np

from engine.array_types import IntArray
from engine.data.bars import DAY_NS, Bars, Roll
from engine.data.loading.symbols import parse_contract

MAX_EXPIRY_DELAY_DAYS = 60  # how long a contract may trade after its contract month begins


def compute_expiry_months(
    times: IntArray, symbol_indices: IntArray, symbols: list[str]
) -> IntArray:
    """Return each row's contract month as 12 * year + month_index.

    An abbreviated year resolves forwards from `times`: H4 is the next March of a year ending in 4.
    """
    contract_fields = []
    for symbol in symbols:
        contract = parse_contract(symbol)
        if contract:
            year_modulus = 10 ** len(contract.year_digits)
            contract_fields.append((contract.month_index, int(contract.year_digits), year_modulus))
    month_indices, year_suffixes, year_moduli = np.array(contract_fields).T
    earliest_times = (times - MAX_EXPIRY_DELAY_DAYS * DAY_NS).view("M8[ns]")
    earliest_years = earliest_times.astype("M8[Y]").astype(np.int64) + 1970
    year_offsets = (year_suffixes[symbol_indices] - earliest_years) % year_moduli[symbol_indices]
    expiry_months: IntArray = 12 * (earliest_years + year_offsets) + month_indices[symbol_indices]
    return expiry_months


def _compute_trading_days(bars: Bars) -> IntArray:
    """Return each row's trading day. Repeated times would give `bars` a bar duration of 0."""
    is_new_time = np.r_[True, np.diff(bars.times) > 0]
    if is_new_time.sum() == 1:
        return np.zeros(len(bars), np.int64)
    time_indices: IntArray = is_new_time.cumsum() - 1
    return bars[np.flatnonzero(is_new_time)].trading_days[time_indices]


def select_front_contract_rows(bars: Bars, contract_ids: IntArray) -> IntArray:
    """Return the rows of each trading day's front contract. `contract_ids` increase with expiry.

    The front contract had the highest volume on the previous day, and never moves to an earlier
    expiry. The first day has no previous day, so it uses the nearest expiry.
    """
    unique_contracts, contract_indices = np.unique(contract_ids, return_inverse=True)
    unique_days, day_indices = np.unique(_compute_trading_days(bars), return_inverse=True)
    day_count = len(unique_days)
    bin_count = day_count * len(unique_contracts)
    bin_indices = day_indices * len(unique_contracts) + contract_indices
    # Both have shape (days, contracts).
    volumes = np.bincount(bin_indices, bars.volume, bin_count).reshape(day_count, -1)
    bar_counts = np.bincount(bin_indices, minlength=bin_count).reshape(day_count, -1)

    front_indices = np.full(day_count, (bar_counts[0] > 0).argmax())
    for day in range(1, day_count):
        previous_front = front_indices[day - 1]
        activity = volumes[day - 1] if volumes[day - 1].any() else bar_counts[day - 1]
        front_indices[day] = previous_front + activity[previous_front:].argmax()
    return np.flatnonzero(contract_indices == front_indices[day_indices])


def build_continuous_series(
    bars: Bars,
    contract_ids: IntArray,
    symbol_indices: IntArray,
    symbols: list[str],
    has_continuous_symbol: bool,
) -> Bars:
    """Return the front contract's bars and rolls. `bars` has all contracts, sorted by time."""
    has_unique_times = np.diff(bars.times).all()
    if has_unique_times and (
        has_continuous_symbol or _has_one_contract_at_a_time(bars, contract_ids)
    ):
        row_indices = np.arange(len(bars))  # the input is already one continuous series
    else:
        row_indices = select_front_contract_rows(bars, contract_ids)
    rolls = []
    for index in np.flatnonzero(np.diff(contract_ids[row_indices])):
        last_old_row = row_indices[index]
        first_new_row = row_indices[index + 1]
        roll_price = _find_roll_price(bars, contract_ids, last_old_row, first_new_row)
        old_symbol = symbols[symbol_indices[last_old_row]]
        new_symbol = symbols[symbol_indices[first_new_row]]
        rolls.append(Roll(int(bars.times[first_new_row]), old_symbol, new_symbol, roll_price))
    return replace(bars[row_indices], rolls=tuple(rolls))


def _has_one_contract_at_a_time(bars: Bars, contract_ids: IntArray) -> bool:
    """Return whether `bars` is a series with rolls, not the sparse bars of concurrent contracts.

    A series may return to an earlier contract, but only after about a day or more.
    """
    change_indices = np.flatnonzero(np.diff(contract_ids))
    if len(change_indices) == len(np.unique(contract_ids)) - 1:
        return True
    _, daily_bar_counts = np.unique(bars.trading_days, return_counts=True)
    return bool(np.diff(change_indices).min() > np.median(daily_bar_counts) / 2)


def _find_roll_price(
    bars: Bars, contract_ids: IntArray, last_old_row: int, first_new_row: int
) -> float:
    """Return the new contract's close at the time of `last_old_row`, or else its first open."""
    last_old_time = bars.times[last_old_row]
    start, stop = np.searchsorted(bars.times, [last_old_time, last_old_time + 1])
    is_new_contract = contract_ids[start:stop] == contract_ids[first_new_row]
    simultaneous_closes = bars.close[start:stop][is_new_contract]
    if len(simultaneous_closes):
        return float(simultaneous_closes[0])
    return float(bars.open[first_new_row])
