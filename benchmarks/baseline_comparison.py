"""Score d3rlpy and QR-DQN on the markets of benchmarks.learning."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.baseline_data import BaselineData, load_baseline_data
from benchmarks.cli_runner import run_baseline_module
from benchmarks.markets.definitions import MARKETS
from benchmarks.markets.generator import write_market
from benchmarks.markets.scorer import Score, score_fills
from benchmarks.markets.truth import load_truth
from benchmarks.tables import format_median_and_range, map_in_threads, print_table
from engine.evaluation.backtest import run_actions
from engine.evaluation.fills import build_fill_arrays, convert_arrays_to_fills
from engine.market.actions import ORDER_STYLE_COUNT, encode_action

MARKET_SEEDS = range(201, 206)
LEARNERS = ["d3rlpy", "QR-DQN"]


def save_environments(directory: Path, data: BaselineData) -> None:
    arrays = {}
    for window_name in ("training", "validation", "future"):
        for field_name, array in getattr(data, window_name)._asdict().items():
            arrays[f"{window_name}_{field_name}"] = array
    np.savez(directory / "environments.npz", allow_pickle=False, **arrays)


def compare_learners(options: argparse.Namespace, market_name: str, seed: int) -> dict[str, Score]:
    """Return the score of each learner on one market."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        write_market(MARKETS[market_name], seed, directory)
        data = load_baseline_data(directory)
        save_environments(directory, data)

        scores = {}
        for name in options.learners:
            run_baseline_module("baseline_training", name, directory, options.seconds, seed)
            exposure_indices = np.load(directory / "exposure_indices.npy")
            actions = exposure_indices * ORDER_STYLE_COUNT + encode_action(0)
            backtest = run_actions(data.future_trading_environment, actions)
            fills = convert_arrays_to_fills(build_fill_arrays(backtest), "UTC")
            scores[name] = score_fills(load_truth(directory), fills)
    return scores


def build_rows(options: argparse.Namespace, market_name: str) -> str:
    compare = partial(compare_learners, options, market_name)
    seed_scores = map_in_threads(compare, MARKET_SEEDS, thread_count=2)
    rows = []
    for name in options.learners:
        shares = [scores[name].share for scores in seed_scores]
        trade_rates = [scores[name].trades_per_quarter for scores in seed_scores]
        cells = [format_median_and_range(shares), format_median_and_range(trade_rates, ".0f")]
        rows.append(" | ".join([market_name, name, *cells]))
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--markets", nargs="+", choices=MARKETS, default=["momentum", "weak", "two_factors"]
    )
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    parser.add_argument("--seconds", type=float, default=20, help="training time of each library")
    options = parser.parse_args()
    header = "Market | Learner | Share | Trades a quarter"
    print_table(header, partial(build_rows, options), options.markets)


if __name__ == "__main__":
    main()
