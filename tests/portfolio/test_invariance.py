"""From a file to the fills: the order of the symbols, and a later listing, change nothing."""

from types import SimpleNamespace

import pandas as pd
import pytest

from engine.data_source import find_source
from engine.evaluation.backtest import run_policy
from engine.features.normalisation import fit_norm_stats
from engine.market.environment import create_environment
from engine.settings import parse_settings
from engine.training.run_setup import create_manifest
from tests.helpers import get_full_window
from tests.portfolio.helpers import (
    build_decisions,
    build_symbol_fills,
    create_portfolio_policy,
    simulate_frame,
)

TIMESTAMPS = pd.bdate_range("2021-01-04", periods=400, tz="UTC")
BARS = pd.concat(simulate_frame(symbol, TIMESTAMPS).assign(symbol=symbol) for symbol in "BCD")
LISTING_INDEX = 330  # after the training window


def set_up_run(bars, directory, **overrides):
    """Return the manifest of a new run on `bars`, which is not trained, and its panel."""
    path = directory / "bars.parquet"
    bars.to_parquet(path)
    settings = parse_settings({"instrument": "stock", "device": "cpu"} | overrides)
    return create_manifest(find_source(str(path)), settings, lambda event: None, None)


def backtest_new_run(bars, directory, symbols="all"):
    manifest, panel = set_up_run(bars, directory, symbols=symbols)
    (plan,) = manifest.folds
    norm_stats = fit_norm_stats(panel, panel.find_window(plan.train))
    window = get_full_window(panel)
    environment = create_environment(panel, window, plan, norm_stats, manifest.settings)
    backtest = run_policy(environment, create_portfolio_policy())
    return SimpleNamespace(
        manifest=manifest,
        norm_stats=norm_stats,
        decisions=build_decisions(backtest).join(pd.DataFrame(environment.features)),
        fills=build_symbol_fills(backtest),
    )


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return backtest_new_run(BARS, tmp_path_factory.mktemp("bars"))


def test_order_of_symbols_and_rows_changes_nothing(expected, tmp_path):
    actual = backtest_new_run(BARS.sample(frac=1, random_state=0), tmp_path, symbols="D,B,C")
    assert len(expected.fills) > 100
    assert actual.manifest.settings == expected.manifest.settings
    assert actual.manifest.data.fingerprint == expected.manifest.data.fingerprint
    assert actual.manifest.folds == expected.manifest.folds
    assert actual.norm_stats == expected.norm_stats
    pd.testing.assert_frame_equal(actual.fills, expected.fills, check_exact=True)


def test_later_listing_changes_nothing_before_it(expected, tmp_path):
    """It sorts first, and its price would ask for far more capital."""
    late_bars = simulate_frame("A", TIMESTAMPS[LISTING_INDEX:], price=9000).assign(symbol="A")
    actual = backtest_new_run(pd.concat([late_bars, BARS]), tmp_path)
    assert "A" in actual.fills["symbol"].values
    assert actual.manifest.horizons == expected.manifest.horizons
    assert actual.manifest.folds == expected.manifest.folds
    assert actual.norm_stats == expected.norm_stats
    for name in ("decisions", "fills"):
        actual_rows, expected_rows = (
            table[table["time"] < TIMESTAMPS[LISTING_INDEX]].reset_index(drop=True)
            for table in (getattr(actual, name), getattr(expected, name))
        )
        pd.testing.assert_frame_equal(actual_rows, expected_rows, check_exact=True)


def test_list_of_one_symbol_sets_up_same_run_as_symbol(tmp_path):
    list_manifest, _ = set_up_run(BARS, tmp_path, symbols="C")
    symbol_manifest, _ = set_up_run(BARS, tmp_path, symbol="C")
    assert len(list_manifest.features) == 51
    assert list_manifest == symbol_manifest.model_copy(update={"created": list_manifest.created})
