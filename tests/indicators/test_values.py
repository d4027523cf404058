"""Indicators have independently known values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.data.bars import CorporateAction
from engine.features.market_features import compute_lookback_horizons
from engine.features.panel_builder import build_panel, find_listings, neutralise_large_jumps
from engine.features.walk_forward_split import Window
from engine.settings import parse_settings
from tests.indicators.helpers import create_bars, evaluate_by_symbol, evaluate_expression

NAN = np.nan
SPLIT_INDEX = 300


@pytest.mark.parametrize(
    ("expression", "expected_values"),
    [
        ("lag(close, 2)", [NAN, NAN, 2, 4]),
        ("return(close)", [NAN, 1, -0.25, 2]),
        ("mean(close, 3)", [NAN, NAN, 3, 16 / 3]),
        ("median(close, 3) + sum(close, 2)", [NAN, NAN, 10, 16]),
        ("highest(high, 2) - lowest(low, 2)", [NAN, 4, 3, 8]),
        ("std(close, 2) ** 2", [NAN, 2, 0.5, 18]),
        ("zscore(close, 2) * sqrt(2)", [NAN, 1, -1, 1]),
        ("percent_rank(close, 3)", [NAN, NAN, 0.5, 1]),
        ("corr(close, -close, 3)", [NAN, NAN, -1, -1]),
        ("where(2 < close <= 4 and not close == 3, 1, -close)", [-2, 1, -3, -9]),
        ("close > lag(close, 1)", [NAN, 1, 0, 1]),
        ("1 / (close - 4)", [-0.5, NAN, -1, 0.2]),
        ("exp(log(close - 3))", [NAN, 1, NAN, 6]),
        ("10 ** (10 * close)", [1e20, NAN, 1e30, NAN]),
        ("mean(1 / (close - 4), 2)", [NAN, -0.5, -1, -0.4]),
    ],
)
def test_expression_equals_hand_computed_values(expression, expected_values):
    assert_allclose(evaluate_expression(expression, create_bars([2, 4, 3, 9])), expected_values)


def test_ema_lags_linear_trend_by_half_its_span():
    values = evaluate_expression("close - ema(close, 21)", create_bars(100 + np.arange(400)))
    assert values[-1] == pytest.approx((21 - 1) / 2)


def test_rsi_of_alternating_moves_equals_closed_form():
    """After a gain of 2, Wilder's averages are in the ratio 2 to 1 * 13 / 14."""
    closes = 100 + np.tile([-1, 2], 200).cumsum()
    values = evaluate_expression("rsi(close, 14)", create_bars(closes))
    assert values[-1] == pytest.approx(100 * 2 / (2 + 13 / 14))


def test_atr_includes_gap_with_wilders_weight():
    """Each range is 2, and the last bar's high is 16 above the previous close."""
    values = evaluate_expression("atr(14)", create_bars([100] * 400 + [115]))
    assert values[-1] == pytest.approx((13 * 2 + 16) / 14)


def test_rolling_std_recovers_after_huge_value():
    bars = create_bars(np.tile([10, 12], 20), extras={"spike": np.r_[1e25, np.zeros(39)]})
    assert evaluate_expression("std(close + spike, 2)", bars)[-1] == pytest.approx(np.sqrt(2))


def test_expression_uses_earlier_indicator_and_own_column():
    bars = create_bars([2, 4], extras={"Open Int": np.array([10.0, 20.0])})
    indicators = {"half": "close / 2"}
    values = evaluate_expression('half + column("open int")', bars, indicators=indicators)
    assert values.tolist() == [11, 22]


@pytest.mark.parametrize(
    "expression",
    [
        "close - ema(close, 10)",
        "atr(5)",
        "rsi(close, 5)",
        "100 * change(log(close), 3)",
        "log(mean(close, 20))",
        "close >= highest(close, 4)",
    ],
)
def test_value_after_split_equals_that_of_back_adjusted_shorter_file(expression):
    closes = 100 + np.random.default_rng(0).integers(-2, 3, 400).cumsum()
    adjusted_bars = create_bars(closes)
    multipliers = np.where(np.arange(400) < SPLIT_INDEX, 3, 1)
    split = CorporateAction(int(adjusted_bars.times[SPLIT_INDEX]), split_ratio=3)
    bars = create_bars(closes * multipliers, corporate_actions=(split,))
    bars.high[:] = adjusted_bars.high * multipliers
    bars.low[:] = adjusted_bars.low * multipliers
    expected_values = evaluate_expression(expression, adjusted_bars[100:])[-100:]
    assert_allclose(evaluate_expression(expression, bars)[-100:], expected_values, atol=1e-9)


def test_rank_uses_each_symbols_latest_closed_bar():
    symbol_bars = {
        "A": create_bars([10, 10, 10]),
        "B": create_bars([20, 5, 20], start="2024-01-01 00:30"),
        "LATE": create_bars([30, 30], start="2024-01-01 02:00"),
    }
    assert evaluate_by_symbol("rank(close)", symbol_bars)["A"].tolist() == [0.5, 0, 0.5]


def test_rank_omits_ended_listing():
    symbol_bars = {
        "A": create_bars([10] * 20, frequency="D"),
        "B": create_bars([20] * 20, frequency="D"),
        "ENDED": create_bars([30] * 3, frequency="D"),
    }
    assert evaluate_by_symbol("rank(close)", symbol_bars)["B"][[0, -1]].tolist() == [0.5, 1]


def test_neutralise_large_jumps_recomputes_indicators():
    closes = 100 * np.exp(np.random.default_rng(0).normal(0, 0.001, 400).cumsum())
    closes[SPLIT_INDEX:] *= 3
    settings = parse_settings({"indicators": {"x": "return(close)"}})
    timeline, listings = find_listings({"": create_bars(closes)}, settings)
    panel = build_panel(timeline, listings, settings, compute_lookback_horizons(20))
    neutralised_panel = neutralise_large_jumps(panel, Window(0, len(panel.round_steps)))
    assert neutralised_panel.datasets[0].get_feature("indicator:x").max() < 0.01
