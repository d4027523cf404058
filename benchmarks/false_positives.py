"""Measure how often alpha's 99% lower bound is above 0 for strategies that have no alpha.

Each PATH holds real bars, whose daily returns are traded long or short by a coin flip each day.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.tables import print_table
from engine.array_types import FloatArray
from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.evaluation.statistics import (
    compute_t_quantile,
    estimate_alpha_bound,
    fit_alpha_and_beta,
)
from engine.evaluation.verdict_reasons import ALPHA_CONFIDENCE_LEVEL
from engine.settings import Settings

DAY_COUNTS = (60, 250, 1000)
LARGE_LOSS_STDS = 10

# Returns the strategy's and the market's returns for a day count.
Sampler = Callable[[np.random.Generator, int], tuple[FloatArray, FloatArray]]


def sample_normal(rng: np.random.Generator, day_count: int) -> tuple[FloatArray, FloatArray]:
    return rng.normal(size=day_count), rng.normal(size=day_count)


def sample_heavy_tails(rng: np.random.Generator, day_count: int) -> tuple[FloatArray, FloatArray]:
    return rng.standard_t(3, day_count), rng.standard_t(3, day_count)


def sample_rare_losses(
    loss_probability: float, rng: np.random.Generator, day_count: int
) -> tuple[FloatArray, FloatArray]:
    """Add rare large losses to normal returns, and a steady gain that makes the mean 0."""
    returns, market_returns = sample_normal(rng, day_count)
    has_loss = rng.random(day_count) < loss_probability
    return returns + LARGE_LOSS_STDS * (loss_probability - has_loss), market_returns


def sample_coin_flips(
    history: FloatArray, rng: np.random.Generator, day_count: int
) -> tuple[FloatArray, FloatArray]:
    start = rng.integers(len(history) - day_count + 1)
    market_returns = history[start : start + day_count]
    return rng.choice([-1, 1], day_count) * market_returns, market_returns


def load_daily_returns(path: str) -> FloatArray:
    bars = load_bars(find_source(path), Settings()).bars
    is_last_of_day = np.r_[np.diff(bars.trading_days) > 0, True]
    closes = bars.adjusted.close[is_last_of_day]
    return np.diff(closes) / closes[:-1]


def measure_false_positive_rate(sampler: Sampler, day_count: int, trial_count: int) -> float:
    rng = np.random.default_rng(0)
    t_quantile = compute_t_quantile(ALPHA_CONFIDENCE_LEVEL, day_count - 2)
    false_positive_count = 0
    for _ in range(trial_count):
        returns, market_returns = sampler(rng, day_count)
        alphas, _, standard_errors = fit_alpha_and_beta(returns[None], market_returns[None])
        # The critical value is at least t_quantile, so the other trials need no bootstrap.
        if alphas[0] > t_quantile * standard_errors[0]:
            _, _, bound = estimate_alpha_bound(returns, market_returns, ALPHA_CONFIDENCE_LEVEL)
            false_positive_count += bound > 0
    return false_positive_count / trial_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", metavar="PATH")
    parser.add_argument("--trials", type=int, default=5000)
    arguments = parser.parse_args()

    samplers: dict[str, Sampler] = {
        "Simulated normal": sample_normal,
        "Simulated heavy tails": sample_heavy_tails,
        "Simulated large loss on 1 day in 20": partial(sample_rare_losses, 1 / 20),
        "Simulated large loss on 1 day in 100": partial(sample_rare_losses, 1 / 100),
    }
    max_day_counts = dict.fromkeys(samplers, max(DAY_COUNTS))
    for path in arguments.paths:
        history = load_daily_returns(path)
        name = f"Coin flips on {find_source(path).label}"
        samplers[name] = partial(sample_coin_flips, history)
        max_day_counts[name] = len(history)

    def build_row(name: str) -> str:
        cells = [name]
        for day_count in DAY_COUNTS:
            if day_count > max_day_counts[name]:
                cells.append("too few days")
            else:
                rate = measure_false_positive_rate(samplers[name], day_count, arguments.trials)
                cells.append(f"{rate:.1%}")
        return " | ".join(cells)

    header = " | ".join(["Returns", *(f"{day_count:,} days" for day_count in DAY_COUNTS)])
    print_table(header, build_row, samplers)


if __name__ == "__main__":
    main()
