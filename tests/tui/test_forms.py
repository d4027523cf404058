"""The forms that start a job, driven by keyboard."""

from engine.storage.run_index import list_runs
from foxhunt_tui.tui.app import FoxhuntApp
from tests.tui.helpers import post_keys, wait_for_text


async def test_training_form_copies_a_run_and_previews_its_command_line(two_runs):
    app = FoxhuntApp()
    async with app.run_test(size=(200, 60)) as pilot:
        await wait_for_text(app, "Runs: 2")
        await pilot.press("e")
        await wait_for_text(app, "foxhunt-tui train --data ", "--instrument ES --set epochs=2")
        await pilot.press("down", "down", "0", "enter")
        await wait_for_text(app, "✘ Input should be greater than or equal to 1")
        await pilot.press("backspace", "1")
        await wait_for_text(app, "--set epochs=1")
        await pilot.press("enter")
        await wait_for_text(app, "epoch 1/1 · done")
    assert list_runs()[0].status == "finished"


async def test_form_handles_enter_after_the_keys_typed_before_it():
    app = FoxhuntApp()
    async with app.run_test(size=(120, 30)) as pilot:
        await pilot.press("n")
        await wait_for_text(app, "Confirm")
        post_keys(app, *"nowhere", "enter")
        await wait_for_text(app, "There is no file or directory nowhere")
