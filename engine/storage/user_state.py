"""Small JSON Lines files shared by all of a user's runs. I/O errors on them never fail a job."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any


def _get_state_path(file_name: str) -> Path:
    state_directory = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state_directory, "foxhunt", file_name)


def append_entry(file_name: str, entry: dict[str, Any]) -> None:
    with suppress(OSError):
        path = _get_state_path(file_name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            # The newline comes first, so that a partial write cannot corrupt the next entry.
            file.write(b"\n" + json.dumps(entry).encode())


def read_entries(file_name: str) -> list[dict[str, Any]]:
    """Return the entries of `file_name`, skipping lines that are not JSON objects.

    An entry may lack any key, or hold a value of any type.
    """
    entries = []
    with suppress(OSError):
        for line in _get_state_path(file_name).read_bytes().splitlines():
            with suppress(ValueError, RecursionError):
                entry = json.loads(line)
                if isinstance(entry, dict):
                    entries.append(entry)
    return entries
