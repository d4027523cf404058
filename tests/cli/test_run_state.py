"""The state reduced from a job's events, and the training warnings derived from it."""

import pytest

from foxhunt_tui.state.diagnostics import detect_training_warnings
from foxhunt_tui.state.run_state import RunState
from foxhunt_tui.state.training_history import (
    MAX_EPOCH_EVENTS,
    MAX_PROGRESS_EVENTS,
    TrainingHistory,
)


@pytest.fixture
def events_by_type(trained_run):
    """Return one event per type, all of fold 1: folds train concurrently and log in any order."""
    return {event.type: event for event in trained_run.events if getattr(event, "fold", 1) == 1}


def copy_model(model, **field_updates):
    return model.model_copy(update=field_updates)


def build_history(events_by_type, sharpes, trade_count, q_max):
    """Return a history with one epoch per Sharpe, a falling TD loss and epoch 1 as the best."""
    history = TrainingHistory()
    for epoch, sharpe in enumerate(sharpes, 1):
        progress_event = copy_model(
            events_by_type["progress"], epoch=epoch, updates=epoch, td_loss=1 / epoch, q_max=q_max
        )
        history.add_progress(progress_event)
        backtest = copy_model(
            events_by_type["epoch"].backtest,
            sharpe=sharpe,
            sharpe_error=2,
            trades=trade_count,
            trades_per_quarter=trade_count,
        )
        epoch_event = copy_model(
            events_by_type["epoch"], epoch=epoch, best=epoch == 1, backtest=backtest
        )
        history.add_epoch(epoch_event)
    return history


def test_training_history_stays_bounded_and_keeps_best_epoch(events_by_type):
    state = RunState()
    for index in range(5000):
        state.apply_event(copy_model(events_by_type["progress"], updates=index))
        state.apply_event(copy_model(events_by_type["epoch"], epoch=index, best=index == 777))

    history = state.visible_history
    assert MAX_PROGRESS_EVENTS // 2 <= len(history.progress_events) <= MAX_PROGRESS_EVENTS
    assert history.progress_events[0].updates == 0
    assert history.progress_events[-1].updates == 4992
    assert len(history.epochs) <= MAX_EPOCH_EVENTS
    assert history.best_epoch.epoch == 777


def test_detect_training_warnings_returns_nothing_for_stable_training(events_by_type):
    history = build_history(events_by_type, sharpes=[5, 5, 4, 5], trade_count=500, q_max=1)
    assert detect_training_warnings(history, events_by_type["started"]) == []


@pytest.mark.parametrize(
    ("sharpes", "trade_count", "q_max", "expected_text"),
    [
        pytest.param([5, 5, 4, 5], 500, 900, "diverging", id="divergence"),
        pytest.param([5, 5, 4, 5], 1500, 1, "Overtrading", id="overtrading"),
        pytest.param([0, 0, 0, 0], 0, 1, "frozen", id="constant_policy"),
        pytest.param([5, 2, 1, 0], 500, 1, "decays while the loss falls", id="overfitting"),
    ],
)
def test_detect_training_warnings_returns_only_matching_warning(
    events_by_type, sharpes, trade_count, q_max, expected_text
):
    history = build_history(events_by_type, sharpes, trade_count, q_max)
    warnings = detect_training_warnings(history, events_by_type["started"])
    assert len(warnings) == 1
    assert expected_text in warnings[0]
