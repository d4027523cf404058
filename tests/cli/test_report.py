"""The HTML report."""

import re
import shutil

import pytest

from engine import api
from engine.errors import InputError
from engine.schemas.results import join_daily_returns
from engine.storage.run_directory import RunDirectory
from foxhunt_tui.report.html_report import compute_monthly_returns, write_report
from tests.helpers import run_cli


@pytest.fixture
def run_directory(trained_run, tmp_path):
    """Return a copy of the trained run that a test may modify."""
    return RunDirectory(shutil.copytree(trained_run.directory.path, tmp_path / "run"))


def test_report_is_self_contained_and_escapes_file_names(trained_run, run_directory):
    result_json = run_directory.result.read_text()
    run_directory.result.write_text(result_json.replace("history.csv", "<script>.csv"))

    assert run_cli("report", run_directory.path).returncode == 0

    page = (run_directory.path / "report.html").read_text()
    assert "&lt;script&gt;.csv" in page
    for expected_text in ("Criteria", "Monthly returns", "2x costs", "cql_alpha"):
        assert expected_text in page
    assert f"{trained_run.result.evidence.trades:,} fills" in page
    assert not re.search(r"<script|src=|href=|url\(", page)


def test_write_report_overwrites_only_an_earlier_report(run_directory):
    report_path = write_report(run_directory, None)
    assert write_report(run_directory, None) == report_path
    with pytest.raises(InputError, match="not an earlier report"):
        write_report(run_directory, run_directory.manifest)


def test_compute_monthly_returns_matches_pandas(trained_run):
    daily_series = api.Run(trained_run.result).daily_returns["test"]
    expected_returns = (1 + daily_series).resample("ME").prod() - 1

    returns_by_year = compute_monthly_returns(join_daily_returns(trained_run.result.folds))

    (returns_by_month,) = returns_by_year.values()
    assert list(returns_by_month.values()) == pytest.approx(expected_returns.tolist())
