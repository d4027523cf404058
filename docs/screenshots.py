"""`python -m docs.screenshots` regenerates the README's screenshots from a run on the sample."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from engine.jobs.job import Job
from engine.jobs.requests import build_training_request
from foxhunt_tui.tui.app import FoxhuntApp


def save_screenshot(app: FoxhuntApp, name: str) -> None:
    """Write the current screen to docs/`name`.svg, without its @font-face rules."""
    svg = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(), flags=re.DOTALL)
    Path(__file__).with_name(f"{name}.svg").write_text(svg, encoding="utf-8")


async def capture_screenshots(job: Job) -> None:
    """Capture the dashboard while `job` trains, and the comparison screen after it ends."""
    app = FoxhuntApp(job)
    async with app.run_test(size=(140, 40)) as pilot:
        assert app.monitor
        state = app.monitor.state
        while len(state.visible_history.epochs) < 4 and not state.terminal_event:
            await pilot.pause(0.2)
        await pilot.pause(1.5)
        save_screenshot(app, "dashboard")
        while not state.terminal_event:
            await pilot.pause(0.2)
        await pilot.press("c")
        await pilot.pause(2)
        save_screenshot(app, "compare")


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["XDG_STATE_HOME"] = temporary_directory
        request = build_training_request("sample", {}, Path(temporary_directory, "first"))
        asyncio.run(capture_screenshots(Job.start(request)))


if __name__ == "__main__":
    main()
