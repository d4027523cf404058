"""Each cause is named on daily returns built for it, and its commands parse."""

import shlex
from datetime import UTC, datetime

import numpy as np
import pytest
from typer.main import get_command

from engine.diagnosis.diagnosis import diagnose_result
from engine.runs.result_builder import build_result
from engine.schemas.diagnosis import IntervalCosts, TrainingScan
from engine.schemas.results import DailyReturns
from engine.settings import parse_settings
from engine.storage.json_files import read_manifest
from foxhunt_tui.cli.main import cli
from foxhunt_tui.cli.options import collect_cli_settings

NOISE, MARKET = np.random.default_rng(0).normal(size=(2, 100)) / 100
NOISE -= NOISE.mean()
MARKET -= MARKET.mean()
JUMP = np.where(np.arange(100) == 50, 0.5, 0)
END_TIME = datetime(2024, 1, 1, tzinfo=UTC)


def create_scan(net_gains=(None, None), **overrides):
    """Return a scan at 15 and 60 bars a decision, with a cost of 2 bp."""
    intervals = [
        IntervalCosts(
            decision_interval=interval,
            duration=f"{interval}-minute",
            typical_move_bps=10,
            cost_bps=2,
            forecast_move_bps=gain and interval / 30,
            break_even_cost_bps=gain and 2 / (1 - gain),
            net_gain=gain,
        )
        for interval, gain in zip((15, 60), net_gains, strict=True)
    ]
    values = {"fold": 1, "end": END_TIME, "overlaps_tests": False, "years": 1, "signal": "trend_9"}
    values |= {"signal_end": None, "market_return": 0.1, "market_t_statistic": 1}
    return TrainingScan(intervals=intervals, **values | overrides)


@pytest.fixture
def diagnose(trained_run):
    def diagnose_returns(returns, scan=None, trades=100, jump_days=(), **series):
        fold = trained_run.result.folds[-1]
        all_series = dict.fromkeys(fold.daily.returns, returns) | {"market": MARKET} | series
        all_series.pop("without_stale_prices", None)
        day_count = len(returns)
        daily = DailyReturns(
            days=range(day_count),
            closes=[1] * day_count,
            days_a_year=250,
            returns={name: list(values[:day_count]) for name, values in all_series.items()},
            jump_days=jump_days,
        )
        amounts = {"traded_value": 1e6, "gross_pnl": 300, "costs": 200}
        test = fold.test.model_copy(update={"trades": trades, "diversity": 0.8} | amounts)
        folds = [fold.model_copy(update={"daily": daily, "test": test})] if day_count else []
        manifest = read_manifest(trained_run.directory)
        result = build_result(
            trained_run.directory, manifest, folds, [], trials=None if folds else []
        )
        scans = [scan or create_scan()]
        return diagnose_result(result, trained_run.directory, manifest, lambda: scans).evidence

    return diagnose_returns


def parse_command(command):
    """Return the settings that a command line gives."""
    _, name, *arguments = shlex.split(command)
    context = get_command(cli).commands[name].make_context(name, arguments)
    return parse_settings(collect_cli_settings(context)[0])


FLAT = {"returns": 0 * NOISE, "trades": 0}
CASES = [
    ("not_tested", {"returns": NOISE[:0]}),
    ("too_short", {"returns": NOISE[:30] + 0.01}),
    ("too_short", {"returns": NOISE + 0.01, "trades": 5}),
    ("no_signal", FLAT),
    ("no_signal", {"returns": NOISE}),
    ("no_signal", {"returns": NOISE - 0.001, "scan": create_scan((0.8, 0.7))}),
    ("no_signal", FLAT | {"scan": create_scan(signal_end=END_TIME)}),
    ("costs", FLAT | {"scan": create_scan((-1, 0.5))}),
    ("costs", {"returns": NOISE + 0.0008, "costs_0x": NOISE + 0.0025}),
    ("market_beta", {"returns": MARKET + NOISE / 10 + 0.002, "market": MARKET + 0.002}),
    ("market_beta", FLAT | {"scan": create_scan(market_t_statistic=4)}),
    ("not_significant", {"returns": NOISE + 0.0015}),
    ("data_artifact", {"returns": NOISE + JUMP, "jump_days": [50]}),
    ("data_artifact", {"returns": NOISE + 0.005, "market_orders": NOISE - 0.001}),
]


@pytest.mark.parametrize(("expected_cause", "arguments"), CASES)
def test_cause_is_named_with_commands_that_parse(diagnose, expected_cause, arguments):
    evidence = diagnose(**arguments)
    assert evidence.cause == expected_cause
    assert all(parse_command(step.command) for step in evidence.next_steps)
    assert all(any(map(str.isdigit, step.reason)) for step in evidence.next_steps)


def test_edge_has_no_cause(diagnose):
    evidence = diagnose(NOISE + 0.005)
    assert evidence.cause is None
    assert evidence.next_steps == []


def test_break_even_cost_is_gross_profit_over_value_traded(diagnose):
    evidence = diagnose(NOISE)
    assert evidence.break_even_cost_bps == pytest.approx(3)
    assert evidence.cost_bps == pytest.approx(2)


def test_flat_agent_has_break_even_cost_of_forecast(diagnose):
    assert diagnose(**FLAT, scan=create_scan((-1, 0.5))).break_even_cost_bps == 1


def test_first_command_keeps_settings_and_lengthens_interval(diagnose):
    settings = parse_command(diagnose(**FLAT, scan=create_scan((-1, 0.5))).next_steps[0].command)
    assert settings.decision_interval == 60
    assert settings.hidden_dim == 16


def test_advice_keeps_its_bars_out_of_later_tests(diagnose):
    evidence = diagnose(**FLAT, scan=create_scan((-1, 0.5)))
    assert parse_command(evidence.next_steps[0].command).tuned_until == END_TIME


def test_costs_are_lowered_if_no_interval_pays(diagnose):
    settings = parse_command(diagnose(**FLAT, scan=create_scan((-1, -1))).next_steps[0].command)
    assert settings.commission == pytest.approx(2.25 / 4, abs=0.01)
