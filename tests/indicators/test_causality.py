"""Changing later rows of the bars, of a join or of another symbol changes no earlier value."""

import itertools
import random

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from engine.data.bars import CorporateAction
from engine.data.joins.join_loader import load_joins
from engine.expressions.signatures import SIGNATURES
from engine.features.indicators.operand import OPERATIONS
from engine.settings import parse_settings
from tests.indicators.helpers import create_bars, evaluate_by_symbol

BAR_COUNT = 150
CUTOFF_TIME = pd.Timestamp("2024-01-05 03:00", tz="UTC")
NAMES = sorted(OPERATIONS.keys() | SIGNATURES.keys())
# A join's frequency, time zone and timestamp position.
JOIN_CLOCKS = [
    ("20min", "Asia/Tokyo", "start"),
    ("4h", "America/Chicago", "end"),
    ("24h", "Europe/London", "start"),
]


def draw_expression(rng, depth, is_native=False, name=None):
    """Return a random expression, whose outermost function or operator is `name` if given."""
    column_names = ["j.close"] if is_native else ["close", "high", "volume", "own", "j.close"]
    if depth == 0:
        return rng.choice(column_names)
    name = name or rng.choice([each for each in NAMES if not (is_native and each == "rank")])

    def draw_argument():
        return draw_expression(rng, rng.randrange(depth), is_native or name == "native")

    if name not in SIGNATURES:
        return f"({draw_argument()} {name} {rng.choice([draw_argument(), '2'])})"
    signature = SIGNATURES[name]
    arguments = [draw_argument() for _ in signature.series_names]
    if signature.count_earlier_bars:
        arguments.append(str(rng.randint(signature.min_window, 3)))
    return f"{name}({', '.join(arguments)})"


def simulate_prices(close_times, seed, later_seed):
    """Return a random walk whose values after CUTOFF_TIME depend on `later_seed`."""
    prices = 100 + np.random.default_rng(seed).normal(size=len(close_times)).cumsum()
    later_prices = np.random.default_rng([seed, later_seed]).uniform(50, 150, len(close_times))
    return np.where(close_times > CUTOFF_TIME, later_prices, prices)


def simulate_bars(start, seed, later_seed):
    close_times = pd.date_range(start, periods=BAR_COUNT + 1, freq="h", tz="UTC")[1:]
    times = close_times.as_unit("ns").asi8
    actions = [CorporateAction(int(times[50]), dividend=1.0)]
    if later_seed:
        actions.append(CorporateAction(int(times[110]), split_ratio=2.0))
    bars = create_bars(
        simulate_prices(close_times, seed, later_seed),
        start,
        extras={"own": simulate_prices(close_times, seed + 10, later_seed)},
        corporate_actions=tuple(actions),
    )
    return bars[: BAR_COUNT - 20 * later_seed]


def write_join(path, clock, later_seed):
    frequency, timezone, position = clock
    bounds = pd.date_range("2023-11-20", "2024-01-09", freq=frequency, tz=timezone)[-600:]
    timestamps = bounds[:-1] if position == "start" else bounds[1:]
    values = simulate_prices(bounds[1:], 20, later_seed)
    pd.Series(values, timestamps.tz_localize(None).rename("time"), name="x").to_csv(path)
    return {"j": {"path": path, "timezone": timezone, "timestamp_position": position}}


def test_later_rows_change_no_earlier_value(tmp_path):
    inputs = {}
    for later_seed in (0, 1):
        symbol_bars = {
            "A": simulate_bars("2024-01-01 00:00", 1, later_seed),
            "B": simulate_bars("2024-01-01 00:30", 2, later_seed),
            "C": simulate_bars("2024-01-01 00:15", 3, later_seed),
        }
        for clock in JOIN_CLOCKS:
            joins = write_join(tmp_path / "join.csv", clock, later_seed)
            loaded_joins = load_joins(
                parse_settings({"joins": joins, "indicators": {"x": "j.close"}})
            )
            inputs[clock, later_seed] = (symbol_bars, loaded_joins)
    closed_bar_count = (CUTOFF_TIME - pd.Timestamp("2024-01-01", tz="UTC")) // pd.Timedelta("1h")

    rng = random.Random(0)
    for name, clock in itertools.product([*NAMES, *["rank", "native"] * 4], JOIN_CLOCKS):
        expression = draw_expression(rng, depth=3, name=name)
        original = evaluate_by_symbol(expression, *inputs[clock, 0], joins=joins)["A"]
        changed = evaluate_by_symbol(expression, *inputs[clock, 1], joins=joins)["A"]
        assert_array_equal(changed[:closed_bar_count], original[:closed_bar_count], expression)
