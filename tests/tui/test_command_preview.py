"""The command line that a form previews."""

import shlex

import typer

from engine.settings import parse_settings
from foxhunt_tui.cli.main import cli
from foxhunt_tui.cli.options import collect_cli_settings
from foxhunt_tui.tui.forms.job_forms import format_command_line


def test_format_command_line_reproduces_portfolio_settings():
    values = {
        "symbols": ("ES=F", "BRK B"),
        "market_neutral": True,
        "symbol_settings": {"ES=F": {"instrument": "ES"}},
    }
    _, command_name, *arguments = shlex.split(format_command_line("train", values))
    command = typer.main.get_command(cli).commands[command_name]
    setting_values, _ = collect_cli_settings(command.make_context(command_name, arguments))
    assert parse_settings(setting_values) == parse_settings(values)
