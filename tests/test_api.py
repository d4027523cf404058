import numpy as np
import pandas as pd
import pytest

from engine import api
from sample_data.generator import simulate_market
from tests.helpers import SMALL_RUN_SETTINGS, train_small_run


def test_train_stores_data_frame_in_run_directory(bars_frame, tmp_path):
    events = []
    run = api.train(bars_frame, tmp_path / "run", on_event=events.append, **SMALL_RUN_SETTINGS)
    (tmp_path / "run").rename(tmp_path / "moved")
    evaluated_run = api.evaluate(tmp_path / "moved")
    pd.testing.assert_frame_equal(evaluated_run.metrics, run.metrics)
    pd.testing.assert_frame_equal(api.open_run(evaluated_run).trades, run.trades)
    test_metrics = run.metrics.loc[(1, "test")]
    assert len(run.trades) == test_metrics["trades"]
    assert events[-1].type == "finished"
    compounded_return = (1 + run.daily_returns["test"]).prod() - 1
    assert compounded_return == pytest.approx(test_metrics["total_return"])


def test_train_rejects_invalid_input_and_leaves_no_directory(bars_frame, tmp_path):
    with pytest.raises(api.InputError, match="Did you mean epochs"):
        api.train(bars_frame, epoch=1)
    with pytest.raises(api.InputError, match="Too little history"):
        api.train(bars_frame[:99], tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_signal_matches_evaluate_as_bars_are_appended(trained_run, bars_frame):
    bars = bars_frame[-6000:]
    run_path = trained_run.directory.path
    fills = api.evaluate(run_path, bars, eval_softmax_temp=0.3).trades
    matched_fill_count = 0
    for bar_count in range(4400, 5900, 14):
        signal = api.signal(run_path, bars[:bar_count], eval_softmax_temp=0.3)
        past_fills = fills[fills["time"] <= signal["time"]]
        # Eval sizes from its own equity and signal from the capital, which can differ by one lot.
        assert signal["position"] == pytest.approx(past_fills["position"].iloc[-1], abs=1)
        next_decision_time = signal["decided_at"] + pd.Timedelta(minutes=15)
        next_fills = fills[(fills["time"] > signal["time"]) & (fills["time"] <= next_decision_time)]
        must_fill = signal["order_type"] == "market" and next_decision_time.hour < 21
        if len(next_fills) or must_fill:
            assert next_fills["quantity"].sum() == pytest.approx(signal["quantity"], abs=2)
            matched_fill_count += len(next_fills)
    assert matched_fill_count > 3
    assert signal["exposures"].loc[0.0].tolist() == [0, 0]


def test_signal_position_argument_overrides_replayed_position(trained_run, bars_frame):
    bars = bars_frame[-3000:]
    run_path = trained_run.directory.path
    signal = api.signal(run_path, bars, position=-7)
    assert signal["position"] == -7
    assert signal["quantity"] == signal["target_position"] + 7
    for position in (-1, 1, 500):  # each is near an exposure level, and none equals one
        signal = api.signal(run_path, bars, position=position)
        assert signal["target_position"] == pytest.approx(20 * signal["exposure"], rel=0.4)
    with pytest.raises(api.InputError, match="not a whole number of lots"):
        api.signal(run_path, bars, position=0.5)


def test_ensemble_member_matches_single_run_with_same_seed(bars_csv_path, tmp_path):
    ensemble_run = train_small_run(bars_csv_path, tmp_path / "ensemble", seeds=2, seed=5)
    single_run = train_small_run(bars_csv_path, tmp_path / "single", seed=6)
    (ensemble_fold,) = ensemble_run.result.folds
    (single_fold,) = single_run.result.folds
    assert [member.seed for member in ensemble_fold.seeds] == [5, 6]
    assert ensemble_fold.seeds[1].test == single_fold.test
    assert single_fold.test != ensemble_fold.test
    assert api.evaluate(tmp_path / "ensemble").result.folds == [ensemble_fold]


def test_extra_feature_improves_sharpe_and_lookahead_feature_is_rejected(tmp_path):
    market = simulate_market("outside", seed=3, months=15, strength=0.08)
    bars = market.bars.assign(news=market.drift, peek=market.bars["close"].shift(-9))
    data_path = tmp_path / "bars.parquet"
    bars.to_parquet(data_path)
    settings = {"hidden_dim": 32, "batch_size": 128, "updates_per_epoch": 400, "trade_limit": 5000}
    baseline_result = train_small_run(data_path, tmp_path / "baseline", **settings).result
    news_result = train_small_run(
        data_path, tmp_path / "news", extra_features="news", **settings
    ).result
    # The drift is autocorrelated, so the baseline can infer part of it from past prices.
    assert news_result.evidence.sharpe > 2 * abs(baseline_result.evidence.sharpe)
    assert news_result.verdict == "edge"
    assert news_result.evidence.trusted_columns == ["news"]
    with pytest.raises(api.InputError, match="Look-ahead bias in extra_features column 'peek'"):
        train_small_run(data_path, tmp_path / "lookahead", extra_features="peek")
    exposures = api.signal(tmp_path / "news", bars[-3000:])["exposures"]
    assert np.isfinite(exposures).all(axis=None)
