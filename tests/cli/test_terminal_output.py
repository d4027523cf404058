"""The output boundaries: control characters, failing streams and the divergence warning."""

import io
import json
import os
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.table import Table
from rich.text import Text
from textual.geometry import Region
from textual.screen import Screen
from textual.widgets import DataTable, Static

from engine.schemas.events import Failed, Progress, Started
from engine.text import escape_json_control_characters
from foxhunt_tui.cli.console import EscapingConsole
from foxhunt_tui.cli.headless import _stream_progress
from foxhunt_tui.state.run_state import RunState
from foxhunt_tui.tui.app import FoxhuntApp
from tests.helpers import COMMAND, run_cli

TITLE_SEQUENCE = "\x1b]0;title\x9c"
ESCAPED_TITLE_SEQUENCE = r"\x1b]0;title\x9c"


def test_console_escapes_nested_text_and_keeps_its_style():
    table = Table.grid()
    table.add_row(TITLE_SEQUENCE)
    table.add_row(Text.assemble(("\x1b", "bold"), "c"))
    console = EscapingConsole(file=io.StringIO(), color_system="standard", force_terminal=True)
    console.print(table)
    lines = [line.rstrip() for line in console.file.getvalue().splitlines()]
    assert lines == [ESCAPED_TITLE_SEQUENCE, "\x1b[1m\\x1b\x1b[0mc"]


@given(st.text(st.characters(max_codepoint=255)))
def test_escape_json_control_characters_preserves_value(value):
    json_text = escape_json_control_characters(json.dumps(value, ensure_ascii=False))
    assert json.loads(json_text) == value
    assert "\x9b" not in json_text


def test_cli_escapes_usage_error():
    process = run_cli("runs", "directory", TITLE_SEQUENCE)
    assert ESCAPED_TITLE_SEQUENCE in process.stderr


async def test_app_renders_no_control_character():
    app = FoxhuntApp()
    async with app.run_test() as pilot:
        table = DataTable()
        widgets = [Static(TITLE_SEQUENCE, markup=False), table]
        await app.push_screen(Screen())
        await app.screen.mount(*widgets)
        table.add_column(Text(TITLE_SEQUENCE))
        await pilot.pause()
        for widget in widgets:
            (line,) = widget.render_lines(Region(0, 0, 40, 1))
            assert line.text.replace("\N{REPLACEMENT CHARACTER}", "").strip() == "]0;title"


@pytest.mark.parametrize(
    ("redirection", "reason"),
    [("> /dev/full", "No space left on device"), (">&- <&-", "Bad file descriptor")],
)
def test_cli_reports_unwritable_standard_output(redirection, reason):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "runs", "--json"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.stderr == f"Error: Cannot write to standard output: {reason}.\n"
    assert process.returncode == 1


def test_cli_prints_no_error_for_closed_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    process = subprocess.run([*COMMAND, "--help"], stdout=write_descriptor, stderr=subprocess.PIPE)
    os.close(write_descriptor)
    assert process.stderr == b""


def test_stream_progress_reports_divergence_once_although_job_recovers_and_fails(
    trained_run, capsys
):
    started = next(event for event in trained_run.events if isinstance(event, Started))
    progress = next(event for event in trained_run.events if isinstance(event, Progress))
    events = [started.model_copy(update={"gamma": 0.5})]  # the bound is 10 / (1 - 0.5) = 20
    for q_max in (20, 21, 900, 1):
        events.append(progress.model_copy(update={"fold": 1, "epoch": 1, "q_max": q_max}))
    events.append(Failed(message="failed"))

    _stream_progress(SimpleNamespace(iter_event_batches=lambda: [events]), RunState())

    assert capsys.readouterr().err.splitlines()[1:] == [
        "Warning: fold 1, epoch 1: Q-values are diverging (21σ). Lower learning_rate or gamma."
    ]
