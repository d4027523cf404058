"""Read unvalidated setting values from a TOML file or from KEY=VALUE arguments."""

import tomllib
from collections.abc import Iterable
from pathlib import Path

from engine.errors import InputError
from engine.setting_own_features import merge_joins, parse_table


def read_config(path: Path) -> dict[str, object]:
    """Parse the TOML file at `path` without validating its settings."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    """Parse KEY=VALUE strings. The value `auto` becomes None, which selects a derived default."""
    values: dict[str, object] = {}
    for assignment in assignments:
        key, separator, value = (part.strip() for part in assignment.partition("="))
        if not (key and separator and value):
            raise InputError(f"Expected KEY=VALUE, such as epochs=20, but got {assignment}")
        if value == "auto" and key != "device":  # for device, auto is an enum value
            values[key] = None
        else:
            values[key] = value
    return values


def _parse_named_values(option: str, assignments: Iterable[str], example: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for assignment in assignments:
        name, _, value = (part.strip() for part in assignment.partition("="))
        if not (name and value):
            raise InputError(f"Expected {option} {example}, but got {assignment}")
        if values.setdefault(name, value) != value:
            raise InputError(f"Expected each name once in {option}, found {name} twice.")
    return values


def add_own_features(
    values: dict[str, object], indicator_assignments: Iterable[str], join_assignments: Iterable[str]
) -> dict[str, object]:
    """Return `values` with the arguments of --indicator and --join merged over its tables."""
    indicators = _parse_named_values(
        "--indicator", indicator_assignments, "NAME=EXPRESSION, such as 'rsi14=rsi(close, 14)'"
    )
    joins = _parse_named_values("--join", join_assignments, "NAME=PATH, such as vix=vix.csv")
    values = dict(values)
    try:
        if indicators:
            values["indicators"] = parse_table("indicators", values.get("indicators")) | indicators
        if joins:
            values["joins"] = merge_joins(values.get("joins"), joins)
    except ValueError as error:
        raise InputError(str(error)) from None
    return values
