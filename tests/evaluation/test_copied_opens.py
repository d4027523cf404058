"""A gain from bid-ask bounce behind copied opens is told apart from one that lasts."""

import numpy as np
import pandas as pd
import pytest

from engine.evaluation.backtest import run_actions
from engine.evaluation.copied_opens import compute_returns_without_corrections
from engine.evaluation.metrics import compute_daily_returns
from engine.market.actions import LONG, SHORT, encode_action
from tests.helpers import convert_frame_to_bars, create_environment_without_features
from tests.portfolio.helpers import create_frame

DAYS = pd.date_range("2015-01-01", periods=3000, tz="UTC")
SHOCKS, SIGNS = np.random.default_rng(0).normal(size=(2, len(DAYS)))
SIGNS = np.sign(SIGNS)


def trade_signal(log_closes, signal, opens=None):
    bars = convert_frame_to_bars(create_frame(100 * np.exp(log_closes), DAYS, opens))
    environment = create_environment_without_features(
        bars, 1, instrument="stock", commission=0, spread_ticks=0
    )
    actions = np.where(signal[:-1] > 0, encode_action(LONG), encode_action(SHORT))
    return run_actions(environment, actions)


def compute_remaining_share(backtest):
    return (
        compute_returns_without_corrections(backtest).sum() / compute_daily_returns(backtest).sum()
    )


def test_gain_from_bounce_does_not_remain():
    log_closes = 0.01 * SHOCKS.cumsum() + 0.005 * SIGNS
    backtest = trade_signal(log_closes, -np.diff(log_closes, prepend=0))
    assert compute_remaining_share(backtest) == pytest.approx(0, abs=0.25)


def test_gain_from_a_signal_other_than_prices_remains():
    log_closes = (0.01 * SHOCKS + 0.002 * np.roll(SIGNS, 1)).cumsum()
    assert compute_remaining_share(trade_signal(log_closes, SIGNS)) == pytest.approx(1, abs=0.1)


def test_real_opens_need_no_correction():
    log_closes = 0.01 * SHOCKS.cumsum()
    backtest = trade_signal(log_closes, SIGNS, opens=100 * np.exp(log_closes))
    assert compute_returns_without_corrections(backtest) is None


def test_gain_from_opens_that_are_a_bar_late_does_not_remain():
    log_closes = 0.002 * SHOCKS.cumsum()
    late_opens = 100 * np.exp(np.r_[0, 0, log_closes[:-2]])
    backtest = trade_signal(log_closes, np.diff(log_closes, prepend=0), late_opens)
    assert compute_remaining_share(backtest) < 0.5
