"""The form fields of `indicators` and `joins`, typed as NAME=VALUE pairs between semicolons."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from engine.errors import InputError
from engine.setting_own_features import parse_indicators, parse_joins
from engine.setting_sources import add_own_features
from foxhunt_tui.formatting.value_text import format_setting_value
from foxhunt_tui.tui.forms.form_screen import FormField

PAIR_SEPARATOR = ";"


class OwnFeatureSetting(NamedTuple):
    option: str  # of the command line, which takes one pair
    hint: str
    parse_table: Callable[[object], Mapping[str, object]]


OWN_FEATURE_SETTINGS = {
    "indicators": OwnFeatureSetting(
        "--indicator", "Such as r=rsi(close, 14); v=vix.close", parse_indicators
    ),
    "joins": OwnFeatureSetting(
        "--join", "Other series, such as vix=vix.csv; spx=spx.csv", parse_joins
    ),
}


def list_pairs(table: object) -> list[str] | None:
    """Return the NAME=VALUE pairs of `table`, or None if a value is itself a table."""
    values = json.loads(format_setting_value(table) or "{}")
    if not all(isinstance(value, str) for value in values.values()):
        return None
    return [f"{name}={value}" for name, value in values.items()]


def _format_field_text(table: object) -> str:
    pairs = list_pairs(table)
    if pairs is None or any(PAIR_SEPARATOR in pair for pair in pairs):
        return format_setting_value(table)
    return f"{PAIR_SEPARATOR} ".join(pairs)


def _parse_table(name: str, text: str) -> object:
    """Return the table in `text`, or None if it is empty.

    Expressions depend on the joins, so they are checked with the whole form.
    """
    pairs = [pair for pair in text.split(PAIR_SEPARATOR) if pair.strip()]
    if text.startswith("{"):
        values: dict[str, object] = {name: text}
    elif name == "indicators":
        values = add_own_features({}, pairs, [])
    else:
        values = add_own_features({}, [], pairs)
    try:
        return OWN_FEATURE_SETTINGS[name].parse_table(values.get(name)) or None
    except ValueError as error:
        raise InputError(str(error)) from None


def create_own_feature_field(name: str, initial_values: Mapping[str, object]) -> FormField:
    """Return the field of setting `name`. It also takes JSON, which a join's options need."""
    initial_text = _format_field_text(initial_values.get(name))
    hint = OWN_FEATURE_SETTINGS[name].hint
    return FormField(name, initial_text, hint, partial(_parse_table, name), is_wide=True)
