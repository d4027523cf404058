import json
import shutil

import pandas as pd
import pytest

from engine import inference
from engine.data_source import find_source
from engine.errors import InputError
from engine.storage.json_files import read_manifest
from engine.storage.run_directory import RunDirectory


def evaluate_run(run_directory, data_path=None, **options):
    source = find_source(str(data_path)) if data_path else None
    return inference.evaluate(run_directory, lambda event: None, source, **options)


def read_validation_end(run_directory):
    return read_manifest(run_directory).folds[-1].validation.end


@pytest.fixture
def run_directory(trained_run, bars_csv_path, tmp_path):
    """Return a copy of the trained run whose manifest refers to tmp_path/history.csv."""
    directory = RunDirectory(shutil.copytree(trained_run.directory.path, tmp_path / "copy"))
    copied_csv_path = shutil.copy(bars_csv_path, tmp_path)
    manifest_text = directory.manifest.read_text()
    directory.manifest.write_text(manifest_text.replace(str(bars_csv_path), copied_csv_path))
    return directory


@pytest.fixture
def new_bars_path(bars_frame, tmp_path):
    """Return a file with the training bars and one more month."""
    path = tmp_path / "new_bars.parquet"
    bars_frame.to_parquet(path)
    return path


def test_eval_reproduces_training_result_from_saved_files(trained_run, run_directory):
    result = evaluate_run(run_directory)
    assert result.folds == trained_run.result.folds
    for fold in result.folds:
        assert fold.backtest.trades > 0
        assert fold.parity.identical
        assert fold.eval == fold.backtest
        assert fold.baselines["buy_and_hold"].trades == 1


def test_eval_reads_saved_norm_stats(run_directory):
    path = run_directory.get_norm_stats_path(1)
    norm_stats = json.loads(path.read_text())
    moments = zip(norm_stats["mean"], norm_stats["std"], strict=True)
    norm_stats["mean"] = [mean + 3 * std for mean, std in moments]
    path.write_text(json.dumps(norm_stats))
    modified_fold, unmodified_fold = evaluate_run(run_directory).folds
    assert not modified_fold.parity.identical
    assert unmodified_fold.parity.identical


def test_eval_refits_missing_norm_stats_only_on_training_bars(
    run_directory, new_bars_path, tmp_path
):
    expected_folds = evaluate_run(run_directory, new_bars_path).folds
    run_directory.get_norm_stats_path(2).unlink()
    result = evaluate_run(run_directory, new_bars_path)
    assert result.folds == expected_folds
    assert "recomputed it from the training bars" in result.warnings[0]

    (tmp_path / "history.csv").unlink()
    with pytest.raises(InputError, match=r"norm_stats_fold2\.json is missing and cannot"):
        evaluate_run(run_directory, new_bars_path)


def test_eval_rejects_norm_stats_of_other_features(run_directory):
    path = run_directory.get_norm_stats_path(1)
    path.write_text(path.read_text().replace('"trend_1"', '"trend_0"'))
    with pytest.raises(InputError, match=r"missing \['trend_1'\], unexpected \['trend_0'\]"):
        evaluate_run(run_directory)


def test_eval_tests_new_bars_only_after_validation_window(run_directory, new_bars_path, tmp_path):
    trades_path = tmp_path / "trades.csv"
    (fold,) = evaluate_run(run_directory, new_bars_path, trades=trades_path).folds
    trades = pd.read_csv(trades_path, parse_dates=["time"])
    assert fold.fold == 2
    assert fold.backtest is None
    assert fold.eval is None
    assert fold.test.trades > 0
    assert len(trades) == fold.test.trades
    assert trades["time"].min() > read_validation_end(run_directory)
    assert {"time", "quantity", "price", "fee", "position"} <= set(trades)


def test_eval_with_overrides_counts_as_separate_evaluation(run_directory):
    first_evidence = evaluate_run(run_directory, overrides={}).evidence
    repeated_evidence = evaluate_run(run_directory, overrides={}).evidence
    overridden_evidence = evaluate_run(run_directory, overrides={"seed": 77}).evidence
    assert repeated_evidence.earlier_looks == first_evidence.earlier_looks
    assert overridden_evidence.earlier_looks == first_evidence.earlier_looks + 1


