"""The study form, the Study screen and the screens of its trials, driven by keyboard."""

import shutil

from engine.jobs.job import Job
from foxhunt_tui.tui.app import FoxhuntApp
from foxhunt_tui.tui.widgets.chart import ChartPane
from tests.tui.helpers import get_run_state, get_screen_text, wait_for_text, wait_until


async def test_study_screen_opens_compares_copies_and_sorts_trials(
    trained_run, bars_csv_path, tmp_path, monkeypatch
):
    shutil.copy(bars_csv_path, tmp_path / "b.csv")
    monkeypatch.chdir(tmp_path)
    app = FoxhuntApp(Job(trained_run.directory))
    async with app.run_test(size=(120, 40), notifications=True) as pilot:
        await pilot.press("h", *"b.csv", "down", *"ES", "down", "0", "enter")
        await wait_for_text(app, "✘ Expected an integer from 1")
        await pilot.press("backspace", "2", "down", "2", "down", "1", "enter")
        await wait_for_text(
            app, "2/2 trials · done", "Objective", "Parameter importance", "stopped early"
        )
        assert get_run_state(app).started.epochs == 1

        await pilot.press("ctrl+home", "enter")
        await wait_for_text(app, "Trial 0", "Quantile distribution")
        await wait_until(lambda: all(pane.chart for pane in app.screen.query(ChartPane)))
        await pilot.press("escape", "c")
        await wait_for_text(app, "backtest", "with ε", "eval", "Equity", "Verdict")

        # Copy trial 0 and edit the form's first field, min_epochs_before_stopping.
        await pilot.press("escape", "ctrl+home", "e", "4", "enter")
        await wait_for_text(app, "3/3 trials · done")
        trials = get_run_state(app).trials
        assert trials[2].params == trials[0].params | {"min_epochs_before_stopping": 4}

        await pilot.press("o")
        await wait_for_text(app, "Objective▼")
        best_objective = max(trial.objective for trial in trials.values())
        assert app.screen.table.selected_item.objective == best_objective
        assert "Error" not in get_screen_text(app)
