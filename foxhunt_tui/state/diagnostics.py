"""Detect divergence, overtrading, a constant policy and overfitting during training."""

from statistics import fmean

from engine.schemas.events import Progress, Started
from foxhunt_tui.state.training_history import TrainingHistory

# Per decision, in σ. A valid Q-value is bounded by the discounted sum, MAX_REWARD / (1 - gamma).
MAX_REWARD = 10.0
DIAGNOSTIC_WINDOW_EPOCHS = 3


def detect_divergence(progress: Progress, started: Started) -> str | None:
    """Return a warning message if a Q-value in `progress` exceeds its theoretical bound."""
    q_magnitude = max(progress.q_max, -progress.q_min)
    if q_magnitude <= MAX_REWARD / (1 - started.gamma):
        return None
    return f"Q-values are diverging ({q_magnitude:,.0f}σ). Lower learning_rate or gamma."


def detect_training_warnings(history: TrainingHistory, started: Started) -> list[str]:
    """Return a warning message for each training problem that `history` currently shows."""
    warnings = detect_epoch_warnings(history, started)
    if history.latest_progress:
        divergence_warning = detect_divergence(history.latest_progress, started)
        if divergence_warning:
            return [divergence_warning, *warnings]
    return warnings


def detect_epoch_warnings(history: TrainingHistory, started: Started) -> list[str]:
    """Return a warning message for each problem that the recent backtests of `history` show."""
    warnings = []
    recent_epochs = history.epochs[-DIAGNOSTIC_WINDOW_EPOCHS:]
    if recent_epochs:
        trades_per_quarter = recent_epochs[-1].backtest.trades_per_quarter
        if trades_per_quarter >= started.trade_limit:
            warnings.append(
                f"Overtrading: {trades_per_quarter:,.0f} trades per 3 months, against a limit of "
                f"{started.trade_limit:,}. An epoch within the limit will be preferred."
            )
    is_window_full = len(recent_epochs) == DIAGNOSTIC_WINDOW_EPOCHS
    if is_window_full and all(epoch.backtest.trades <= 1 for epoch in recent_epochs):
        warnings.append(
            f"The policy is frozen: one position for {DIAGNOSTIC_WINDOW_EPOCHS} epochs. "
            "That is right if no edge beats the costs."
        )
    elif _is_overfitting(history):
        warnings.append(
            "The backtest decays while the loss falls: overfitting. The best epoch is kept."
        )
    return warnings


def _is_overfitting(history: TrainingHistory) -> bool:
    """Return True if the TD loss and the backtest Sharpe have both fallen since the best epoch.

    Every recent epoch's Sharpe must be more than one standard error below the best epoch's.
    """
    best_epoch = history.best_epoch
    recent_epochs = history.epochs[-DIAGNOSTIC_WINDOW_EPOCHS:]
    if not best_epoch or best_epoch.epoch >= recent_epochs[0].epoch:
        return False
    sharpe_threshold = best_epoch.backtest.sharpe - best_epoch.backtest.sharpe_error
    if not all(epoch.backtest.sharpe < sharpe_threshold for epoch in recent_epochs):
        return False
    events = history.progress_events
    earlier_losses = [event.td_loss for event in events if event.epoch <= best_epoch.epoch]
    recent_losses = [event.td_loss for event in events if event.epoch >= recent_epochs[0].epoch]
    if not earlier_losses or not recent_losses:
        return False
    return fmean(recent_losses) < fmean(earlier_losses)
