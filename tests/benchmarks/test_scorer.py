"""The scorer against values that are known without it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.markets.scorer import score_fills, score_positions
from benchmarks.markets.truth import Truth

TIMES = pd.date_range("2024-01-02", periods=3, freq="min", tz="UTC", unit="ns")
# The drifts are 0.2, 0.1 and -0.2 volatilities, so the ceiling is sqrt(0.09 / 0.25) = 0.6.
TRUTH = Truth(
    times_ns=TIMES.astype("int64").to_numpy(),
    opens=np.array([[100.0], [101.0], [103.0]]),
    closes=np.array([[101.0], [103.0], [102.0]]),
    drift=np.array([[0.2], [0.2], [-0.6]]),
    volatility=np.array([[1.0], [2.0], [3.0]]),
    costs=np.full((3, 1), 0.05),
    years=0.25,
)


def build_fills(*rows):
    return pd.DataFrame(list(rows), columns=["time", "price", "position"])


def test_score_positions_matches_hand_computation():
    score = score_positions(TRUTH, np.array([[0.0], [2.0], [-1.0]]))
    # 5 units are traded at a cost of 0.25, and the risk is sqrt((16 + 9) * 0.25) = 2.5.
    assert score.expected_sharpe == pytest.approx((0.4 + 0.6 - 0.25) / 2.5)
    assert score.realised_sharpe == pytest.approx((4 + 1 - 0.25) / 2.5)
    assert score.ceiling == pytest.approx(0.6)
    assert score.share == pytest.approx(0.5)
    assert score.trades_per_quarter == 2
    assert score.long_bias == pytest.approx((4 - 3) / 7)


def test_score_positions_gives_cost_free_oracle_share_of_one():
    oracle_positions = np.array([[0.2 / 1], [0.2 / 4], [-0.6 / 9]])
    score = score_positions(replace(TRUTH, costs=0 * TRUTH.costs), oracle_positions)
    assert score.share == pytest.approx(1)


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(-20, 20), min_size=3, max_size=3))
def test_score_positions_never_exceeds_ceiling(positions):
    assert score_positions(TRUTH, np.array(positions, float)[:, None]).share <= 1


def test_score_positions_charges_costs_without_drift():
    score = score_positions(replace(TRUTH, drift=0 * TRUTH.drift), np.array([[1.0], [0], [0]]))
    assert score.expected_sharpe == pytest.approx(-0.1 / 0.5)
    assert score.share == 0


def test_score_fills_gives_zero_without_fills():
    score = score_fills(TRUTH, build_fills())
    assert score.share == 0
    assert score.trades_per_quarter == 0


@pytest.mark.parametrize(
    ("fill_time", "price", "expected_positions"),
    [
        (TIMES[1], 101.04, [0, 1, 1]),
        (TIMES[1], 100.5, [0, 0, 1]),
        (TIMES[1] + pd.Timedelta(seconds=30), 101, [0, 0, 1]),
    ],
)
def test_score_fills_credits_own_bar_only_to_fill_at_open(fill_time, price, expected_positions):
    expected = score_positions(TRUTH, np.array(expected_positions, float)[:, None])
    assert score_fills(TRUTH, build_fills((fill_time, price, 1))) == expected


def test_score_fills_does_not_charge_warm_up_fills():
    score = score_fills(TRUTH, build_fills((TIMES[0] - pd.Timedelta(days=1), 90, -1)))
    assert score.expected_sharpe == pytest.approx(0.2 / np.sqrt(14 * 0.25))
