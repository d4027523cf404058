import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies

from engine.data.bars import PRICE_COLUMNS, Bars
from engine.errors import InputError
from engine.features.lookahead_check import check_lookahead_bias
from sample_data.generator import simulate_market

MARKET = simulate_market("trend", seed=4, months=2, strength=0.06)
BARS = MARKET.bars.set_index("timestamp")
CLOSES = BARS["close"]
BAR_DATES = BARS.index.normalize()
DAILY_CLOSES = CLOSES.groupby(BAR_DATES).last()
NOISE = np.random.default_rng(0).normal(size=len(BARS))


def broadcast_to_bars(daily_values):
    return daily_values.reindex(BAR_DATES).to_numpy()


BIASED_COLUMNS = {
    "next_return": CLOSES.pct_change().shift(-1),
    "noisy_next_return": CLOSES.diff().shift(-1) + NOISE * CLOSES.diff().std(),
    "future_close": CLOSES.shift(-30),
    "one_day_forward_return": CLOSES.shift(-840) / CLOSES - 1,
    "direction_label": (CLOSES.shift(-20) > CLOSES).astype(int),
    "centred_moving_average": CLOSES.rolling(201, center=True).mean(),
    "ratio_to_centred_average": CLOSES / CLOSES.rolling(21, center=True).mean(),
    "future_high": BARS["high"].rolling(60).max().shift(-60),
    "same_day_close": broadcast_to_bars(DAILY_CLOSES),
    "next_day_return": broadcast_to_bars(DAILY_CLOSES.pct_change().shift(-1)),
}
CAUSAL_COLUMNS = {
    "true_drift": MARKET.drift,
    "trailing_moving_average": CLOSES.rolling(200).mean(),
    "last_return": CLOSES.pct_change(),
    "previous_day_close": broadcast_to_bars(DAILY_CLOSES.shift()),
    "random_walk": NOISE.cumsum(),
    "hour": BARS.index.hour,
    "constant": 1.0,
    "all_nan": np.nan,
}


def build_bars(frame, **columns):
    frame = frame.assign(**columns)
    prices = [frame[name].to_numpy() for name in PRICE_COLUMNS]
    extras = {name: frame[name].ffill().to_numpy(np.float64) for name in columns}
    return Bars(frame.index.as_unit("ns").asi8, *prices, np.ones(len(frame)), extras=extras)


def build_frame(times, trade_prices):
    trades = trade_prices.reshape(len(times), -1)
    prices = (trades[:, 0], trades.max(axis=1), trades.min(axis=1), trades[:, -1])
    return pd.DataFrame(dict(zip(PRICE_COLUMNS, prices, strict=True)), times)


def simulate_random_walk(bar_count, frequency, seed=1):
    times = pd.date_range("2001-01-01", periods=bar_count, freq=frequency)
    steps = np.random.default_rng(seed).normal(0, 0.001, 8 * bar_count)
    return build_frame(times, 100 * np.exp(steps.cumsum()))


def add_noise(values, correlation):
    """Return a series whose expected correlation with `values` is `correlation`."""
    noise = np.random.default_rng(2).normal(size=len(values))
    return correlation * values / values.std() + np.sqrt(1 - correlation**2) * noise


def check_column(column, frame=BARS):
    check_lookahead_bias(build_bars(frame, custom=column))


@pytest.mark.parametrize("name", BIASED_COLUMNS)
def test_lookahead_check_rejects_biased_column_by_name(name):
    with pytest.raises(InputError, match="Look-ahead bias in extra_features column 'custom'"):
        check_column(BIASED_COLUMNS[name])


@pytest.mark.parametrize("name", CAUSAL_COLUMNS)
def test_lookahead_check_accepts_causal_column(name):
    assert check_column(CAUSAL_COLUMNS[name]) is None


def test_lookahead_check_accepts_column_that_predicts_bid_ask_bounce():
    prices = pd.Series(100 + np.sign(NOISE) + NOISE[::-1].cumsum() / 100, BARS.index)
    frame = pd.DataFrame(dict.fromkeys(("open", "high", "low", "close"), prices))
    assert check_column(prices.diff(), frame) is None


@pytest.mark.parametrize(("correlation", "lead"), [(0.15, 1), (0.35, 1), (-0.2, 7)])
def test_lookahead_check_reports_correlation_of_weak_leak(correlation, lead):
    frame = simulate_random_walk(10_000, "5min")
    column = add_noise(frame["close"].pct_change().shift(-lead), correlation)
    with pytest.raises(InputError) as error:
        check_column(column, frame)
    reported_correlation = re.search(r"correlation of (\S+)", str(error.value))[1]
    assert float(reported_correlation) == pytest.approx(correlation, abs=0.03)


