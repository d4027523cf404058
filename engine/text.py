"""String formatting for user-facing messages."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

CONTROL_CHARACTER_PATTERN = r"[\0-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]"


def escape_control_characters(text: str) -> str:
    """Escape surrogates and control characters except newline, to prevent terminal injection."""
    return re.sub(CONTROL_CHARACTER_PATTERN, lambda match: ascii(match[0])[1:-1], text)


def escape_json_control_characters(json_text: str) -> str:
    """Escape DEL and the C1 controls, which JSON allows in a string, without changing a value."""
    return re.sub(r"[\x7f-\x9f]", lambda match: f"\\u{ord(match[0]):04x}", json_text)


def suggest_name(unknown_name: str, valid_names: Iterable[str]) -> str:
    """Return " Did you mean X?" for the closest of `valid_names`, or "" if none is close."""
    name_by_lowercase = {name.lower(): name for name in valid_names}
    matches = get_close_matches(unknown_name.lower(), name_by_lowercase, n=1)
    if not matches:
        return ""
    return f" Did you mean {name_by_lowercase[matches[0]]}?"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralised unless `count` is 1."""
    plural_suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{plural_suffix}"


def format_names(names: Sequence[str], max_count: int = 4) -> str:
    """Return "A, B and C", or "A, B, C and 7 more" if there are over `max_count` names."""
    if len(names) > max_count:
        names = [*names[: max_count - 1], f"{len(names) - max_count + 1:,} more"]
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"
