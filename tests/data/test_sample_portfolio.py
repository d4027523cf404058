"""The bundled simulated portfolio and its generator."""

import numpy as np
import pandas as pd
import pytest

from engine.data_source import find_source
from sample_data.__main__ import PORTFOLIO_SEED, generate_sample_bars
from sample_data.portfolio_generator import DEFAULT_STRENGTH, simulate_panel, simulate_portfolio


@pytest.fixture(scope="module")
def sample_bars():
    return pd.read_parquet(find_source("sample-portfolio").files[0])


def pivot_closes(bars):
    return bars.pivot(index="timestamp", columns="symbol", values="close")


def test_portfolio_sample_matches_generator(sample_bars):
    pd.testing.assert_frame_equal(sample_bars, generate_sample_bars("sample-portfolio"))


def test_find_source_describes_portfolio_sample():
    source = find_source("sample-portfolio")
    assert source.is_portfolio
    assert source.simulated
    assert "simulated" in source.label
    assert source.symbol is None
    assert source.default_instrument == "stock"
    assert source.files[0].stat().st_size < 700_000


def test_find_source_prefers_file_named_as_portfolio_sample(tmp_path, monkeypatch):
    (tmp_path / "sample-portfolio").touch()
    monkeypatch.chdir(tmp_path)
    source = find_source("sample-portfolio")
    assert not source.is_portfolio
    assert source.default_instrument is None


def test_find_source_keeps_symbol_of_single_instrument_sample():
    source = find_source("sample")
    assert not source.is_portfolio
    assert source.symbol == "ES"


def test_portfolio_sample_has_late_listing_delisting_and_halt(sample_bars):
    is_missing = pivot_closes(sample_bars).isna()
    missing_counts = is_missing.sum()
    assert is_missing.shape == (12 * 261, 12)
    assert missing_counts[missing_counts > 0].to_dict() == {
        "SIM_01": 3,
        "SIM_11": 470,
        "SIM_12": 940,
    }
    assert is_missing["SIM_11"].iloc[-470:].all()
    assert is_missing["SIM_12"].iloc[:940].all()


def test_portfolio_sample_has_cent_prices_and_overnight_gaps(sample_bars):
    cents = 100 * sample_bars[["open", "high", "low", "close"]]
    previous_closes = sample_bars.groupby("symbol")["close"].shift()
    np.testing.assert_allclose(cents, cents.round())
    assert sample_bars["low"].min() > 5
    assert (sample_bars["open"] != previous_closes).mean() > 0.9


def test_portfolio_sample_has_ideal_sharpe_near_three_and_a_half():
    panel = simulate_panel(PORTFOLIO_SEED, 12, 12, DEFAULT_STRENGTH, True)
    squared_sharpes = []
    for drift, has_bar in zip(panel.drift, panel.has_bar, strict=True):
        correlation = panel.correlation[np.ix_(has_bar, has_bar)]
        squared_sharpes.append(drift[has_bar] @ np.linalg.solve(correlation, drift[has_bar]))
    assert np.sqrt(261 * np.mean(squared_sharpes)) == pytest.approx(3.5, abs=0.15)


@pytest.mark.parametrize(
    ("strength", "lowest_sharpe", "highest_sharpe"), [(0, -0.9, 0.9), (DEFAULT_STRENGTH, 2, 4.4)]
)
def test_simulate_portfolio_rewards_relative_momentum_only_with_strength(
    strength, lowest_sharpe, highest_sharpe
):
    returns = pivot_closes(simulate_portfolio(1, 12, 12, strength, False)).pct_change()
    scaled_returns = returns / returns.std()
    relative_returns = scaled_returns.sub(scaled_returns.mean(axis=1), axis=0)
    positions = relative_returns.rolling(40).mean().shift()
    profits = (positions * scaled_returns).sum(axis=1)
    assert lowest_sharpe < np.sqrt(261) * profits.mean() / profits.std() < highest_sharpe


def test_simulate_portfolio_rejects_irregular_listings_of_one_symbol():
    with pytest.raises(ValueError, match="symbol_count >= 2; found 1"):
        simulate_portfolio(1, symbol_count=1)
