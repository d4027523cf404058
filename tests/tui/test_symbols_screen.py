"""The Symbols screen, and the Trades screen of a portfolio."""

from engine.jobs.job import Job
from engine.schemas.events import Finished, FoldEnded, Started
from engine.storage.event_log import append_event
from engine.storage.run_directory import create_run_directory
from foxhunt_tui.state.run_state import RunState
from foxhunt_tui.state.trade_selection import TradeSelection
from foxhunt_tui.tui.app import FoxhuntApp
from tests.cli.portfolio_results import SYMBOLS, create_result
from tests.tui.helpers import get_screen_text, post_keys, wait_for_text


def test_trade_selection_keeps_one_symbols_fills_and_prices_before_the_result():
    fold = create_result().folds[0]
    trade_log = fold.sheet
    del trade_log.symbol_prices[SYMBOLS[0]]  # as if it were not listed in this fold
    state = RunState(started=Started.model_construct(symbols=SYMBOLS))
    state.apply_event(FoldEnded(result=fold, stopped_early=False))
    symbol_log = TradeSelection(state, "AAA").trade_log
    assert symbol_log.fills["price"] == [400, 400]
    assert symbol_log.prices == [400, 400]
    assert symbol_log.times == trade_log.times[1:]


async def test_symbols_screen_opens_a_symbols_trades_at_80_by_24():
    directory = create_run_directory()
    append_event(directory.events, Finished(result=create_result()))
    app = FoxhuntApp(Job(directory))
    async with app.run_test(size=(80, 24)):
        await wait_for_text(app, "3 symbols", "y Symbols")
        post_keys(app, "y")
        await wait_for_text(app, "Fold 2 · 3 symbols", "20.00%", "▄ gross", "whole portfolio")

        post_keys(app, "enter")
        await wait_for_text(
            app, "[/red] · fold 2 · 2 fills", "▲ buy", "600.00 1,234.50 -87,654.321"
        )
        assert "400.00" not in get_screen_text(app)

        post_keys(app, "escape")
        await wait_for_text(app, "Fold 2 · 3 symbols")
        post_keys(app, "escape")
        await wait_for_text(app, "Q-value")
        post_keys(app, "t")
        full_row = "AAA -12,345.678 400.00 1,234.50 -87,654.321"
        await wait_for_text(app, "Ledger · fold 2 · 6 fills", "Equal-weight market", full_row)
        assert "▲ buy" not in get_screen_text(app)
