"""Measure how often alpha's lower bound is above 0 when the true Sharpe is `detectable_sharpe`."""

import argparse
import math

import numpy as np

from benchmarks.tables import print_table
from engine.evaluation.detectable_sharpe import compute_detectable_sharpe
from engine.evaluation.statistics import estimate_alpha_bound
from engine.evaluation.verdict_reasons import ALPHA_CONFIDENCE_LEVEL

DAYS_PER_YEAR = 252


def measure_power(sharpe: float, day_count: int, trial_count: int, try_count: float = 1) -> float:
    """Return the fraction of simulated tests, of normal daily returns, whose bound is above 0."""
    rng = np.random.default_rng(0)
    confirmed_count = 0
    for _ in range(trial_count):
        noise, market_returns = rng.normal(size=(2, day_count))
        returns = noise + sharpe / math.sqrt(DAYS_PER_YEAR)
        _, _, bound = estimate_alpha_bound(
            returns, market_returns, ALPHA_CONFIDENCE_LEVEL, try_count
        )
        confirmed_count += bound > 0
    return confirmed_count / trial_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, nargs="+", default=[60, 250, 2000])
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--tries", type=float, default=1)
    arguments = parser.parse_args()

    def build_row(day_count: int) -> str:
        sharpe = compute_detectable_sharpe(day_count, DAYS_PER_YEAR, arguments.tries)
        if sharpe is None:
            parser.error(f"--days {day_count} is too few for any verdict")
        power = measure_power(sharpe, day_count, arguments.trials, arguments.tries)
        return f"{day_count:,} | {sharpe:.2f} | {power:.1%}"

    print_table("Test days | `detectable_sharpe` | Confirmed", build_row, arguments.days)


if __name__ == "__main__":
    main()
