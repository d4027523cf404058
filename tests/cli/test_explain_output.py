"""An explanation, as the explain command prints it and the report shows it."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from engine import inference
from engine.errors import InputError
from engine.storage.run_directory import RunDirectory
from foxhunt_tui.cli.main import cli
from foxhunt_tui.formatting.explanation_tables import render_explanation
from foxhunt_tui.report.html_report import write_report
from tests.cli.diagnosed_results import OWN_FEATURE, create_diagnosed_result, create_explanation
from tests.cli.portfolio_results import render_lines


@pytest.fixture
def diagnosed_run(trained_run, tmp_path):
    directory = RunDirectory(shutil.copytree(trained_run.directory.path, tmp_path / "run"))
    directory.result.write_text(create_diagnosed_result().model_dump_json())
    return directory


@pytest.mark.parametrize(
    "expected_line",
    [
        f"trend 80.0% {'■' * 11}┊{'■' * 11}",  # the floor is half of its importance
        "noise_0 10.0% □□□ ┊ unused",
        f"{OWN_FEATURE} 0.0% ┊ yours, unused",
        "Also unused: noise_3, noise_4.",
        "0 to 1 ████-100% –",
        "1 to 2 0% ▒▒▒▒ +50%",
        f"long +700 │{'■' * 14} 120 4",
        f"short -350 {'■' * 7}│ 0 2",
        "2024-01-02 10:00 long 2.0 h -150 0 -150 1",  # in New York
        "25.0% 75.0% 50.0% ╲ ●",
    ],
)
def test_render_explanation_fits_each_row_in_80_columns(expected_line):
    assert expected_line in render_lines(render_explanation(create_explanation(), False))


@pytest.mark.parametrize(("options", "has_trips"), [([], False), (["--round-trips"], True)])
def test_explain_json_lists_round_trips_on_request(trained_run, monkeypatch, options, has_trips):
    monkeypatch.setattr(inference, "explain", lambda *_: create_explanation())
    arguments = ["explain", str(trained_run.directory.path), "--json", *options]
    document = json.loads(CliRunner().invoke(cli, arguments).stdout)
    assert document["round_trips"]["count"] == 3
    assert ("trips" in document["round_trips"]) == has_trips


def test_write_report_escapes_features_and_commands(diagnosed_run, monkeypatch):
    monkeypatch.setattr(inference, "explain", lambda *_: create_explanation())
    page = write_report(diagnosed_run, None).read_text()
    assert "<td>column:[/b]&lt;i&gt;</td>" in page
    assert "<pre>foxhunt-tui train --data &#39;[/red] &lt;b&gt;.csv&#39;" in page
    assert 'style="left: 25.0%; width: 25.0%"' in page  # the short side's loss is half the gain
    assert "gamma</span> auto" in page


def test_write_report_says_why_the_explanation_is_missing(diagnosed_run, monkeypatch):
    def raise_input_error(*_):
        raise InputError("The bars are gone.")

    monkeypatch.setattr(inference, "explain", raise_input_error)
    page = write_report(diagnosed_run, None).read_text()
    assert "could not be replayed over its bars. The bars are gone." in page
