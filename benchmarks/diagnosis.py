"""Train on a simulated market built for each cause of `no_evidence`, and run the first next step.

Run with `python -m benchmarks.diagnosis`.
"""

import argparse
import re
import shlex
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cli_runner import format_setting_flags, run_cli
from benchmarks.markets.generator import generate_market
from benchmarks.markets.layouts import DECADE, FUTURES_MINUTES, Layout
from benchmarks.markets.signals import Market, compute_trend
from benchmarks.tables import print_table
from engine.data.bars import PRICE_COLUMNS
from engine.data.csv_export import format_csv

HEADER = "Scenario | Expected cause | Seed | Result | First step | Its result"
TWO_YEARS = replace(DECADE, history_months=24, future_months=0)
SHORT_STUDY = {"epochs": 2, "updates_per_epoch": 100}


@dataclass(frozen=True)
class Scenario:
    cause: str
    market: Market
    settings: dict[str, str | float] = field(default_factory=dict)
    edit_bars: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame.copy
    arguments: tuple[str, ...] = ("train",)


def _build_trend(layout: Layout, months: int, strength: float, half_life: float) -> Market:
    layout = replace(layout, history_months=months, future_months=0)
    return Market(layout, strength, partial(compute_trend, half_life=half_life))


def _add_unstated_splits(bars: pd.DataFrame) -> pd.DataFrame:
    """Halve the prices on the first bar of every second month, which a short position earns."""
    month_numbers = bars["timestamp"].dt.year * 12 + bars["timestamp"].dt.month
    factors = 0.5 ** ((month_numbers - month_numbers.min()) // 2).to_numpy()
    return bars.assign(**{name: bars[name] * factors * 4096 for name in PRICE_COLUMNS})


SCENARIOS = {
    "overtrading": Scenario(
        "not_tested",
        _build_trend(TWO_YEARS, 18, 0.15, 4),
        {"trade_limit": 5, "log_stickiness": 0.01, **SHORT_STUDY},
        arguments=("hyperopt", "--trials=2"),
    ),
    "six_months": Scenario("too_short", _build_trend(TWO_YEARS, 6, 0.12, 20)),
    "random_walk": Scenario("no_signal", _build_trend(TWO_YEARS, 18, 0, 20)),
    "slow_and_costly": Scenario(
        "costs", _build_trend(TWO_YEARS, 48, 0.04, 300), {"commission_bps": 15}
    ),
    "minutes_and_costly": Scenario(
        "costs", _build_trend(FUTURES_MINUTES, 24, 0.02, 1500), {"commission_bps": 12}
    ),
    "fast_and_costly": Scenario(
        "costs", _build_trend(TWO_YEARS, 18, -0.12, 2), {"commission_bps": 6}
    ),
    "rising": Scenario(
        "market_beta", Market(TWO_YEARS, 0.025, lambda inputs: np.ones_like(inputs.shocks))
    ),
    "weak": Scenario("not_significant", _build_trend(TWO_YEARS, 18, 0.03, 20)),
    "unstated_splits": Scenario(
        "data_artifact", _build_trend(TWO_YEARS, 18, 0.04, 200), edit_bars=_add_unstated_splits
    ),
}


def _describe_result(result: dict[str, object]) -> str:
    evidence = result.get("evidence")
    if not isinstance(evidence, dict):
        return "–"
    sharpe = "" if evidence["sharpe"] is None else f", Sharpe {evidence['sharpe']:z.1f}"
    return f"`{evidence['cause'] or result['verdict']}`{sharpe}"


def run_scenario(case: tuple[str, int]) -> str:
    name, seed = case
    scenario = SCENARIOS[name]
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory, "bars.csv")
        data_path.write_bytes(
            format_csv(scenario.edit_bars(generate_market(scenario.market, seed).bars))
        )
        environment = {"XDG_STATE_HOME": directory, "FOXHUNT_RUNS": directory}
        settings = {**scenario.market.layout.costs.settings, **scenario.settings}
        flags = [f"--data={data_path}", *format_setting_flags(settings)]
        result = run_cli(*scenario.arguments, *flags, environment=environment)
        cells = [f"`{name}`", f"`{scenario.cause}`", str(seed), _describe_result(result), "–", "–"]
        if steps := result["evidence"]["next_steps"]:
            _, *arguments = shlex.split(steps[0]["command"])
            cells[-2] = re.split(r"[.:] ", steps[0]["reason"])[0]
            if arguments[0] != "hyperopt":  # a whole study would take too long
                cells[-1] = _describe_result(run_cli(*arguments, environment=environment))
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[201])
    options = parser.parse_args()
    cases = [(name, seed) for name in options.scenarios for seed in options.seeds]
    print_table(HEADER, run_scenario, cases)


if __name__ == "__main__":
    main()
