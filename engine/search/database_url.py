"""Separates a database URL from its password, so that the password is kept only in memory."""

import re
from urllib.parse import unquote

from engine.errors import InputError

# The password extends to the last @, so that an unescaped one does not leak into the host.
_URL_PATTERN = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?:([^:/?]*)(?::(.*))?@)?([^@]*)", re.DOTALL
)
_QUERY_PASSWORD_PATTERN = re.compile(r"(?<=[?&])password=([^&]*)&?")
_INVALID_PORT_PATTERN = re.compile(r"[^/\[]*:(?!\d+(?:[/?]|$))")


def split_password(url: str) -> tuple[str, str | None]:
    """Return `url` without its password, and the percent-decoded password if there is one."""
    stripped_url = _QUERY_PASSWORD_PATTERN.sub("", url).rstrip("?&")
    url_match = _URL_PATTERN.fullmatch(stripped_url)
    if not url_match or _INVALID_PORT_PATTERN.match(url_match[3]):
        # The message omits the value, which may contain the password.
        raise InputError(
            "Invalid --storage: expected a URL such as postgresql://user:password@host/database."
        )
    user, password, host_and_path = url_match.groups()
    query_match = _QUERY_PASSWORD_PATTERN.search(url)
    if query_match:
        password = query_match[1]
    if password:
        password = unquote(password)
    user_prefix = f"{user}@" if user else ""
    return f"postgresql://{user_prefix}{host_and_path}", password
