"""Train Foxhunt on a simulated market's history, and score it on the future."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.cli_runner import run_cli
from benchmarks.markets.generator import COSTS_FILE_NAME, FUTURE_FILE_NAME, HISTORY_FILE_NAME
from benchmarks.markets.scorer import score_trades_file
from benchmarks.markets.truth import load_truth


def run_and_score(command: str, market_directory: Path, *flags: str) -> dict[str, Any]:
    """Run `command` (train or hyperopt), and return its result with the fields of its Score."""
    if load_truth(market_directory).symbols is not None:
        flags = ("--symbols=all", *flags)
    with tempfile.TemporaryDirectory() as directory:
        # A shared record of test-set use would make each verdict stricter than the one before.
        environment = {"XDG_STATE_HOME": str(Path(directory, "state"))}
        run_directory = Path(directory, "run")
        trades_path = Path(directory, "trades.csv")
        result = run_cli(
            command,
            f"--data={market_directory / HISTORY_FILE_NAME}",
            f"--config={market_directory / COSTS_FILE_NAME}",
            f"--out={run_directory}",
            *flags,
            environment=environment,
        )
        eval_flags = [f"--data={market_directory / FUTURE_FILE_NAME}", f"--trades={trades_path}"]
        run_cli("eval", run_directory, *eval_flags, environment=environment)
        return result | asdict(score_trades_file(market_directory, trades_path))
