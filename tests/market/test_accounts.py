import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.bars import OHLCV_COLUMNS
from engine.errors import InputError
from engine.evaluation.backtest import run_actions
from engine.evaluation.baselines import run_baselines
from engine.evaluation.metrics import compute_metrics
from engine.market.actions import ACTION_COUNT, LONG, SHORT, encode_action
from engine.market.market_arrays import mark_bars_before_session_close
from tests.helpers import (
    compute_daily_market_returns,
    convert_frame_to_bars,
    create_environment_without_features,
)

FREE_STOCK = {"instrument": "stock", "commission": 0, "spread_ticks": 0}


def create_constant_bars(period, count):
    frame = pd.DataFrame(dict.fromkeys(OHLCV_COLUMNS, np.full(count, 100.0)))
    frame["timestamp"] = pd.date_range("2024-01-01", periods=count, freq=period, tz="UTC")
    return convert_frame_to_bars(frame)


def hold_exposure(bars, exposure_index, **settings):
    environment = create_environment_without_features(bars, 1, **FREE_STOCK, **settings)
    return run_actions(environment, np.full(len(environment.window), encode_action(exposure_index)))


def run_random_actions(bars, seed, **settings):
    environment = create_environment_without_features(bars, 7, **settings)
    actions = np.random.default_rng(seed).integers(ACTION_COUNT, size=len(environment.window))
    backtest = run_actions(environment, actions)
    return [backtest, *run_baselines(backtest).values()]


@pytest.mark.parametrize(("exposure_index", "expected_rate"), [(SHORT, 0.05), (LONG, 0)])
def test_borrow_cost_accrues_on_shorts_by_elapsed_time(exposure_index, expected_rate):
    backtest = hold_exposure(create_constant_bars("7D", 12), exposure_index, borrow_rate=0.05)
    metrics = compute_metrics(backtest)
    assert metrics.financing == pytest.approx(1e6 * expected_rate * 70 / 365.25)
    assert metrics.net_pnl == pytest.approx(-metrics.financing)


@pytest.mark.parametrize(("exposure_index", "sign"), [(LONG, -1), (SHORT, 1)])
def test_funding_rate_passes_from_longs_to_shorts(exposure_index, sign):
    backtest = hold_exposure(create_constant_bars("D", 12), exposure_index, funding_rate=0.36525)
    assert compute_metrics(backtest).net_pnl == pytest.approx(sign * 1e6 * 0.01)
    assert compute_daily_market_returns(backtest) == pytest.approx(-0.001)


@pytest.mark.parametrize(
    "content",
    [
        "Symbol,Date,Funding Rate\nX,2024-01-01 00:00,0.002\nX,2024-01-01 08:00,0.001\n"
        "X,2024-01-01 16:00,-0.0003\n",
        "calc_time,funding_interval_hours,last_funding_rate\n1704124800000,8,-0.0003\n"
        "1704096000003,8,0.001\n1704067200000,8,0.002\n",
        "time;rate\n2024-01-01T03:00+03:00;0,2%\n2024-01-01T11:00+03:00;0,1%\n"
        "2024-01-01T19:00+03:00;-0,03%\n",
    ],
)
def test_funding_file_charges_the_payments_made_while_holding(content, tmp_path):
    (tmp_path / "funding.csv").write_text(content)
    bars = create_constant_bars("h", 20)
    backtest = hold_exposure(bars, LONG, funding_rate=str(tmp_path / "funding.csv"))
    assert backtest.equity[[7, 8, 16]] == pytest.approx([1e6, 1e6 - 1000, 1e6 - 700])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "its columns are a, b"),
        ("time,rate\n2024-01-01,0.01\n2024-01-02,0.01\n", "median funding rate of 0.01"),
        ("time,rate\n2024-01-01,0.0001\n2024-01-01,0.0002\n", "several rates"),
        ("", "nor a readable file"),
    ],
)
def test_unusable_funding_file_is_refused_with_its_cause(content, message, tmp_path):
    (tmp_path / "funding.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        hold_exposure(create_constant_bars("h", 5), LONG, funding_rate=tmp_path / "funding.csv")


@given(seed=st.integers(0, 999))
def test_long_only_never_holds_a_short_position(bars_frame, seed):
    bars = convert_frame_to_bars(bars_frame[:600])
    backtests = run_random_actions(bars, seed, long_only=True)
    assert backtests[0].fills["lots"].max() > 0
    assert min(backtest.fills["lots"].min(initial=0) for backtest in backtests) == 0


@given(seed=st.integers(0, 999))
def test_flat_overnight_holds_nothing_at_any_session_close(bars_frame, seed):
    frame = bars_frame[: 840 * 3 : 5]
    is_last_of_day = ~frame["timestamp"].dt.date.duplicated(keep="last").to_numpy()
    backtests = run_random_actions(convert_frame_to_bars(frame), seed, flat_overnight=True)
    assert len(backtests[0].fills) > 10
    assert not any(backtest.gross_values[is_last_of_day].any() for backtest in backtests)


@given(bar_count=st.integers(850, 2500) | st.sampled_from([1678, 1679, 1680, 1681]))
def test_session_close_is_marked_without_later_bars(bars_frame, bar_count):
    bars = convert_frame_to_bars(bars_frame[:3000])
    expected = mark_bars_before_session_close(bars)[:bar_count]
    assert mark_bars_before_session_close(bars[:bar_count]).tolist() == expected.tolist()


def test_flat_overnight_refuses_daily_bars():
    with pytest.raises(InputError, match="needs intraday bars"):
        hold_exposure(create_constant_bars("D", 5), LONG, flat_overnight=True)
