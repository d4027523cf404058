"""Parsers of the settings whose values have a syntax. Each raises ValueError on invalid text."""

import re
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from engine.text import suggest_name

COLUMN_ROLES = (
    *("time", "time_of_day", "open", "high", "low", "close", "volume", "symbol"),
    *("adjusted_close", "dividend", "split", "price", "bid", "ask"),
)
_SECONDS_BY_PERIOD_UNITS = {
    ("s", "sec", "second", "seconds"): 1,
    ("m", "t", "min", "mins", "minute", "minutes"): 60,
    ("h", "hr", "hour", "hours"): 3600,
    ("d", "day", "days"): 86_400,
    ("w", "week", "weeks"): 604_800,
}


class SessionStart(NamedTuple):
    seconds_after_midnight: int
    timezone: str | None  # None for the run's time zone


def validate_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        suggestion = suggest_name(name, available_timezones())
        raise ValueError(f"expected a time zone such as America/Chicago.{suggestion}") from None
    return name


def normalise_currency(code: str) -> str:
    """Return `code` in upper case. GBp, which means pence, becomes GBX."""
    return "GBX" if code == "GBp" else code.upper()


def validate_currency(code: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{3,5}", code):
        raise ValueError("expected a currency code such as USD")
    return normalise_currency(code)


def parse_period_seconds(period: str) -> int:
    """Convert a period such as "5min" to seconds. Raise ValueError if it is invalid."""
    match = re.fullmatch(r"([1-9]\d{0,3})? ?([a-zA-Z]+)", period)
    if match and match[2] != "M":  # M is ambiguous: minutes or months
        unit_count = int(match[1] or 1)
        unit = match[2].lower()
        for unit_aliases, unit_seconds in _SECONDS_BY_PERIOD_UNITS.items():
            if unit in unit_aliases:
                return unit_count * unit_seconds
    raise ValueError("expected a period such as 30s, 5min, 1h, 1d or 1w")


def parse_session_start(text: str) -> SessionStart:
    """Parse a local time with an optional zone, such as "17:00" or "17:00 America/Chicago"."""
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?(?: +(\S+))?", text.strip())
    if not match:
        raise ValueError("expected a time such as 17:00 or '17:00 America/Chicago'")
    hours, minutes, timezone = match.groups()
    if timezone:
        validate_timezone(timezone)
    return SessionStart(3600 * int(hours) + 60 * int(minutes), timezone)


def parse_column_roles(text: str) -> dict[str, str]:
    """Convert "time:Fecha,close:Último" to a mapping from role to column name."""
    column_by_role: dict[str, str] = {}
    # A comma separates two pairs only before "role:", so that a column name may contain one.
    for pair in re.split(r",(?=\s*\w+\s*:)", text):
        role, _, column_name = (part.strip() for part in pair.partition(":"))
        role = role.lower()
        if not column_name:
            raise ValueError("expected ROLE:NAME pairs, such as time:Fecha,close:Último")
        if role not in COLUMN_ROLES:
            suggestion = suggest_name(role, COLUMN_ROLES)
            raise ValueError(f"expected a role among {', '.join(COLUMN_ROLES)}.{suggestion}")
        if role in column_by_role:
            raise ValueError(f"expected each role once, found {role} twice")
        column_by_role[role] = column_name
    return column_by_role
