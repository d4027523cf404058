"""Run a command of the command line with --json, in a subprocess.

Its work then neither blocks the app's event loop nor increases the app's memory use.
"""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress

from engine.errors import FoxhuntError


async def run_json_command(command_name: str, *arguments: str) -> bytes:
    """Return the command's standard output, or raise FoxhuntError. Cancellation kills it."""
    command = [sys.executable, "-P", "-m", "foxhunt_tui", command_name, "--json", *arguments]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    try:
        stdout, _ = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if not process.returncode:
        return stdout
    error_message = (
        f"The {command_name} command exited with status {process.returncode}. "
        "It may have run out of memory."
    )
    with suppress(ValueError, KeyError):
        error_message = json.loads(stdout)["error"]
    raise FoxhuntError(error_message)
