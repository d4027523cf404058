"""Tick labels of numeric and date axes."""

import math
from datetime import UTC, datetime

import pytest

from foxhunt_tui.formatting.axis_ticks import compute_date_ticks, compute_numeric_ticks

START_TIMESTAMP = datetime(2024, 2, 10, 20, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("low", "high", "max_count", "expected_labels"),
    [
        pytest.param(-0.13, 0.61, 5, ["0", "0.2", "0.4", "0.6"], id="fractions"),
        pytest.param(0, 2000 * math.pi, 4, ["0", "2k", "4k", "6k"], id="thousands"),
        pytest.param(64_010, 64_035, 3, ["64010", "64020", "64030"], id="narrow_range"),
    ],
)
def test_numeric_ticks_are_round_numbers(low, high, max_count, expected_labels):
    _, labels = compute_numeric_ticks(low, high, max_count)
    assert labels == expected_labels


def test_date_ticks_use_months_for_long_range():
    _, labels = compute_date_ticks(START_TIMESTAMP, START_TIMESTAMP + 200 * 86_400, 3)
    assert labels == ["Mar 2024", "May 2024", "Jul 2024"]


def test_date_ticks_use_local_hours_for_short_range():
    _, labels = compute_date_ticks(START_TIMESTAMP, START_TIMESTAMP + 13 * 3600, 3, "Etc/GMT+6")
    assert labels == ["18:00", "11 Feb"]