@pytest.mark.parametrize("statistic", ["noisy_change", "noisy_level", "high", "mean_gap"])
@pytest.mark.parametrize(
    ("bar_frequency", "period_frequency", "bar_count"),
    [("min", "h", 6000), ("15min", "D", 9600), ("2h", "W", 8400), ("D", "M", 3000)],
)
def test_lookahead_check_rejects_value_joined_on_its_period(
    statistic, bar_frequency, period_frequency, bar_count
):
    frame = simulate_random_walk(bar_count, bar_frequency)
    periods = frame.index.to_period(period_frequency)
    groups = frame.groupby(periods)
    noisy_changes = add_noise(groups["close"].last().pct_change(), -0.75)
    columns = {
        "noisy_change": noisy_changes.reindex(periods).to_numpy(),
        "noisy_level": noisy_changes.cumsum().reindex(periods).to_numpy(),
        "high": groups["high"].transform("max"),
        "mean_gap": frame["close"] / groups["close"].transform("mean"),
    }
    with pytest.raises(InputError, match="Look-ahead bias"):
        check_column(columns[statistic], frame)


def test_lookahead_check_rejects_value_joined_on_irregular_schedule():
    frame = simulate_random_walk(20_000, "min")
    blocks = np.arange(len(frame)) // 173
    block_returns = frame["close"].groupby(blocks).last().pct_change()
    with pytest.raises(InputError, match="173-bar update period"):
        check_column(add_noise(block_returns, 0.7).reindex(blocks).to_numpy(), frame)


def test_lookahead_check_names_every_biased_column():
    frame = simulate_random_walk(500, "D")
    closes = frame["close"]
    bars = build_bars(frame, first=closes.shift(-1), causal=closes.shift(), last=closes.shift(-3))
    with pytest.raises(InputError, match="add first,last to trusted_features"):
        check_lookahead_bias(bars)


def test_lookahead_check_skips_trusted_column_in_any_case():
    frame = simulate_random_walk(500, "D")
    bars = build_bars(frame, Peek=frame["close"].shift(-1))
    assert check_lookahead_bias(bars, ["pEEK"]) is None


@pytest.mark.parametrize("bar_count", [2, 40, 3000, 12_000])
@pytest.mark.parametrize("edge", ["outside", "slow_trend", "cycle"])
def test_lookahead_check_accepts_strong_true_drift(edge, bar_count):
    market = simulate_market(edge, seed=3, months=1, strength=0.08)
    frame = market.bars.set_index("timestamp")
    assert check_column(market.drift[:bar_count], frame[:bar_count]) is None


@pytest.mark.parametrize("trades_per_bar", [1, 4])
def test_lookahead_check_accepts_mid_quote_of_bouncing_prices(trades_per_bar):
    rng = np.random.default_rng(5)
    times = pd.date_range("2024-01-01", periods=8000, freq="min")
    mid_prices = 20 + rng.normal(0, 0.005, len(times) * trades_per_bar).cumsum()
    frame = build_frame(times, mid_prices + rng.choice([-0.03, 0.03], len(mid_prices)))
    assert check_column(mid_prices[trades_per_bar - 1 :: trades_per_bar], frame) is None


def test_lookahead_check_accepts_live_price_beside_stale_bars():
    live_prices = simulate_random_walk(8000, "min")["close"]
    stale_prices = live_prices.where(NOISE[:8000] > 0.5).ffill().bfill()
    assert check_column(live_prices, build_frame(live_prices.index, stale_prices.values)) is None


def test_lookahead_check_accepts_calendar_column_on_dividend_sawtooth():
    times = pd.bdate_range("2012-01-02", periods=3000)
    frame = build_frame(times, 100 + 0.01 * times.day.to_numpy() + 0.004 * NOISE[:3000])
    assert check_column(times.day, frame) is None


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    seed=strategies.integers(0, 1000),
    window=strategies.integers(2, 200),
    frequency=strategies.sampled_from(["5min", "h", "D"]),
)
def test_lookahead_check_accepts_trailing_indicators(seed, window, frequency):
    frame = simulate_random_walk(2000, frequency, seed)
    closes = frame["close"]
    windows = closes.rolling(window)
    bars = build_bars(frame, maximum=windows.max(), is_above_mean=closes > windows.mean())
    assert check_lookahead_bias(bars) is None
