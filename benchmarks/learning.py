"""Measure the fraction of a known edge that each learner captures, on unseen simulated bars."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

from benchmarks.agent_runs import run_and_score
from benchmarks.baseline_data import load_baseline_data
from benchmarks.cli_runner import format_setting_flags
from benchmarks.forecast_models import FORECAST_MODELS
from benchmarks.forecast_trading import trade_forecast
from benchmarks.markets.definitions import GROUPS, MARKETS, expand_groups, write_named_market
from benchmarks.markets.panels import PANELS
from benchmarks.markets.scorer import score_fills
from benchmarks.markets.truth import load_truth
from benchmarks.tables import format_median_and_range, print_table

SETTINGS_BY_ABLATION: dict[str, dict[str, object]] = {
    "No CQL": {"use_cql": False},
    "No IQN (Huber)": {"distribution_type": "huber"},
    "No prioritised replay": {"per_alpha": 0},
    "No n-step": {"n_step": 1},
    "No curiosity": {"curiosity_weight": 0},
    "CVaR on, at 0.95": {"use_cvar_action_selection": True, "cvar_alpha": 0.95},
}
DEFAULT_MARKETS = ["momentum", "weak", "null", "faint", "faint_null"]
LEARNERS = ["agent", *FORECAST_MODELS]
SCORE_FORMATS = {
    "share": "z.2f",
    "expected_sharpe": "z.2f",
    "trades_per_quarter": ".0f",
    "long_bias": "z.2f",
    "net_over_gross": ".2f",
}
HEADER = (
    "Market | Learner | Share | Expected Sharpe | Trades a quarter | Long bias | Net over gross | "
    "Verdict edge | Seconds | MB"
)

Result = dict[str, Any]


def generate_results(options: argparse.Namespace, directory: Path) -> Iterator[tuple[str, Result]]:
    """Yield the name and the result of each learner on the market in `directory`."""
    if "agent" in options.learners:
        variants: dict[str, dict[str, object]] = {"agent": {}}
        if options.ablation:
            variants |= SETTINGS_BY_ABLATION
        for name, settings in variants.items():
            flags = [f"--set={assignment}" for assignment in options.set]
            flags.extend(format_setting_flags(settings))
            yield name, run_and_score("train", directory, *flags)
    model_names = [name for name in options.learners if name in FORECAST_MODELS]
    if model_names:
        data = load_baseline_data(directory)
        for name in model_names:
            yield name, asdict(score_fills(load_truth(directory), trade_forecast(name, data)))


def compare_learners(options: argparse.Namespace, case: tuple[str, int]) -> dict[str, Result]:
    market_name, seed = case
    results = {}
    with tempfile.TemporaryDirectory() as directory:
        write_named_market(market_name, seed, Path(directory))
        for name, result in generate_results(options, Path(directory)):
            figures = [f"{key}={result[key]:{spec}}" for key, spec in SCORE_FORMATS.items()]
            print(market_name, seed, name, *figures, result.get("verdict", ""), file=sys.stderr)
            results[name] = result
    return results


def format_cells(results: list[Result]) -> list[str]:
    cells = []
    for name, format_spec in SCORE_FORMATS.items():
        cells.append(format_median_and_range([result[name] for result in results], format_spec))
    if "verdict" not in results[0]:
        return [*cells, "", "", ""]
    edge_count = sum(result["verdict"] == "edge" for result in results)
    cells.append(f"{edge_count} of {len(results)}")
    for name in ("seconds", "megabytes"):
        cells.append(format_median_and_range([result[name] for result in results], ".0f"))
    return cells


def build_rows(case_results: Iterator[dict[str, Result]], seed_count: int, market_name: str) -> str:
    """Summarise the next `seed_count` items of `case_results`, in one row per learner."""
    seed_results = list(islice(case_results, seed_count))
    rows = []
    for name in seed_results[0]:
        cells = format_cells([results[name] for results in seed_results])
        rows.append(" | ".join([market_name, name, *cells]))
    return "\n".join(rows)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--markets", nargs="+", choices=[*MARKETS, *PANELS, *GROUPS], default=DEFAULT_MARKETS
    )
    parser.add_argument("--seeds", type=int, default=5, help="number of market seeds")
    parser.add_argument("--first-seed", type=int, default=201)
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    parser.add_argument("--jobs", type=int, default=2, help="number of concurrent runs")
    parser.add_argument(
        "--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="for the agent"
    )
    parser.add_argument("--ablation", action="store_true", help="change one component at a time")
    options = parser.parse_args()
    options.markets = expand_groups(options.markets)
    panel_names = [name for name in options.markets if name in PANELS]
    model_names = [name for name in options.learners if name in FORECAST_MODELS]
    if panel_names and model_names:
        parser.error(
            f"{model_names[0]} supports only one symbol, and {panel_names[0]} is a panel. "
            "Specify --learners agent."
        )
    return options


def main() -> None:
    options = parse_options()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with ThreadPoolExecutor(options.jobs) as pool:
        case_results = pool.map(partial(compare_learners, options), product(options.markets, seeds))
        print_table(HEADER, partial(build_rows, case_results, options.seeds), options.markets)


if __name__ == "__main__":
    main()
