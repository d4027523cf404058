"""The commands, run as subprocesses."""

import json
import signal
import subprocess
import sys

import pytest

from engine import api
from tests.helpers import COMMAND, SMALL_RUN_FLAGS, run_cli


def test_train_gives_identical_fills_for_one_seed_in_two_processes(bars_csv_path, tmp_path):
    # A module in the working directory must not shadow the engine package.
    (tmp_path / "engine.py").write_text("raise SystemExit('the wrong engine')")
    (tmp_path / "config.toml").write_text("seed = 3\nepochs = 99\n")
    for run_name in ("a", "b"):
        flags = ["--data", bars_csv_path, "--out", run_name, "--config", "config.toml"]
        train_process = run_cli("--json", "train", *flags, *SMALL_RUN_FLAGS, cwd=tmp_path)
        assert train_process.returncode == 0
        eval_process = run_cli(
            "eval", run_name, "--trades", f"{run_name}.csv", "--json", cwd=tmp_path
        )
        assert eval_process.returncode == 0
        (fold,) = json.loads(train_process.stdout)["folds"]
        assert json.loads(eval_process.stdout)["folds"] == [fold]

    assert "epoch  2" in train_process.stderr
    assert json.loads((tmp_path / "b/run.json").read_text())["seed"] == 3
    expected_keys = {"sharpe", "total_return", "net_pnl", "max_drawdown", "trades"}
    for metrics in (
        fold["backtest"],
        fold["eval"],
        fold["test"],
        fold["baselines"]["buy_and_hold"],
    ):
        assert expected_keys <= set(metrics)
    fills_csv = (tmp_path / "a.csv").read_text()
    assert fills_csv == (tmp_path / "b.csv").read_text()
    assert fold["test"]["trades"] > 0
    assert len(fills_csv.splitlines()) == 1 + fold["test"]["trades"]


def test_eval_prints_file_name_without_interpreting_markup(trained_run, bars_frame, tmp_path):
    data_path = tmp_path / "px[bold].csv"
    bars_frame.to_csv(data_path, index=False)

    process = run_cli("eval", trained_run.directory.path, "--data", data_path, "--no-ui")

    assert process.returncode == 0
    for expected_text in ("px[bold].csv", "Sortino", "Win rate", "buy_and_hold"):
        assert expected_text in process.stdout


def test_signal_command_matches_api(trained_run, bars_csv_path):
    run_path = trained_run.directory.path
    expected_signal = api.signal(run_path, bars_csv_path, -3)

    process = run_cli("signal", run_path, "--data", bars_csv_path, "--position", "-3", "--json")

    printed_signal = json.loads(process.stdout)
    assert printed_signal["action"] == expected_signal["action"]
    assert printed_signal["quantity"] == expected_signal["quantity"]
    assert len(printed_signal["exposures"]) == 5


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["train", "--data", "bas.csv"], "Did you mean bad.csv"),
        (["train", "--data", "bad.csv", "--out", "new"], "holds no bars"),
        (["train", "--set", "epochs=[/bold]"], "epochs=[/bold]"),
        (["train", "--config", "bad.csv"], "Cannot read the settings"),
        (["train", "--out", "."], "never overwritten"),
        (["train", "--out", "bad.csv"], "never overwritten"),
        (["eval", "."], "is not a run"),
        (["attach", "."], "is not a run"),
        (["resume", "."], "is not a run"),
        (["report", "."], "is not a run"),
    ],
)
def test_cli_exits_2_on_invalid_input_and_creates_no_file(arguments, expected_message, tmp_path):
    (tmp_path / "bad.csv").write_text("no bars here")

    process = run_cli(*arguments, "--json", cwd=tmp_path)

    assert process.returncode == 2
    assert expected_message in process.stderr
    assert expected_message in json.loads(process.stdout)["error"]
    assert "Traceback" not in process.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.csv"]


def test_train_exits_130_on_sigint_and_keeps_checkpoint(bars_csv_path, tmp_path):
    flags = [*SMALL_RUN_FLAGS, "--set=epochs=5000", "--data", bars_csv_path, "--out", tmp_path]
    command = [*COMMAND, "train", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        # Blocks until the first epoch has ended.
        assert any("epoch  1" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Stopped" in process.stderr.read()
    assert process.returncode == 130
    assert (tmp_path / "fold1_best.safetensors").exists()


@pytest.mark.parametrize(
    ("entry_modules", "forbidden_modules"),
    [
        ("foxhunt_tui.cli.main", {"torch", "pandas", "textual", "pydantic"}),
        ("foxhunt_tui.cli.app_session", {"torch", "pandas", "numba", "pydantic"}),
        (
            "foxhunt_tui.tui.screens.data, foxhunt_tui.tui.screens.study",
            {"torch", "pandas", "numpy"},
        ),
        ("foxhunt_tui.formatting.run_list", {"pydantic", "rich"}),
        ("foxhunt_tui.cli.headless", {"torch", "textual"}),
        ("engine.jobs.worker", {"textual"}),
    ],
)
def test_entry_point_imports_no_forbidden_module(entry_modules, forbidden_modules):
    script = f"import sys, {entry_modules}; print(*sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    imported_modules = set(process.stdout.split())
    assert not forbidden_modules & imported_modules
