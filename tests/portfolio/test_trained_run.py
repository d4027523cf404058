"""Eval and signal on one small trained portfolio."""

import pandas as pd
import pytest

from engine import api, inference
from engine.errors import InputError
from engine.evaluation.fills import collect_test_fills
from engine.runs.saved_run import SavedRun
from engine.runs.training_bars import load_training_bars
from engine.storage.json_files import read_manifest
from sample_data.portfolio_generator import simulate_portfolio
from tests.helpers import train_small_run
from tests.portfolio.helpers import build_decisions, build_symbol_fills

# In the test window, SIM_03 ends. SIM_04 lists late, and SIM_01 halts.
BARS = simulate_portfolio(seed=1, symbol_count=4, years=3)
SYMBOLS = ["SIM_01", "SIM_02", "SIM_03", "SIM_04"]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A high temperature makes the policy trade on most decisions."""
    data_path = tmp_path_factory.mktemp("bars") / "portfolio.parquet"
    BARS.to_parquet(data_path)
    return train_small_run(
        data_path,
        tmp_path_factory.mktemp("run"),
        symbols="all",
        instrument="stock",
        symbol_settings={"SIM_02": {"commission": 0.05}},
        eval_softmax_temp=100,
        epochs=1,
        updates_per_epoch=20,
    )


def evaluate_run(run, data=None, **options):
    return inference.evaluate(run.directory, lambda event: None, data, **options)


def test_eval_equals_backtest(run):
    (fold,) = evaluate_run(run).folds
    assert fold == run.result.folds[0]
    assert fold.backtest.trades > 0
    assert fold.eval == fold.backtest
    assert fold.parity.identical


def test_fold_has_test_metrics_of_each_symbol(run):
    (fold,) = run.result.folds
    assert list(fold.symbols) == SYMBOLS
    assert sum(each.net_pnl for each in fold.symbols.values()) == pytest.approx(fold.test.net_pnl)


def test_result_warns_of_survivorship(run):
    assert "flatters long positions" in " ".join(run.result.warnings)


def test_eval_takes_only_the_runs_symbols_from_new_data(run, tmp_path):
    bars = BARS.assign(symbol=BARS["symbol"].replace("SIM_02", "EXTRA"))
    result = evaluate_run(run, bars, trades=tmp_path / "trades.csv")
    trades = pd.read_csv(tmp_path / "trades.csv")
    assert sorted(set(trades["symbol"])) == ["SIM_01", "SIM_03", "SIM_04"]
    assert result.folds == evaluate_run(run, BARS[BARS["symbol"] != "SIM_02"]).folds
    assert "SIM_02" in " ".join(result.warnings)


def compute_unit_costs(result, column):
    fills = collect_test_fills(result)
    return (fills[column] / fills["quantity"].abs()).groupby(fills["symbol"]).max().tolist()


def test_symbol_settings_reach_only_their_symbol(run):
    assert compute_unit_costs(run.result, "fee") == pytest.approx([0.005, 0.05, 0.005, 0.005])


def test_cost_override_reaches_every_symbol(run):
    overrides = {"commission": 0.02, "spread_ticks": 6, "slippage_bps": 0}
    result = evaluate_run(run, overrides=overrides)
    assert compute_unit_costs(result, "fee") == pytest.approx([0.02] * 4)
    assert compute_unit_costs(result, "slippage") == pytest.approx([0.03] * 4)


def test_fingerprint_error_names_the_changed_symbol(run, tmp_path):
    path = tmp_path / "changed.parquet"
    BARS.drop(BARS.index[BARS["symbol"] == "SIM_02"][100]).to_parquet(path)
    with pytest.raises(InputError, match=r"SIM_02.*fingerprint"):
        load_training_bars(run.directory, read_manifest(run.directory), str(path))


@pytest.fixture(scope="module")
def replay(run):
    saved_run = SavedRun(run.directory, lambda event: None)
    model, environment = saved_run.prepare_inference(saved_run.load_new_bars(BARS))
    return model.start_test(environment).finish()


@pytest.mark.parametrize("later_bar_count", [3, 11, 20])
def test_signal_orders_what_the_replay_fills_next(run, replay, later_bar_count):
    time, next_time = BARS["timestamp"].unique()[-later_bar_count - 1 :][:2]
    fills = build_symbol_fills(replay)
    positions = fills[fills["time"] <= time].groupby("symbol")["position"].last()
    equity = replay.equity[-later_bar_count - 1]
    bars = BARS[BARS["timestamp"] <= time]
    orders = api.signal(run.directory.path, bars, positions, equity)["orders"]

    actions = build_decisions(replay).query("time == @time").set_index("symbol")["action"]
    next_quantities = fills[fills["time"] == next_time].set_index("symbol")["quantity"]
    assert orders["action"].to_dict() == actions.to_dict()
    assert len(next_quantities)
    assert orders["quantity"][next_quantities.index].tolist() == next_quantities.tolist()


def test_signal_sizes_orders_from_position_and_equity(run):
    signal = api.signal(run.directory.path, BARS, {"SIM_02": -70}, equity=1e7)
    orders = signal["orders"]
    values = orders["target_position"] * orders["close"]
    doubled_orders = api.signal(run.directory.path, BARS, {"SIM_02": -70}, equity=2e7)["orders"]
    assert orders["position"].to_dict() == {"SIM_01": 0, "SIM_02": -70, "SIM_04": 0}
    assert orders["quantity"].equals(orders["target_position"] - orders["position"])
    assert signal["gross_exposure"] == pytest.approx(values.abs().sum() / 1e7)
    assert 0.1 < signal["gross_exposure"] <= 1
    assert doubled_orders["target_position"].tolist() == pytest.approx(
        (2 * orders["target_position"]).tolist(), abs=1
    )


def test_signal_warns_of_position_in_ended_symbol(run):
    signal = api.signal(run.directory.path, BARS, {"SIM_03": 10})
    assert "--position holds SIM_03" in " ".join(signal["warnings"])
