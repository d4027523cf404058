"""A portfolio in --no-ui text, the HTML report and the list of runs."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from engine.schemas.data_summary import SymbolSummary
from engine.schemas.events import Finished
from engine.storage.event_log import record_event
from engine.storage.run_directory import create_run_directory
from engine.storage.run_index import list_runs, update_run_summary
from foxhunt_tui.formatting.result_rows import build_fill_table
from foxhunt_tui.formatting.result_tables import render_result, render_symbols
from foxhunt_tui.formatting.run_list import format_run_list
from foxhunt_tui.formatting.symbol_rows import sum_symbol_rows
from foxhunt_tui.formatting.symbol_summaries import render_symbol_summaries
from foxhunt_tui.report.html_report import write_report
from tests.cli.portfolio_results import create_fold, create_result, render_lines


def create_symbol_summary(symbol, **overrides):
    fields = {
        "symbol": symbol,
        "bars": 1234,
        "start": datetime(2020, 1, 2, tzinfo=UTC),
        "end": datetime(2024, 3, 4, tzinfo=UTC),
        "timezone": "UTC",
        "instrument": "stock",
        "costs": "1 bp",
        "jumps": 0,
        "dividends": 0,
        "splits": 0,
        "ends": [],
    }
    return SymbolSummary(**fields | overrides)


def test_sum_symbol_rows_adds_the_folds_and_ranks_by_contribution():
    rows = sum_symbol_rows(create_result())
    assert [row.symbol for row in rows] == ["[/red]", "AAA", "<b>"]
    assert [row.net_pnl for row in rows] == [300, 150, -150]
    assert [row.contribution for row in rows] == pytest.approx([0.3, 0.15, -0.15])


def test_render_result_labels_the_equal_weight_market_and_prints_symbols_as_text():
    lines = render_lines(render_result(create_result()))
    assert lines[0].startswith("panel.csv · 3 symbols · ")
    assert "agent 0x costs 2x costs equal-weight market" in lines
    assert "[/red] 300 30.00% 1.00 2 50% 4" in lines
    assert "hold" not in " ".join(lines)


def test_render_symbols_prints_the_five_best_and_five_worst():
    fold = create_fold(1, {f"S{index:02}": index for index in range(30)})
    lines = render_lines(render_symbols(create_result([fold])))
    assert [line.split()[0] for line in lines[1:6]] == ["S29", "S28", "S27", "S26", "S25"]
    assert lines[6] == "20 more"
    assert [line.split()[0] for line in lines[7:12]] == ["S04", "S03", "S02", "S01", "S00"]


def test_build_fill_table_limits_the_rows_across_folds():
    table = build_fill_table(create_result(), max_row_count=8)
    assert [row[1] for row in table.rows] == ["<b>", "AAA", "[/red]"] * 2 + ["<b>", "AAA"]


def test_write_report_has_escaped_symbols_and_an_exposure_chart(trained_run):
    run_directory = create_run_directory()
    shutil.copy(trained_run.directory.manifest, run_directory.manifest)
    run_directory.result.write_text(create_result().model_dump_json())

    page = write_report(run_directory, None).read_text()

    assert "<b>" not in page
    assert page.count("<td>&lt;b&gt;</td>") == 5  # one row of totals and four fills
    assert "Exposure on the test windows" in page
    assert "buy and hold" not in page
    assert "buy_and_hold<" not in page


def test_render_symbol_summaries_counts_the_omitted_symbols():
    summaries = [create_symbol_summary(f"[/{index}]") for index in range(33)]
    lines = render_lines(render_symbol_summaries(summaries))
    assert lines[0] == "Symbol Bars From To Events"
    assert lines[1] == "[/0] 1,234 2020-01-02 2024-03-04"
    assert lines[31:] == ["And 3 more, which --json lists."]


def test_render_symbol_summaries_has_the_columns_that_differ():
    end = datetime(2022, 5, 13, tzinfo=UTC)
    summaries = [
        create_symbol_summary("A"),
        create_symbol_summary("B", timezone="Japan", ends=[end], splits=2),
    ]
    lines = render_lines(render_symbol_summaries(summaries))
    assert lines[2] == "B 1,234 2020-01-02 2024-03-04 Japan ends 2022-05-13, 2 splits"


def test_run_list_has_the_symbol_count():
    run_directory = create_run_directory()
    update_run_summary(run_directory, instrument="stock")
    record_event(run_directory, Finished(result=create_result()))
    assert "3 symbols, stock" in format_run_list(list_runs())


def test_list_runs_reads_a_summary_without_a_symbol_count():
    run_directory = create_run_directory()
    update_run_summary(run_directory, status="finished")
    document = json.loads(run_directory.summary_file.read_text())
    del document["symbol_count"]
    run_directory.summary_file.write_text(json.dumps(document))
    assert list_runs()[0].status == "finished"
