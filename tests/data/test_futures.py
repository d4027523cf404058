"""Tests of contract selection, rolls and symbol parsing."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from engine.data.loading.loader import load_bars
from engine.data.loading.symbols import get_product_symbol
from engine.errors import InputError
from engine.evaluation.backtest import run_actions
from engine.evaluation.metrics import compute_metrics
from engine.features.dataset import build_dataset
from engine.features.market_features import compute_lookback_horizons
from engine.market.actions import LONG, OrderType, Urgency, encode_action
from engine.settings import Settings
from tests.helpers import (
    build_fills_frame,
    create_environment_without_features,
    run_cli,
)

HOUR_COUNT = 6 * 24
# symbol: (base price, volume per bar on each of six days)
CONTRACTS = {
    "NQZ9": (1000, [9, 9, 1, 9, 0, 0]),
    "NQH0": (1500, [1, 1, 9, 5, 1, 1]),
    "NQM0": (1200, [0, 1, 1, 1, 9, 9]),
    "NQZ9-NQH0": (-500, [99] * 6),
}
DATABENTO_HEADER = "ts_event,rtype,publisher_id,instrument_id,open,high,low,close,volume,symbol"


def create_contracts_frame(price_factors=(1.0,) * HOUR_COUNT):
    """Return hourly bars of CONTRACTS, laid out as a Databento parent-symbol export."""
    start = pd.Timestamp("2019-12-02", tz="UTC")
    rows = []
    for hour in range(HOUR_COUNT):
        timestamp = start + pd.Timedelta(hours=hour)
        for instrument_id, symbol in enumerate(CONTRACTS, start=1):
            base_price, daily_volumes = CONTRACTS[symbol]
            volume = daily_volumes[hour // 24]
            if volume:
                prices = [base_price * price_factors[hour]] * 4
                rows.append((timestamp, 34, 1, instrument_id, *prices, volume, symbol))
    return pd.DataFrame(rows, columns=DATABENTO_HEADER.split(","))


def load_frame(frame, **overrides):
    return load_bars(frame, Settings(**overrides)).bars


def test_front_contract_follows_previous_day_volume_and_never_rolls_back():
    shuffled_frame = create_contracts_frame().sample(frac=1, random_state=0)
    result = load_bars(shuffled_frame, Settings())
    assert result.bars.close[::24].tolist() == [1000, 1000, 1000, 1500, 1500, 1200]
    assert [roll[1:] for roll in result.bars.rolls] == [
        ("NQZ9", "NQH0", 1500),
        ("NQH0", "NQM0", 1200),
    ]
    assert result.bars.symbol == "NQ"
    assert result.repairs == ["Dropped 144 bars of spreads."]


@pytest.mark.parametrize("resample", [None, "4h", "2d"])
def test_long_position_across_rolls_loses_exactly_its_costs(resample):
    bars = load_frame(create_contracts_frame(), resample=resample)
    environment = create_environment_without_features(bars, 1, capital=1e5, instrument="NQ")
    backtest = run_actions(environment, np.full(len(environment.window), encode_action(LONG)))
    fills = build_fills_frame(backtest)
    cost_per_contract = 2.25 + 0.125 * 20
    expected_pnl = -fills["quantity"].abs().sum() * cost_per_contract
    assert compute_metrics(backtest).net_pnl == pytest.approx(expected_pnl)
    if not resample:
        assert fills["quantity"].tolist() == [5, -5, 5, -5, 5]
        assert fills["price"].tolist() == [1000.125, 999.875, 1500.125, 1499.875, 1200.125]


def test_roll_does_not_fill_resting_limit_order():
    bars = load_frame(create_contracts_frame())
    environment = create_environment_without_features(bars, 50, capital=1e5, instrument="NQ")
    limit_action = encode_action(LONG, OrderType.LIMIT, Urgency.PATIENT)
    backtest = run_actions(environment, np.full(3, limit_action))
    assert len(backtest.fills) == 0


def test_roll_adjustment_is_causal_and_removes_rolls_from_features():
    price_factors = np.exp(np.random.default_rng(0).normal(0, 0.01, HOUR_COUNT).cumsum())
    frame = create_contracts_frame(price_factors)
    bars = load_frame(frame)
    prefix_bars = load_frame(frame[frame["ts_event"] < "2019-12-06 12:00Z"])
    adjusted_closes = bars.adjusted.close
    assert adjusted_closes == pytest.approx(1000 * price_factors)
    assert (adjusted_closes[: len(prefix_bars)] == prefix_bars.adjusted.close).all()
    horizons = compute_lookback_horizons(12)
    bars_without_rolls = replace(load_frame(bars.to_frame()), session_start=bars.session_start)
    expected_features = build_dataset(bars_without_rolls, 1, horizons).features
    assert build_dataset(bars, 1, horizons).features == pytest.approx(expected_features)


@pytest.mark.parametrize("symbol", [None, "NQ.v.0"])
def test_load_bars_keeps_every_bar_of_continuous_input(symbol):
    frame = create_contracts_frame()
    is_before_roll = frame["ts_event"] < "2019-12-04 09:00Z"
    continuous_frame = frame[frame["symbol"] == np.where(is_before_roll, "NQZ9", "NQH0")]
    if symbol:
        continuous_frame = continuous_frame.assign(symbol=symbol)
    bars = load_frame(continuous_frame)
    assert bars.symbol == "NQ"
    assert bars.adjusted.close.tolist() == [1000] * HOUR_COUNT


def test_load_bars_does_not_roll_on_instrument_id_change_alone():
    frame = create_contracts_frame().query("symbol == 'NQH0'")
    bars = load_frame(frame.assign(instrument_id=frame["ts_event"].dt.day, symbol="AAPL"))
    assert len(bars) == HOUR_COUNT
    assert bars.rolls == ()


def test_load_bars_rejects_multiple_instrument_ids_without_symbol_column():
    frame = create_contracts_frame().query("close > 0").drop(columns="symbol")
    with pytest.raises(InputError, match="several values of instrument_id"):
        load_frame(frame)


def test_load_bars_requires_symbol_for_multiple_products():
    nasdaq_frame = create_contracts_frame()
    euro_frame = nasdaq_frame.assign(symbol=nasdaq_frame["symbol"].str.replace("NQ", "6E"))
    frame = pd.concat([nasdaq_frame, euro_frame])
    with pytest.raises(InputError, match=r"several products: 6E, NQ\. .*--symbol"):
        load_frame(frame)
    assert load_frame(frame, symbol="6e").symbol == "6E"
    assert len(load_frame(frame, symbol="NQM0")) == 120


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("ESH4", "ES"),
        ("MESZ24", "MES"),
        ("ZNM2025", "ZN"),
        ("ES 03-24", "ES"),
        ("CME_MINI:NQ1!", "NQ"),
        ("6E=F", "6E"),
        ("AAPL", "AAPL"),
        ("BTC/USD", "BTC/USD"),
    ],
)
def test_get_product_symbol_returns_root(symbol, expected):
    assert get_product_symbol(symbol) == expected


def test_data_command_summarises_and_exports_continuous_series(tmp_path):
    data_directory = tmp_path / "nq"
    data_directory.mkdir()
    frame = create_contracts_frame()
    for day, rows in frame.groupby(frame["ts_event"].dt.date):
        rows.to_csv(data_directory / f"{day}.csv", index=False)
    export_path = tmp_path / "clean.csv"
    process = run_cli(
        "data", data_directory, "--export", export_path, "--timezone=Etc/GMT+6", "--json"
    )
    summary = json.loads(process.stdout)
    assert summary["instrument"] == "NQ"
    assert summary["bar_size"] == "1-hour"
    assert summary["jumps"] == 0
    assert [roll["change"] for roll in summary["rolls"]] == pytest.approx([0.5, -0.2])
    assert "Too little history" in summary["cannot_train"]
    assert export_path.read_text().splitlines()[:2] == [
        "timestamp,open,high,low,close,volume",
        "2019-12-01T18:00:00-06:00,1000,1000,1000,1000,9",
    ]
    assert pd.read_csv(export_path)["close"].to_numpy() == pytest.approx(1000)

    overwrite_process = run_cli("data", export_path, "--export", data_directory / "2019-12-02.csv")
    assert overwrite_process.returncode == 2
    assert "not an earlier export" in overwrite_process.stderr
