"""The Data screen, driven by keyboard."""

import shutil

from foxhunt_tui.tui.app import FoxhuntApp
from tests.tui.helpers import wait_for_text, wait_until


async def test_data_screen_summarises_the_selected_file(bars_csv_path, tmp_path, monkeypatch):
    shutil.copy(bars_csv_path, tmp_path / "px[usd].csv")
    (tmp_path / "a[bold].csv").write_text("no bars")
    monkeypatch.chdir(tmp_path)
    app = FoxhuntApp()
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("d")
        await wait_for_text(app, "a[bold].csv", "px[usd].csv")
        await pilot.press("down", "enter")
        await wait_for_text(app, "✘ a[bold].csv holds no bars")

        await pilot.press("down", "enter")
        await wait_for_text(app, "1-minute", "validate from", "Price")
        await wait_until(lambda: app.screen.panes[0].chart)

        await pilot.press("p", "down", "down", "down", *"Japan", "enter")
        await wait_for_text(app, "Japan (stated in the timestamps)")
        await pilot.press("h")
        await wait_for_text(app, "New study", "timezone=Japan")
