"""Validate `indicators` and `joins`, the tables that define a user's own features."""

import json
import keyword
import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_serializer,
)

from engine.expressions.tree import BAR_COLUMNS
from engine.setting_enums import TimestampPosition
from engine.setting_parsers import (
    parse_column_roles,
    parse_period_seconds,
    parse_session_start,
    validate_timezone,
)
from engine.text import suggest_name

MAX_INDICATOR_COUNT = 100
MAX_JOIN_COUNT = 20
MAX_NAME_LENGTH = 40
MAX_DELAY_DAYS = 3650
_KEYWORDS = frozenset(map(str.lower, keyword.kwlist))
_EXAMPLES = {"indicators": '{"rsi14": "rsi(close, 14)"}', "joins": '{"vix": "vix.csv"}'}
_TEXT_PARSERS = {
    "timezone": validate_timezone,
    "columns": parse_column_roles,
    "session_start": parse_session_start,
}


class Join(BaseModel):
    """A joined file. All fields but `path` and `delay` mean what the settings of their names do."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    path: str  # absolute, so that a saved run finds the file from anywhere
    delay: str | None = None  # from the close of a row's period to its publication
    timezone: str | None = None
    timestamp_position: TimestampPosition | None = None
    session_start: str | None = None
    instrument: str | None = None
    symbol: str | None = None
    columns: str | None = None
    day_first: bool | None = None

    @field_validator("path", mode="before")
    @classmethod
    def _resolve_path(cls, path: object) -> str:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ValueError(f"expected the path of a file, found {type(path).__name__}")
        return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111

    @field_validator(*_TEXT_PARSERS)
    @classmethod
    def _validate_syntax(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text is not None:
            _TEXT_PARSERS[str(info.field_name)](text)
        return text

    @field_validator("delay")
    @classmethod
    def _validate_delay(cls, delay: str | None) -> str | None:
        if delay is not None and parse_period_seconds(delay) > MAX_DELAY_DAYS * 86_400:
            raise ValueError(f"expected at most {MAX_DELAY_DAYS}d")
        return delay

    @model_serializer(mode="wrap")
    def _serialise(self, serialise_fields: SerializerFunctionWrapHandler) -> Any:
        """Omit None, because TOML has no null. A path alone needs no table."""
        fields = serialise_fields(self)
        fields = {name: value for name, value in fields.items() if value is not None}
        return self.path if len(fields) == 1 else fields


def parse_table(setting_name: str, table: object) -> dict[str, Any]:
    """Return `table`, which may be JSON text, as a dictionary. Raise ValueError if it is none."""
    if isinstance(table, str):  # from --set or the app's forms
        try:
            table = json.loads(table)
        except (ValueError, RecursionError):
            table = ()
    if not isinstance(table, Mapping | None):
        raise ValueError(
            f"{setting_name}: expected JSON such as {_EXAMPLES[setting_name]}, "
            f"or a table [{setting_name}] in a --config file."
        )
    return {str(name): value for name, value in (table or {}).items()}


def _check_names(setting_name: str, table: Mapping[str, object], max_count: int) -> None:
    if len(table) > max_count:
        raise ValueError(f"{setting_name}: expected at most {max_count}, found {len(table):,}.")
    for name in table:
        if not re.fullmatch(rf"[A-Za-z]\w{{0,{MAX_NAME_LENGTH - 1}}}", name, re.ASCII):
            raise ValueError(
                f"{setting_name}: expected a name of up to {MAX_NAME_LENGTH} letters, digits and "
                f"underscores that begins with a letter, found {name[:100]!r}."
            )
        if name.lower() in BAR_COLUMNS or name.lower() in _KEYWORDS:
            raise ValueError(f"{setting_name}: the name {name} is reserved. Choose another.")


def parse_indicators(table: object) -> dict[str, str]:
    """Return each indicator's expression. Raise ValueError for an invalid name or type."""
    indicators = parse_table("indicators", table)
    _check_names("indicators", indicators, MAX_INDICATOR_COUNT)
    for name, expression in indicators.items():
        if not isinstance(expression, str):
            raise ValueError(
                f'indicators.{name}: expected an expression in quotes, such as "rsi(close, 14)", '
                f"found {expression!r}. In a --config file, settings go above the first table."
            )
    return {name: " ".join(expression.split()) for name, expression in indicators.items()}


def _expand_join(join: object) -> dict[str, object]:
    if isinstance(join, Join):
        join = join.model_dump()
    return dict(join) if isinstance(join, Mapping) else {"path": join}


def parse_joins(table: object) -> dict[str, Join]:
    """Return each join, given as a path or a table. Raise ValueError if one is invalid."""
    values_by_name = parse_table("joins", table)
    _check_names("joins", values_by_name, MAX_JOIN_COUNT)
    joins = {}
    for name, values in values_by_name.items():
        try:
            joins[name] = Join.model_validate(_expand_join(values))
        except ValidationError as error:
            details = error.errors()[-1]
            key = str(details["loc"][0])
            reason = details["msg"].removeprefix("Value error, ")
            if details["type"] == "extra_forbidden":
                advice = suggest_name(key, Join.model_fields)
                advice = advice or f" Expected one of {', '.join(Join.model_fields)}."
                reason = f"There is no such key.{advice}"
            raise ValueError(f"joins.{name}.{key}: {reason}") from None
    return joins


def merge_joins(table: object, overrides: object) -> dict[str, Any]:
    """Return the joins of `table` with the keys that `overrides` gives, such as a newer path."""
    joins = parse_table("joins", table)
    for name, join in parse_table("joins", overrides).items():
        joins[name] = _expand_join(joins.get(name, {})) | _expand_join(join)
    return joins
