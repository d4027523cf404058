"""The files that --export, --trades and report --out may replace."""

import os
import shutil

import pytest

from engine.data.csv_export import prepare_export_file, prepare_trades_file
from engine.data_source import find_source
from engine.errors import InputError
from engine.runs.data_inspection import inspect_source
from engine.settings import Settings
from engine.storage.output_files import OutputFile
from engine.storage.run_directory import RunDirectory
from foxhunt_tui.report.report_file import add_report_header, get_report_file

TRADES = b"time,quantity,price,fee,position\n2024-01-31T09:31:00+00:00,2,1001,4,2\n"
PAGE = b'<html lang="en">\n<p>Sharpe 1.5</p>\n</html>'
FORMAT1_REPORT = b"<!doctype html>\n<!-- Foxhunt report -->\n" + PAGE


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fills.csv"


def test_output_file_replaces_its_unmodified_output(path):
    prepare_trades_file(path).write(TRADES)
    prepare_trades_file(path).write(b"second")
    assert path.read_bytes() == b"second"


def test_output_file_replaces_empty_file(path):
    path.touch()
    prepare_trades_file(path).write(TRADES)
    assert path.read_bytes() == TRADES


def test_output_file_refuses_user_file_with_same_header(path):
    path.write_bytes(TRADES)
    with pytest.raises(InputError, match="not a list of trades"):
        prepare_trades_file(path)


@pytest.mark.parametrize("content", [TRADES + b"note\n", TRADES.replace(b"1001", b"1002")])
def test_output_file_refuses_modified_output(path, content):
    prepare_trades_file(path).write(TRADES)
    path.write_bytes(content)
    with pytest.raises(InputError, match="unmodified"):
        prepare_trades_file(path)


def test_output_file_refuses_user_copy_of_output(path, tmp_path):
    prepare_trades_file(path).write(TRADES)
    copy_path = shutil.copy(path, tmp_path / "backup.csv")
    with pytest.raises(InputError, match="not a list of trades"):
        prepare_trades_file(copy_path)


def test_output_file_refuses_output_of_another_type(path):
    OutputFile(path, "an earlier export").write(TRADES)
    with pytest.raises(InputError, match="not a list of trades"):
        prepare_trades_file(path)


def test_output_file_keeps_file_created_during_the_write(path, monkeypatch):
    trades_file = prepare_trades_file(path)
    monkeypatch.setattr(os, "fsync", lambda _: path.write_bytes(b"user data"))
    with pytest.raises(InputError):
        trades_file.write(TRADES)
    assert path.read_bytes() == b"user data"


def test_output_file_writes_through_symbolic_link(path, tmp_path):
    link_path = tmp_path / "link.csv"
    link_path.symlink_to(path)
    prepare_trades_file(link_path).write(b"first")
    prepare_trades_file(link_path).write(TRADES)
    assert link_path.is_symlink()
    assert path.read_bytes() == TRADES


def test_output_file_refuses_symbolic_link_loop(path):
    path.symlink_to(path)
    with pytest.raises(InputError, match="symbolic links"):
        prepare_trades_file(path)


@pytest.mark.parametrize("name", ["pipe", ".", "/dev/stdout", "/dev/fd/63"])
def test_output_file_refuses_special_file(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="expected a regular file"):
        prepare_trades_file(tmp_path / name)


def test_output_file_writes_only_once_without_state_directory(path, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    prepare_trades_file(path).write(TRADES)
    assert path.read_bytes() == TRADES
    with pytest.raises(InputError, match="verify"):
        prepare_trades_file(path)


def test_prepare_export_file_refuses_earlier_export_that_is_the_input(path):
    OutputFile(path, "an earlier export").write(b"bars")
    with pytest.raises(InputError, match="is an input data file"):
        prepare_export_file(path, find_source(str(path)))


def test_inspect_source_refuses_export_path_before_loading(path, tmp_path):
    path.write_text("timestamp,open,high,low,close,volume\n2024-01-31T09:31:00+00:00,1,1,1,1,1\n")
    data_path = tmp_path / "invalid.csv"
    data_path.write_text("invalid")
    with pytest.raises(InputError, match="not an earlier export"):
        inspect_source(find_source(str(data_path)), Settings(), path)


@pytest.mark.parametrize(
    ("name", "content"), [("report.html", FORMAT1_REPORT), ("moved.html", add_report_header(PAGE))]
)
def test_report_file_replaces_unmodified_report(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    get_report_file(RunDirectory(tmp_path), tmp_path / name).write(b"second")
    assert (tmp_path / name).read_bytes() == b"second"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("report.html", add_report_header(PAGE).replace(b"Sharpe 1.5", b"Sharpe 2.5")),
        ("report.html", FORMAT1_REPORT + b"note"),
        ("notes.html", FORMAT1_REPORT),
    ],
    ids=["edited", "appended_format1", "format1_at_another_path"],
)
def test_report_file_refuses_unverifiable_report(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="not an earlier report"):
        get_report_file(RunDirectory(tmp_path), tmp_path / name).require_replaceable()
