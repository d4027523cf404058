"""A portfolio's verdict, its earlier tries, its warnings and its list of trades."""

import csv
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from engine.data.csv_export import format_csv
from engine.evaluation.market_returns import compute_market_returns
from engine.evaluation.metrics import find_daily_steps
from engine.runs.evaluation_history import record_evaluation
from engine.runs.symbol_warnings import merge_symbol_warnings
from engine.schemas.manifest import Manifest
from engine.settings import Settings
from tests.evaluation.test_verdict_conditions import (
    NOISE,
    PROFITABLE_RETURNS,
    create_fold,
    evaluate_fold,
)
from tests.portfolio.helpers import (
    DAYS,
    create_alternating_closes,
    create_frame,
    create_portfolio_environment,
    simulate_frame,
)

CONSECUTIVE_DAYS = pd.date_range("1970-01-01", periods=len(NOISE), tz="UTC")


def test_equal_risk_market_weights_returns_by_inverse_volatility():
    frames = {
        "A": create_frame([*create_alternating_closes(0.01)[:61], 103]),
        "B": create_frame([*create_alternating_closes(0.02)[:61], 100]),
    }
    environment = create_portfolio_environment(frames)
    returns = compute_market_returns(environment, find_daily_steps(environment), True)
    assert returns[-1] == pytest.approx(0.02, rel=0.005)


def test_verdict_refuses_gain_that_equal_risk_sizing_explains():
    tracking_errors = NOISE[::-1] / 10
    fold = create_fold(PROFITABLE_RETURNS + tracking_errors, equal_risk_market=PROFITABLE_RETURNS)
    verdict, evidence = evaluate_fold(fold)
    assert verdict == "no_evidence"
    assert evidence.equal_risk_alpha_bound < 0 < evidence.alpha_bound
    assert "equal-risk sizing" in evidence.reasons[0]


def test_verdict_accepts_gain_beyond_equal_risk_sizing():
    verdict, _ = evaluate_fold(create_fold(PROFITABLE_RETURNS, equal_risk_market=NOISE[::-1]))
    assert verdict == "edge"


def record_portfolio(symbols, seed):
    """Record random test returns of `symbols`, and return the earlier evaluations."""
    frames = {symbol: simulate_frame(symbol, CONSECUTIVE_DAYS) for symbol in symbols}
    panel = create_portfolio_environment(frames).panel
    created = datetime(2024, 1, 1 + seed, tzinfo=UTC)
    manifest = Manifest.model_construct(created=created, settings=Settings())
    fold = create_fold(np.random.default_rng(seed).normal(0, 0.01, len(NOISE)))
    return record_evaluation(manifest, [fold], manifest.settings, panel)


@pytest.mark.parametrize(
    ("symbols", "expected_count"),
    [("BC", 1), ("AC", 1), ("AB", 1), ("ABCDEFGHIJKL", 1), ("XYZ", 0)],
)
def test_portfolio_that_shares_symbols_is_one_earlier_try(symbols, expected_count):
    record_portfolio("ABC", seed=0)
    assert record_portfolio(symbols, seed=1).try_count == expected_count


@pytest.mark.parametrize(
    ("warnings_by_symbol", "expected"),
    [
        pytest.param({"A": ["No volume."], "B": ["No volume."]}, ["No volume."], id="all"),
        pytest.param({"A": [], "B": ["No volume."]}, ["B: No volume."], id="one"),
        pytest.param(
            {"A": ["Dropped 1 row of A."], "B": ["Dropped 2,500 rows of B."]},
            ["A: Dropped 1 row of A. Likewise B."],
            id="other_numbers",
        ),
        pytest.param(
            {"A": ["No volume."], "B": ["Stale."]}, ["A: No volume.", "B: Stale."], id="other_text"
        ),
        pytest.param(
            {"A": ["Jump of 50%.", "Jump of 70%."], "B": []},
            ["A: Jump of 50%.", "A: Jump of 70%."],
            id="two_of_one_symbol",
        ),
    ],
)
def test_merge_symbol_warnings_names_the_symbols(warnings_by_symbol, expected):
    assert merge_symbol_warnings(warnings_by_symbol, is_portfolio=True) == expected


def test_merge_symbol_warnings_gives_one_short_warning_for_500_symbols():
    warnings_by_symbol = {f"S{index}": [f"Dropped {index} rows."] for index in range(500)}
    (warning,) = merge_symbol_warnings(warnings_by_symbol, is_portfolio=True)
    assert len(warning) < 200


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [("=1+1", "'=1+1"), ("@A", "'@A"), ("A,B", "A,B"), ('A"B', 'A"B'), ("ES=F", "ES=F")],
)
def test_trades_csv_keeps_symbol_in_one_cell_that_is_no_formula(symbol, expected):
    fills = pd.DataFrame({"time": DAYS[:1], "quantity": -5, "symbol": symbol, "fold": 1})
    _, row = csv.reader(format_csv(fills).decode().splitlines())
    assert row == ["2023-01-02T00:00:00+00:00", "-5", expected, "1"]
