"""The training dashboard and the screens that it opens."""

import shutil

import pytest

from engine.jobs.job import Job
from engine.jobs.requests import build_training_request
from engine.schemas.events import Failed, Stopped
from engine.storage.event_log import append_event
from engine.storage.run_directory import create_run_directory
from foxhunt_tui.cli.job_exit import finalise_job_on_exit
from foxhunt_tui.formatting.fill_text import format_fill_rows
from foxhunt_tui.tui.app import FoxhuntApp
from foxhunt_tui.tui.widgets.chart import ChartPane
from tests.helpers import SMALL_RUN_SETTINGS
from tests.tui.helpers import get_run_state, get_screen_text, post_keys, wait_for_text, wait_until


@pytest.fixture
def long_job(bars_csv_path, tmp_path):
    data_path = shutil.copy(bars_csv_path, tmp_path / "px[bold].csv")
    job = Job.start(build_training_request(str(data_path), SMALL_RUN_SETTINGS | {"epochs": 5000}))
    yield job
    job.close()


def has_drawn_all_panes(app):
    panes = app.screen.query(ChartPane)
    return len(panes) > 0 and all(pane.chart for pane in panes)


async def test_dashboard_updates_five_panes_and_stops_and_resumes_the_job(long_job):
    app = FoxhuntApp(long_job)
    async with app.run_test(size=(120, 36)) as pilot:
        await wait_until(lambda: has_drawn_all_panes(app))
        initial_charts = {pane: pane.chart for pane in app.screen.query(ChartPane)}
        assert len(initial_charts) == 5
        await wait_until(lambda: all(pane.chart != chart for pane, chart in initial_charts.items()))
        for text in ("px[bold].csv", "fold 1/1", "epoch ", " left", "updates/s", "best Sharpe"):
            await wait_for_text(app, text)

        await pilot.press("s", "y")
        await wait_until(lambda: get_run_state(app).terminal_event)
        assert isinstance(get_run_state(app).terminal_event, Stopped)

        await pilot.press("u")
        await wait_until(lambda: app.monitor.job is not long_job)
        await wait_until(lambda: app.monitor.job.is_running)

        await pilot.press("q")
        await wait_for_text(app, "leave running")
        await pilot.press("s")
    assert finalise_job_on_exit(app.monitor.job, app.monitor, app.return_value) == 130
    assert not long_job.is_running


async def test_stop_dialog_accepts_a_key_typed_before_it_opens(long_job):
    app = FoxhuntApp(long_job)
    async with app.run_test():
        await wait_for_text(app, "Q-value")
        post_keys(app, "s", "y")
        await wait_until(lambda: get_run_state(app).terminal_event)
        assert isinstance(get_run_state(app).terminal_event, Stopped)


async def test_banner_reports_a_killed_worker(long_job):
    app = FoxhuntApp(long_job)
    async with app.run_test():
        long_job._process.kill()
        await wait_for_text(app, "The engine was ended by SIGKILL")
    assert get_run_state(app).exit_status == 1


async def test_finished_run_is_navigable_by_keyboard_at_80_by_24(trained_run):
    app = FoxhuntApp(Job(trained_run.directory))
    async with app.run_test(size=(80, 24)) as pilot:
        await wait_for_text(app, "Press c")
        await wait_until(lambda: not any(pane.is_stale for pane in app.screen.query(ChartPane)))
        for title in ("Q-value", "CQL penalty", "Quantile distribution", "Trade count", "Drawdown"):
            assert title in get_screen_text(app)
        await pilot.press("right", "up", "up")
        await wait_for_text(app, "fold 1/2 · epoch 1/2 (held)", "Drawdown · epoch 1")

        await pilot.press("tab", "z")
        await wait_until(lambda: "Q-value" not in get_screen_text(app))
        await wait_for_text(app, "CQL penalty", "TD loss")
        await pilot.press("escape")
        await wait_for_text(app, "Q-value")

        await pilot.press("c")
        await wait_for_text(app, "Verdict", "Fold 1, epoch", "buy_and_hold")

        await pilot.press("right", "t")
        second_fold = trained_run.result.folds[1]
        fill_count = second_fold.test.trades
        await wait_for_text(app, f"Ledger · fold 2 · {fill_count} fills", "▲ buy", "aggressive")
        await pilot.press("end")
        last_fill_row = format_fill_rows(second_fold.sheet, "UTC")[-1]
        await wait_for_text(app, last_fill_row[0])

        await pilot.press("question_mark")
        await wait_for_text(app, "Next fold", "The fills of a fold's test window")
        await pilot.press("escape", "T")
        assert not app.current_theme.dark

        await pilot.press("ctrl+p", *"Runs")
        await wait_for_text(app, "Key: r")
        await pilot.press("enter")
        await wait_for_text(app, "No runs yet")


async def test_banner_does_not_parse_an_error_message_as_markup():
    directory = create_run_directory()
    append_event(directory.events, Failed(message="bad [/bold] news"))
    app = FoxhuntApp(Job(directory))
    async with app.run_test():
        await wait_until(lambda: get_run_state(app).terminal_event)
        await wait_for_text(app, "Error: bad [/bold] news")
