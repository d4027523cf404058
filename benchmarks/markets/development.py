"""Interaction markets on which the learner may be tuned. No factor predicts linearly alone."""

from functools import partial

import numpy as np

from benchmarks.markets.layouts import (
    SEASONAL_DECADE,
    SEASONAL_MINUTES,
    is_cash_session,
)
from benchmarks.markets.signals import (
    Market,
    SignalInputs,
    compute_trend,
    compute_volatility_level,
    compute_volume_level,
)
from engine.array_types import FloatArray


def _gate_by_volatility(inputs: SignalInputs, half_life: float) -> FloatArray:
    """Return a trend while volatility is below its usual level, and reversion while above."""
    gate = -np.tanh(2 * compute_volatility_level(inputs, half_life))
    return gate * compute_trend(inputs, half_life)


def _gate_by_volume(inputs: SignalInputs) -> FloatArray:
    """Return the product of the trend and the volume relative to that time of day."""
    return compute_volume_level(inputs, 30) * compute_trend(inputs, 80)


def _gate_by_session(inputs: SignalInputs) -> FloatArray:
    """Return a trend in the cash session (about half of the variance), and reversion outside it."""
    gate = np.where(is_cash_session(inputs.session_phase), 1.0, -1.0)
    return gate * compute_trend(inputs, 70)


def _gate_by_slow_move(inputs: SignalInputs) -> FloatArray:
    """Return a fast trend after a slow rise, and a fast reversion after a slow fall."""
    slow_move = compute_trend(inputs, 500)
    # The two moves have a correlation of 0.6, which would give their product a constant drift.
    fast_move = compute_trend(inputs, 60) - 0.6 * slow_move
    return np.tanh(2 * slow_move) * fast_move


def _apply_move_threshold(inputs: SignalInputs) -> FloatArray:
    """Return reversion of a move under 1.3 standard deviations, and continuation of a larger."""
    move = compute_trend(inputs, 150)
    return np.where(np.abs(move) < 1.3, -1.2 * move, 0.8 * np.sign(move))


DEVELOPMENT = {
    "volatility_gate": Market(SEASONAL_MINUTES, 0.025, partial(_gate_by_volatility, half_life=70)),
    "volume_gate": Market(SEASONAL_MINUTES, 0.022, _gate_by_volume),
    "session_gate": Market(SEASONAL_MINUTES, 0.0205, _gate_by_session),
    "horizon_gate": Market(SEASONAL_MINUTES, 0.033, _gate_by_slow_move),
    "threshold": Market(SEASONAL_MINUTES, 0.025, _apply_move_threshold),
    "faint_volatility_gate": Market(
        SEASONAL_DECADE, 0.042, partial(_gate_by_volatility, half_life=30)
    ),
}