def test_eval_rejects_data_that_ends_with_validation_window(run_directory, bars_frame, tmp_path):
    data_path = tmp_path / "truncated.parquet"
    bars_frame[bars_frame["timestamp"] <= read_validation_end(run_directory)].to_parquet(data_path)
    with pytest.raises(InputError, match="no bars left"):
        evaluate_run(run_directory, data_path)


def test_eval_rejects_data_with_other_bar_duration(run_directory, bars_frame, tmp_path):
    data_path = tmp_path / "downsampled.parquet"
    bars_frame[::5].to_parquet(data_path)
    with pytest.raises(InputError, match="5-minute bars"):
        evaluate_run(run_directory, data_path)


def test_eval_applies_timezone_override_only_to_new_bars(
    run_directory, bars_frame, new_bars_path, tmp_path
):
    tokyo_path = tmp_path / "tokyo.parquet"
    local_timestamps = bars_frame["timestamp"].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)
    bars_frame.assign(timestamp=local_timestamps).to_parquet(tokyo_path)
    overrides = {"timezone": "Asia/Tokyo"}
    result = evaluate_run(run_directory, tokyo_path, overrides=overrides)
    assert result.folds == evaluate_run(run_directory, new_bars_path).folds
    with pytest.raises(InputError, match="it needs --data"):
        evaluate_run(run_directory, overrides=overrides)


def test_eval_returns_verdict_for_three_test_bars(run_directory, bars_frame, tmp_path):
    data_path = tmp_path / "short.parquet"
    seen_bar_count = (bars_frame["timestamp"] <= read_validation_end(run_directory)).sum()
    bars_frame[: seen_bar_count + 3].to_parquet(data_path)
    result = evaluate_run(run_directory, data_path)
    assert result.verdict == "no_evidence"
    assert result.evidence.days == 1


def test_eval_ignores_bars_appended_to_training_file(
    trained_run, run_directory, bars_frame, tmp_path
):
    bars_frame.to_csv(tmp_path / "history.csv", index=False)
    assert evaluate_run(run_directory).folds == trained_run.result.folds


def test_eval_rejects_modified_training_file(run_directory, bars_frame, tmp_path):
    bars_frame.drop(5).to_csv(tmp_path / "history.csv", index=False)
    with pytest.raises(InputError, match="has changed since"):
        evaluate_run(run_directory)


def test_eval_does_not_overwrite_other_file_with_trades(run_directory, tmp_path):
    history_path = tmp_path / "history.csv"
    original_content = history_path.read_bytes()
    with pytest.raises(InputError, match="not a list of trades"):
        evaluate_run(run_directory, trades=history_path)
    assert history_path.read_bytes() == original_content


@pytest.mark.parametrize(
    ("file_name", "corrupt_content", "expected_message"),
    [
        ("fold1_best.safetensors", lambda content: content[:-10], "checkpoint .* is damaged"),
        (
            "fold1_best.safetensors",
            lambda content: content[:-4] + b"four",
            "checksum does not match",
        ),
        ("norm_stats_fold1.json", lambda content: content[:-10], "is damaged"),
        (
            "run.json",
            lambda content: content.replace(b'version": 2', b'version": 9'),
            "Upgrade Foxhunt",
        ),
        ("run.json", lambda content: content.replace(b'"trend_1",', b""), "state_dim is 50"),
    ],
    ids=[
        "truncated_checkpoint",
        "checksum_mismatch",
        "truncated_norm_stats",
        "newer_format_version",
        "missing_feature",
    ],
)
def test_eval_reports_corrupt_run_file(run_directory, file_name, corrupt_content, expected_message):
    path = run_directory.path / file_name
    path.write_bytes(corrupt_content(path.read_bytes()))
    with pytest.raises(InputError, match=expected_message):
        evaluate_run(run_directory)
