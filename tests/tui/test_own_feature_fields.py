"""The form fields of indicators and joins."""

import shlex

import pytest
import typer

from engine.errors import InputError
from engine.settings import parse_settings
from foxhunt_tui.cli.main import cli
from foxhunt_tui.cli.options import collect_cli_settings
from foxhunt_tui.tui.forms.job_forms import format_command_line
from foxhunt_tui.tui.forms.own_feature_fields import create_own_feature_field

FIELD_CASES = [
    (
        "indicators",
        "r=rsi(close, 14); up = close >= open;",
        {"r": "rsi(close, 14)", "up": "close >= open"},
    ),
    ("joins", "vix=/data/it's vix.csv", {"vix": "/data/it's vix.csv"}),
    ("joins", '{"vix": "/data/a;b.csv"}', {"vix": "/data/a;b.csv"}),
    ("joins", '{"m": {"path": "/m.csv", "delay": "1d"}}', {"m": {"path": "/m.csv", "delay": "1d"}}),
]


@pytest.mark.parametrize(("name", "text", "expected_table"), FIELD_CASES)
def test_own_feature_field_previews_an_equivalent_command(name, text, expected_table):
    values = {name: create_own_feature_field(name, {}).parse(text)}
    _, command_name, *arguments = shlex.split(format_command_line("train", values))
    command = typer.main.get_command(cli).commands[command_name]
    setting_values, _ = collect_cli_settings(command.make_context(command_name, arguments))
    assert parse_settings(setting_values) == parse_settings({name: expected_table})


@pytest.mark.parametrize(("name", "text", "expected_table"), FIELD_CASES)
def test_own_feature_field_keeps_a_copied_runs_table(name, text, expected_table):
    settings = parse_settings({name: expected_table})
    field = create_own_feature_field(name, dict(settings))
    assert parse_settings({name: field.parse(field.initial_text)}) == settings


def test_own_feature_field_refuses_a_pair_without_a_name():
    with pytest.raises(InputError, match="NAME=EXPRESSION"):
        create_own_feature_field("indicators", {}).parse("rsi(close, 14)")


def test_own_feature_field_accepts_a_column_of_another_fields_join():
    assert create_own_feature_field("indicators", {}).parse("v=vix.close") == {"v": "vix.close"}
