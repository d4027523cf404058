import os
from dataclasses import replace
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest

from engine.data.bars import DAY_NS, HOUR_NS, Bars
from engine.runs.day_matching import Reference
from engine.runs.evaluation_history import record_daily_returns
from engine.schemas.results import DailyReturns
from engine.storage.run_directory import get_runs_root
from engine.storage.run_index import list_runs
from engine.storage.user_state import append_entry, read_entries

FIRST_DAY = 19_000


def create_hourly_bars(seed=0):
    closes = 100 + np.random.default_rng(seed).normal(size=60 * 24).cumsum() / 10
    times = FIRST_DAY * DAY_NS + HOUR_NS * np.arange(len(closes))
    return Bars(times, closes, closes, closes, closes, np.ones(len(closes)))


BARS = create_hourly_bars()


def create_daily_returns(bars=BARS, seed=0, scale=0.01):
    is_last_of_day = np.r_[np.diff(bars.trading_days) > 0, True]
    returns = np.random.default_rng(seed).normal(0, scale, is_last_of_day.sum())
    return DailyReturns(
        days=bars.trading_days[is_last_of_day].tolist(),
        closes=bars.close[is_last_of_day].tolist(),
        days_a_year=365,
        returns={"test": returns.tolist()},
    )


def record_run(key, bars=BARS, **return_options):
    daily_returns = create_daily_returns(bars, **return_options)
    reference = Reference(bars, dict(enumerate(daily_returns.closes)))
    return record_daily_returns(key, daily_returns, [reference])


def append_format_1_entry(key):
    daily_returns = create_daily_returns()
    daily_closes = zip(daily_returns.days, daily_returns.closes, strict=True)
    day_hashes = sorted(crc32(f"{day} {close:.7g}".encode()) for day, close in daily_closes)
    append_entry("looks.jsonl", {"run": key, "days": day_hashes})


def get_state_path(file_name):
    return Path(os.environ["XDG_STATE_HOME"], "foxhunt", file_name)


def test_record_neither_counts_nor_stores_same_run_twice():
    record_run("a")
    assert record_run("a").count == 0
    assert len(read_entries("evaluations.jsonl")) == 1


@pytest.mark.parametrize("return_options", [{}, {"scale": 0}], ids=["identical", "never_traded"])
def test_record_counts_look_that_is_not_a_try(return_options):
    record_run("a", **return_options)
    prior_evaluations = record_run("b")
    assert prior_evaluations.count == 1
    assert prior_evaluations.try_count == 0


def test_record_counts_identical_earlier_runs_as_one_try():
    record_run("a", seed=1)
    record_run("b", seed=1)
    assert record_run("c").try_count == 1


def test_record_aligns_returns_of_partial_overlap():
    record_run("a", BARS[: 40 * 24], seed=1)
    (returns,) = record_run("b", BARS[30 * 24 :]).returns
    stored_returns = np.random.default_rng(1).normal(size=40)
    assert returns[:10] == pytest.approx(stored_returns[30:] / max(abs(stored_returns)), rel=1e-3)
    assert np.isnan(returns[10:]).all()


@pytest.mark.parametrize(
    ("earlier_bars", "expected_count"),
    [
        pytest.param(BARS[:-7], 1, id="cut_within_day"),
        pytest.param(replace(BARS, timezone="Asia/Tokyo"), 1, id="eastern_timezone"),
        pytest.param(replace(BARS, timezone="America/Chicago"), 1, id="western_timezone"),
        pytest.param(replace(BARS, session_start="17:00"), 1, id="other_session"),
        pytest.param(BARS[: 32 * 24], 0, id="adjacent_window"),
        pytest.param(create_hourly_bars(seed=1), 0, id="other_market"),
    ],
)
def test_record_matches_only_copies_of_same_days(earlier_bars, expected_count):
    record_run("a", earlier_bars, seed=1)
    assert record_run("b", BARS[30 * 24 :]).count == expected_count


def test_record_counts_format_1_entries_of_other_runs_as_tries_without_returns():
    for key in ("a", "a", "b", "c"):
        append_format_1_entry(key)
    assert record_run("c", replace(BARS, session_start="17:00")).count_without_returns == 2


def test_record_prefers_returns_to_format_1_entry_of_same_run():
    append_format_1_entry("a")
    record_run("a", seed=1)
    prior_evaluations = record_run("b")
    assert prior_evaluations.count_without_returns == 0
    assert prior_evaluations.try_count == 1


@pytest.mark.parametrize("file_name", ["looks.jsonl", "evaluations.jsonl"])
def test_record_skips_damaged_and_foreign_lines(file_name):
    record_run("a", seed=1)
    lines = [b"[1]", b"null", b"{}", b'{"run": "x', b"\xff\x00", b"[" * 100_000, b'{"run": []}']
    for days in (b"5", b"null", b"[[1]]", b"[-1]", b"[1e99]", b'"A"', b'"AAAAAA=="', b"[null]"):
        lines.append(b'{"run": "x", "returns": "", "days": %s}' % days)
    with get_state_path(file_name).open("ab") as file:
        file.write(b"\n" + b"\n".join(lines))
    assert record_run("b").count == 1


def test_list_runs_skips_entry_without_path():
    append_entry("runs.jsonl", {"home": str(get_runs_root())})
    assert list_runs() == []


def test_record_ignores_instrument_with_equal_closes_on_scattered_days():
    other_bars = create_hourly_bars(seed=1)
    for day_index in (3, 5, 7, 9):
        other_bars.close[24 * day_index + 23] = BARS.close[24 * day_index + 23]
    record_run("first")
    assert record_run("second", other_bars, seed=1).count == 0
