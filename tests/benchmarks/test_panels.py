"""The simulated panels, and the score of a portfolio's fills."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.markets.generator import WARM_UP_BAR_COUNT
from benchmarks.markets.panel_generator import build_panel_truth, generate_panel, write_panel
from benchmarks.markets.panels import PANEL_LAYOUT, PANELS, PanelInputs
from benchmarks.markets.scorer import score_fills, score_positions
from benchmarks.markets.truth import Truth, load_truth

TIMES = pd.date_range("2024-01-02", periods=2, tz="UTC", unit="ns")
# B has no second bar. The squared Sharpe ratios of the bars are
# (0.09 + 0.09 + 2 * 0.5 * 0.09) / (1 - 0.25) = 0.36 and 0.64, so the ceiling is sqrt(1 / 0.25).
TRUTH = Truth(
    times_ns=TIMES.astype("int64").to_numpy(),
    opens=np.array([[100.0, 50.0], [101.0, 48.0]]),
    closes=np.array([[101.0, 48.0], [104.0, 48.0]]),
    drift=np.array([[0.3, -0.6], [0.8, 0.0]]),
    volatility=np.array([[1.0, 2.0], [1.0, 0.0]]),
    costs=np.full((2, 2), 0.05),
    years=0.25,
    symbols=np.array(["A", "B"]),
    correlation=np.array([[1, 0.5], [0.5, 1]]),
)
SHORT_LAYOUT = replace(PANEL_LAYOUT, history_months=72, future_months=18)


def build_fills(*rows):
    return pd.DataFrame(list(rows), columns=["time", "symbol", "price", "position"])


def generate_truth(name, layout):
    return build_panel_truth(generate_panel(replace(PANELS[name], layout=layout), 1), layout)


def test_score_fills_matches_hand_computation_for_two_symbols():
    warm_up_time = TIMES[0] - pd.Timedelta(days=1)
    fills = build_fills((warm_up_time, "A", 90, 2), (TIMES[0], "B", 50, -1), (TIMES[1], "B", 48, 0))
    score = score_fills(TRUTH, fills)
    # 2 units are traded at a cost of 0.1. The variances are 4 + 4 - 2 * 0.5 * 4 and 4.
    risk = np.sqrt(8 * 0.25)
    assert score.expected_sharpe == pytest.approx((0.6 + 0.6 + 1.6 - 0.1) / risk)
    assert score.realised_sharpe == pytest.approx((2 + 2 + 6 - 0.1) / risk)
    assert score.ceiling == pytest.approx(2)
    assert score.trades_per_quarter == 1
    assert score.net_over_gross == pytest.approx((150 / 250 + 1) / 2)


def test_score_fills_gives_zero_to_panel_without_fills():
    score = score_fills(TRUTH, build_fills())
    assert score.share == 0
    assert score.net_over_gross == 0


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(-20, 20), min_size=4, max_size=4))
def test_score_positions_never_exceeds_panel_ceiling(positions):
    assert score_positions(TRUTH, np.reshape(positions, (2, 2)).astype(float)).share <= 1


def test_score_fills_rejects_unknown_symbol():
    with pytest.raises(ValueError, match=r"lacks: \['C'\]"):
        score_fills(TRUTH, build_fills((TIMES[0], "C", 50, 1)))


def test_score_fills_requires_symbol_column_for_panel():
    with pytest.raises(ValueError, match="need a symbol column"):
        score_fills(TRUTH, build_fills().drop(columns="symbol"))


@pytest.mark.parametrize("name", PANELS)
def test_panel_drift_uses_only_earlier_shocks(name):
    shocks = np.random.default_rng(0).normal(size=(60, 3))
    inputs = PanelInputs(shocks, np.ones((60, 3)), np.ones((60, 3), bool), np.eye(3))
    changed_shocks = np.vstack([shocks[:40], 5 * shocks[40:]])
    expected = PANELS[name].compute_drift(inputs)
    actual = PANELS[name].compute_drift(replace(inputs, shocks=changed_shocks))
    np.testing.assert_array_equal(actual[:41], expected[:41])


@pytest.mark.parametrize(
    ("name", "expected_ceiling"),
    [("trend_panel", 2.9), ("relative_panel", 3.9), ("null_panel", 0.5), ("market_panel", 1.5)],
)
def test_panel_has_documented_ceiling(name, expected_ceiling):
    truth = generate_truth(name, replace(PANEL_LAYOUT, history_months=12))
    ceiling = score_positions(truth, np.zeros_like(truth.drift)).ceiling
    assert ceiling == pytest.approx(expected_ceiling, rel=0.15)


def test_sector_null_panel_has_equal_weight_market_as_optimum():
    truth = generate_truth("sector_null_panel", SHORT_LAYOUT)
    has_bar = truth.volatility > 0
    market_risks = truth.volatility / truth.opens
    market_std = np.sqrt(np.sum(market_risks @ truth.correlation * market_risks, axis=1))
    positions = has_bar / truth.opens / market_std[:, None]
    assert (truth.drift[has_bar] > 0).all()
    assert score_positions(replace(truth, costs=0), positions).share == pytest.approx(1)


def test_panel_truth_describes_mean_and_covariance_of_price_changes():
    market = replace(
        PANELS["sector_null_panel"],
        compute_drift=lambda inputs: 0.3 * np.roll(inputs.shocks, 1, axis=0),
        has_irregular_listings=False,
        symbol_count=6,
    )
    truth = build_panel_truth(generate_panel(market, 1), PANEL_LAYOUT)
    changes = (truth.closes - truth.opens) / truth.volatility
    drift = truth.drift / truth.volatility
    assert np.polyfit(drift.ravel(), changes.ravel(), 1)[0] == pytest.approx(1, abs=0.2)
    np.testing.assert_allclose(np.cov((changes - drift).T), truth.correlation, atol=0.12)


def test_write_panel_splits_history_from_future_with_warm_up(tmp_path):
    write_panel(replace(PANELS["sector_null_panel"], layout=SHORT_LAYOUT), 1, tmp_path)
    truth = load_truth(tmp_path)
    history = pd.read_csv(tmp_path / "history.csv")
    future = pd.read_csv(tmp_path / "future.csv")
    opens = future.pivot(index="timestamp", columns="symbol", values="open")
    expected_opens = np.where(truth.volatility > 0, truth.opens, np.nan)
    assert list(opens.columns) == list(truth.symbols)
    assert opens.index[WARM_UP_BAR_COUNT - 1] == history["timestamp"].max()
    np.testing.assert_allclose(opens[WARM_UP_BAR_COUNT:], expected_opens)
