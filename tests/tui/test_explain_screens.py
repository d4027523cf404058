"""The diagnosis dialog and the Explain screen, driven by keyboard at 80x24."""

from engine.errors import FoxhuntError
from engine.jobs.job import Job
from engine.schemas.events import Finished
from engine.storage.event_log import append_event
from engine.storage.run_directory import create_run_directory
from foxhunt_tui.tui.app import FoxhuntApp
from foxhunt_tui.tui.screens import explain
from foxhunt_tui.tui.widgets import explain_panes
from tests.cli.diagnosed_results import (
    HEADLINE,
    LONG_COMMAND,
    OWN_FEATURE,
    create_diagnosed_result,
    create_explanation,
)
from tests.tui.helpers import get_screen_text, post_keys, wait_for_text, wait_until


async def test_finished_run_copies_a_step_and_opens_each_explain_page(monkeypatch):
    outputs = [create_explanation().model_dump_json(), FoxhuntError("The [/b] bars are gone.")]

    async def run_json_command(*_):
        output = outputs.pop()
        if isinstance(output, FoxhuntError):
            raise output
        return output

    monkeypatch.setattr(explain, "run_json_command", run_json_command)
    monkeypatch.setattr(explain_panes, "MAX_ROUND_TRIP_ROW_COUNT", 2)
    directory = create_run_directory()
    append_event(directory.events, Finished(result=create_diagnosed_result()))
    app = FoxhuntApp(Job(directory))
    async with app.run_test(size=(80, 24)):
        await wait_for_text(app, HEADLINE, "i Explain", "q Quit")
        post_keys(app, "w")
        await wait_for_text(app, "2. Decide less [/i] often.", "--data '[/red] <b>.csv'")
        post_keys(app, "2", "escape")
        await wait_until(lambda: app.clipboard == LONG_COMMAND)

        post_keys(app, "i")
        await wait_for_text(app, "✘ The [/b] bars are gone.")
        post_keys(app, "escape", "i")
        await wait_for_text(app, "[/b].csv", OWN_FEATURE, "yours, unused")
        post_keys(app, "right")
        await wait_for_text(app, "████-100%", f"Exposure by {OWN_FEATURE}")
        post_keys(app, "right")
        await wait_for_text(app, "Profit by side")
        post_keys(app, "right")
        await wait_for_text(app, "The first 2 of 3", "+300", "+200")
        assert "-150" not in get_screen_text(app)
        post_keys(app, "O")
        await wait_for_text(app, "-150")
        post_keys(app, "right")
        await wait_for_text(app, "The quantiles are too high.", "shift removed")
