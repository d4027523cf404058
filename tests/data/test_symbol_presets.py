"""Tests of the preset that a symbol selects, and of the choice of contract."""

import numpy as np
import pandas as pd
import pytest

from engine.data.loading.loader import load_bars
from engine.data.loading.stock_tickers import infer_series_symbol
from engine.data.loading.symbols import get_product_symbol, select_symbols
from engine.errors import InputError
from engine.instruments import choose_instrument
from engine.settings import Settings

PRESET_SYMBOLS = {
    "crypto": "BTCUSDT BTC/USDT BTC-USD ETHBTC BTC/USDT:USDT BINANCE:BTCUSDT.P btcusd XXBTZUSD "
    "X:ETHUSD BTC-USDT-SWAP BTCUSD_PERP 1000SHIBUSDT BTC/USD:BTC ETH_EUR KRW-BTC",
    "fx": "EURUSD EUR/USD EUR.USD GBPUSD=X OANDA:EUR_USD",
    None: "USDJPY XAUUSD XPTUSD RUBUSD SPXUSD JPY-USD GBTC BRK-B AAPL FX CMIG4",
}


def create_frame(closes, symbols, start="2024-01-08", **columns):
    times = pd.date_range(start, periods=len(closes), freq="h", tz="UTC")
    prices = dict.fromkeys(("open", "high", "low", "close"), closes)
    return pd.DataFrame({"time": times, **prices, "volume": 1, "symbol": symbols, **columns})


@pytest.mark.parametrize("expected", PRESET_SYMBOLS)
def test_choose_instrument_infers_preset_of_pair(expected):
    for symbol in PRESET_SYMBOLS[expected].split():
        settings, _ = choose_instrument(Settings(), get_product_symbol(symbol))
        assert settings.instrument == expected, symbol


@pytest.mark.parametrize(
    ("symbol", "closes", "expected"),
    [
        ("ES", [61.37, 61.52], None),
        ("NYSE:ES", [61.0, 61.5], None),
        ("ZN", [0.31, 0.33], None),
        ("ES", [4700.25, 4701.0], "ES"),
        ("ES", [4700.13, 4701.07], "ES"),
        ("ES", [100.25, 100.5], "ES"),
        ("ESH4", [61.37, 61.52], "ES"),
    ],
)
def test_load_bars_distinguishes_stock_from_future(symbol, closes, expected):
    bars = load_bars(create_frame(closes, symbol), Settings()).bars
    assert choose_instrument(Settings(), bars.symbol)[0].instrument == expected


@pytest.mark.parametrize(("dividend", "expected"), [(0.0, "ZN"), (0.5, "ZN (stock)")])
def test_infer_series_symbol_takes_dividend_as_evidence_of_stock(dividend, expected):
    action_columns = {"dividend": np.array([0, dividend])}
    assert infer_series_symbol(["ZN"], np.array([110.0, 111.0]), action_columns) == expected


@pytest.mark.parametrize("symbol", ["ES (stock)", "BTCUSDT"])
def test_choose_instrument_keeps_explicit_preset_and_warns(symbol):
    settings, warnings = choose_instrument(Settings(instrument="ES"), symbol)
    assert settings.instrument == "ES"
    assert warnings == [f"The bars are {symbol}, but ES's costs apply."]


@pytest.mark.parametrize("symbols", ["CMIG3 CMIG4", "KLBN11.SA KLBN4.SA", "SIX2.DE SIX3.DE"])
def test_select_symbols_treats_share_classes_as_products(symbols):
    with pytest.raises(InputError, match=f"several products: {symbols.replace(' ', ', ')}"):
        select_symbols(symbols.split(), None, "bars.csv")


@pytest.mark.parametrize("symbols", ["MESZ3 MESZ4", "ABCH4 ABCM4", "WING24 WINJ24"])
def test_select_symbols_groups_contracts_of_three_letter_root(symbols):
    assert select_symbols(symbols.split(), None, "bars.csv") == symbols.split()


@pytest.mark.parametrize("symbols", ["NQ.v.0", np.repeat(["NQH4", "NQM4", "NQH4", "NQM4"], 24)])
def test_load_bars_rolls_at_each_return_to_earlier_contract(symbols):
    closes = np.repeat([1000.0, 1010, 1000, 1010], 24)
    frame = create_frame(closes, symbols, instrument_id=np.repeat([1, 2, 1, 2], 24))
    bars = load_bars(frame, Settings()).bars
    assert [roll.price for roll in bars.rolls] == [1010, 1000, 1010]
    assert bars.adjusted.close == pytest.approx([1000] * 96)


@pytest.mark.parametrize(
    ("root", "session_start", "expected"),
    [
        ("NQ", None, "2024-01-08 23:00Z"),  # 17:00 in Chicago
        ("NQ", "00:00", "2024-01-09 00:00Z"),
        ("CL", None, "2024-01-09 00:00Z"),
    ],
)
def test_load_bars_rolls_at_session_start(root, session_start, expected):
    old_frame = create_frame([1000.0] * 48, f"{root}H4")
    new_frame = create_frame([1010.0] * 48, f"{root}M4", volume=2)
    bars = load_bars(pd.concat([old_frame, new_frame]), Settings(session_start=session_start)).bars
    assert [roll.time for roll in bars.rolls] == [pd.Timestamp(expected).value]
