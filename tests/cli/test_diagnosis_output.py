"""A result's diagnosis, as --no-ui and the list of runs print it."""

import pytest

from engine.schemas.diagnosis import INCONCLUSIVE_CAUSES
from engine.schemas.events import Finished
from engine.storage.run_index import RunSummary
from foxhunt_tui.cli.headless import print_outcome
from foxhunt_tui.formatting.result_tables import render_result
from foxhunt_tui.formatting.run_list import format_run_list
from foxhunt_tui.state.run_state import RunState
from tests.cli.diagnosed_results import HEADLINE, LONG_COMMAND, create_diagnosed_result
from tests.cli.portfolio_results import (
    START_DAY,
    create_fold,
    create_metrics,
    create_result,
    render_lines,
)


def test_render_result_leads_the_verdict_with_the_headline():
    lines = render_lines(render_result(create_diagnosed_result()))
    index = lines.index(f"✘ {HEADLINE}")
    assert lines[index + 1] == "No evidence of an edge, on simulated data."
    assert "1.5 bp a side. Actual cost: 5.0 bp" in lines[index + 2]
    assert "1-hour* 1 10.0 bp 5.0 bp 50.0%" in lines
    assert "4-hour 4 20.0 bp 5.0 bp 25.0%" in lines


@pytest.mark.parametrize("cause", INCONCLUSIVE_CAUSES)
def test_render_result_does_not_show_an_inconclusive_cause_as_a_finding(cause):
    text = "\n".join(render_lines(render_result(create_diagnosed_result(cause))))
    assert f"○ {HEADLINE}\nInconclusive, on simulated data." in text
    assert "No evidence" not in text


@pytest.mark.parametrize("cause", INCONCLUSIVE_CAUSES)
def test_format_run_list_does_not_show_an_inconclusive_cause_as_a_finding(cause):
    text = format_run_list([RunSummary("run", verdict="no_evidence", cause=cause)])
    assert cause.replace("_", " ") in text
    assert "no evidence" not in text


def test_print_outcome_prints_a_long_command_on_one_line(capsys):
    state = RunState(terminal_event=Finished(result=create_diagnosed_result()))
    print_outcome(None, state)
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert lines[lines.index("2. Decide less [/i] often.") + 1] == LONG_COMMAND


def test_render_result_prints_a_fold_without_trades_as_one_line():
    flat_metrics = create_metrics(START_DAY, 0, trades=0)
    changes = dict.fromkeys(("backtest", "eval", "test"), flat_metrics)
    changes["symbols"] = {"AAA": flat_metrics}
    fold = create_fold(1, {"AAA": 100}).model_copy(update=changes)
    text = "\n".join(render_lines(render_result(create_result([fold]))))
    assert "Fold 1: no trades · test 2024-01-01 to 2024-01-04 · market +10.0%" in text
    assert "Sortino" not in text
    assert "AAA" not in text
