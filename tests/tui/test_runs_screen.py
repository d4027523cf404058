"""The Runs screen and the run comparison screen, driven by keyboard."""

from engine.storage.run_index import list_runs
from foxhunt_tui.tui.app import FoxhuntApp
from tests.tui.helpers import get_screen_text, wait_for_text


async def test_runs_screen_compares_sorts_filters_opens_and_deletes_runs(two_runs):
    app = FoxhuntApp()
    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        await wait_for_text(app, "[/bold]px[usd]", "interrupted", "finished")
        await pilot.press("c")
        await wait_for_text(app, "Mark two or more")
        await pilot.press("space", "space", "c")
        await wait_for_text(app, "What differs", "gamma", "0.5", "▄ px[usd]")
        assert "batch_size" not in get_screen_text(app)

        await pilot.press("escape", "o")
        await wait_for_text(app, "Run▲")
        assert app.screen.table.selected_item.run.endswith("other")

        await pilot.press("slash", *"usd", "enter")
        await wait_for_text(app, "Runs: 1 of 2")
        await pilot.press("enter")
        await wait_for_text(app, "px[usd] · history.csv", "Q-value")
        await pilot.press("escape")
        await wait_for_text(app, "Runs: 2")

        await pilot.press("x")
        await wait_for_text(app, "Delete px[usd]")
        await pilot.press("escape")
        assert len(list_runs()) == 2
        await pilot.press("x", "y")
        await wait_for_text(app, "Runs: 1")
    assert [summary.status for summary in list_runs()] == ["interrupted"]
