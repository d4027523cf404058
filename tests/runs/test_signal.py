from dataclasses import replace

import pandas as pd
import pytest

from engine import api
from engine.data.bars import OHLCV_COLUMNS, PRICE_COLUMNS
from engine.runs.closed_bars import select_closed_bars
from engine.setting_enums import TimestampPosition
from engine.settings import Settings
from tests.helpers import convert_frame_to_bars

RANDOM_POLICY = {"eval_softmax_temp": 100}  # its actions depend on the bar's time alone


@pytest.fixture
def run_path(trained_run):
    return trained_run.directory.path


def create_bars(timestamps, **fields):
    frame = pd.DataFrame({"timestamp": timestamps, **dict.fromkeys(OHLCV_COLUMNS, 100.0)})
    return replace(convert_frame_to_bars(frame), **fields)


def select_bars_at(bars, now, instrument="crypto"):
    return select_closed_bars(bars, Settings(instrument=instrument), pd.Timestamp(now).value)


@pytest.mark.parametrize("bar_count", range(45_000, 45_060, 7))
@pytest.mark.parametrize("position", [None, 0, 3])
def test_signal_only_closes_after_the_drawdown_stop(run_path, bars_frame, bar_count, position):
    overrides = RANDOM_POLICY | {"drawdown_limit": 1e-5}
    signal = api.signal(run_path, bars_frame[:bar_count], position, **overrides)
    assert signal["halted"]
    assert signal["target_position"] == 0


def test_signal_closes_when_the_stop_fires_between_decisions(run_path, bars_frame):
    signals = [
        api.signal(run_path, bars_frame[:count], **RANDOM_POLICY)
        for count in range(45_005, 45_200, 15)
    ]
    index = next(index for index, signal in enumerate(signals) if signal["position"] > 0)
    frame = bars_frame[: 45_006 + 15 * index].copy()
    frame.loc[len(frame) - 1, list(PRICE_COLUMNS)] *= 0.5
    signal = api.signal(run_path, frame, drawdown_limit=0.2, **RANDOM_POLICY)
    assert signal["halted"]
    assert signal["quantity"] == -signal["position"] < 0
    assert signal["order_type"] == "market"


@pytest.mark.parametrize("bar_count", range(50_010, 50_100, 15))
def test_order_size_follows_equity_and_not_the_history(run_path, bars_frame, bar_count):
    def compute_target(first_index, **options):
        frame = bars_frame[first_index:bar_count]
        return api.signal(run_path, frame, position=1, **RANDOM_POLICY, **options)

    signal = compute_target(0, equity=1e8)
    expected = int(signal["exposure"] * 1e8 / (50 * signal["close"]))
    assert signal["target_position"] == expected
    assert compute_target(0)["target_position"] == compute_target(47_000)["target_position"]


@pytest.mark.parametrize("equity", [0, -5, float("nan"), 10])
def test_signal_refuses_unusable_equity(run_path, bars_frame, equity):
    with pytest.raises(api.InputError, match="--equity"):
        api.signal(run_path, bars_frame, equity=equity)


def test_signal_warns_of_another_instrument(run_path, bars_frame):
    scaled_frame = bars_frame.assign(**{name: bars_frame[name] / 3 for name in PRICE_COLUMNS})
    assert "another instrument" in " ".join(api.signal(run_path, scaled_frame)["warnings"])
    assert "another instrument" not in " ".join(api.signal(run_path, bars_frame)["warnings"])


@pytest.mark.parametrize(
    ("instrument", "session_start", "now", "expected_count"),
    [
        ("stock", "00:00", "2024-03-06 15:59-05:00", 2),
        ("stock", "00:00", "2024-03-06 16:00-05:00", 3),
        ("ES", "17:00 America/Chicago", "2024-03-06 15:59-06:00", 2),
        ("ES", "17:00 America/Chicago", "2024-03-06 16:00-06:00", 3),
        ("crypto", "00:00", "2024-03-06 23:59Z", 2),
        ("crypto", "00:00", "2024-03-07 00:00Z", 3),
    ],
)
def test_daily_bar_closes_with_its_session(instrument, session_start, now, expected_count):
    bars = create_bars(pd.date_range("2024-03-04", periods=3), session_start=session_start)
    assert len(select_bars_at(bars, now, instrument)[0]) == expected_count


def test_end_stamped_bar_is_closed_at_its_timestamp():
    timestamps = pd.date_range("2024-03-04 10:00", periods=9, freq="h")
    bars = create_bars(timestamps, timestamp_position=TimestampPosition.END)
    closed_bars, warnings = select_bars_at(bars, "2024-03-04 18:01Z")
    assert len(closed_bars) == 9
    assert warnings == []


def test_bars_in_the_future_are_left_out_and_named():
    bars = create_bars(pd.date_range("2024-03-04 10:00", periods=9, freq="h"))
    closed_bars, warnings = select_bars_at(bars, "2024-03-04 15:30Z")
    assert len(closed_bars) == 5
    assert "Left out 4 bars not yet closed, from 2024-03-04 15:00" in warnings[0]


@pytest.mark.parametrize(("now", "is_stale"), [("2024-03-31", False), ("2024-04-09", True)])
def test_data_is_stale_after_more_than_its_usual_gap(now, is_stale):
    _, warnings = select_bars_at(create_bars(pd.bdate_range("2024-03-01", "2024-03-29")), now)
    assert any("stale" in warning for warning in warnings) == is_stale


def test_decimal_slip_in_the_last_bar_is_left_out():
    bars = create_bars(pd.date_range("2024-03-04", periods=9))
    bars.close[-1] = 1000
    assert len(select_bars_at(bars, "2024-03-13")[0]) == 8
