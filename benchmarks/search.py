"""Measure a study's winner against the defaults, TPE against random search, and worker scaling."""

import argparse
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks.agent_runs import run_and_score
from benchmarks.cli_runner import run_cli
from benchmarks.markets.definitions import MARKETS
from benchmarks.markets.generator import write_market
from benchmarks.tables import print_table

SHORT_TRIAL_FLAGS = ("--set=epochs=2", "--set=updates_per_epoch=200")


def run_study(*flags: object) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run_directory:
        return run_cli("hyperopt", "--out", run_directory, *flags)


def format_study_cells(result: dict[str, Any]) -> str:
    cells = ["no winner"]
    for trial in result["trials"]:
        if trial["number"] == result["best_trial"]:
            name = "defaults" if trial["is_default"] else f"trial {trial['number']}"
            cells = [f"{name}, {trial['objective']:.2f}"]
    cells.extend(criterion["measured"] for criterion in result["criteria"])
    selection = result["evidence"]["selection"] or {}
    for name in ("deflated_sharpe", "overfitting_probability"):
        probability = selection.get(name)
        cells.append("–" if probability is None else f"{probability:.2f}")
    return " | ".join([*cells, result["verdict"]])


def build_winner_row(options: argparse.Namespace, case: tuple[str, int]) -> str:
    market_name, seed = case
    setting_flags = [f"--set={assignment}" for assignment in options.set]
    flags = [f"--trials={options.trials}", f"--sampler={options.sampler}", *setting_flags]
    if options.workers:
        flags.append(f"--workers={options.workers}")
    if market_name not in MARKETS:
        result = run_study("--data", market_name, "--instrument=ES", *flags)
        return f"{Path(market_name).name} | – | – | – | {format_study_cells(result)}"
    with tempfile.TemporaryDirectory() as directory:
        write_market(MARKETS[market_name], seed, Path(directory))
        default_share = run_and_score("train", Path(directory), *setting_flags)["share"]
        result = run_and_score("hyperopt", Path(directory), *flags)
    gain = result["share"] - default_share
    share_cells = f"{default_share:z.2f} | {result['share']:z.2f} | {gain:+z.2f}"
    return f"{market_name} {seed} | {share_cells} | {format_study_cells(result)}"


def benchmark_winners(options: argparse.Namespace) -> None:
    header = (
        "Market | Defaults' share | Winner's share | Gain | Winner, objective | "
        "Eval against backtest | Trades a quarter | Drawdown | "
        "Earlier and later trials | Stopped early | Deflated Sharpe | Overfitting | Verdict"
    )
    print_table(header, partial(build_winner_row, options), product(options.markets, options.seeds))


def build_sampler_row(case: tuple[int, str]) -> str:
    seed, sampler = case
    flags = (f"--seed={seed}", f"--sampler={sampler}", "--workers=1")
    trials = run_study(*flags, *SHORT_TRIAL_FLAGS)["trials"]
    objectives = [trial["objective"] for trial in trials]
    best_objective = max(trial["objective"] for trial in trials if not trial["score"]["broken"])
    values = (median(objectives[:20]), median(objectives[20:]), fmean(objectives), best_objective)
    return " | ".join([str(seed), sampler, *(f"{value:.2f}" for value in values)])


def benchmark_samplers(options: argparse.Namespace) -> None:
    header = "Seed | Sampler | Median of the first 20 | Of the last 20 | Mean | Best"
    cases = product(options.seeds, ("tpe", "random"))
    print_table(header, build_sampler_row, cases, options.workers or 2)


def build_worker_row(case: tuple[int, int]) -> str:
    worker_count, trial_count = case
    flags = (f"--workers={worker_count}", f"--trials={trial_count}", "--sampler=random")
    result = run_study(*flags, *SHORT_TRIAL_FLAGS)
    trials_per_minute = 60 * trial_count / result["seconds"]
    return f"{worker_count} | {trial_count} | {trials_per_minute:.1f} | {result['megabytes']:.0f}"


def benchmark_workers(_: argparse.Namespace) -> None:
    header = "Workers | Trials | Trials a minute | MB"
    print_table(header, build_worker_row, ((1, 50), (2, 50), (2, 5)))


BENCHMARKS = {
    "winners": benchmark_winners,
    "samplers": benchmark_samplers,
    "workers": benchmark_workers,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument(
        "--markets",
        nargs="+",
        default=["momentum", "two_factors", "faint"],
        help="names, or paths of bars",
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--set", nargs="+", default=[], help="settings for `winners`")
    parser.add_argument("--trials", type=int, default=40, help="trials of a study in `winners`")
    parser.add_argument("--sampler", default="tpe", help="the sampler of `winners`")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    BENCHMARKS[options.benchmark](options)


if __name__ == "__main__":
    main()
