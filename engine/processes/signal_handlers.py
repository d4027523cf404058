"""Handlers that raise KeyboardInterrupt on a stop signal, or defer it in a critical section."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def install_stop_handlers() -> None:
    """Raise KeyboardInterrupt on the first stop signal, and ignore subsequent ones."""

    def raise_keyboard_interrupt(*_: object) -> None:
        # A second signal must not interrupt the cleanup.
        for signal_number in STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, raise_keyboard_interrupt)


@contextmanager
def defer_stop_signals() -> Iterator[Callable[[], bool]]:
    """Defer stop signals until the block exits. Yield a predicate for a pending signal."""
    pending_signals: list[int] = []

    def record_signal(signal_number: int, _frame: object) -> None:
        pending_signals.append(signal_number)

    def is_stop_pending() -> bool:
        return bool(pending_signals)

    previous_handlers = {}
    for signal_number in STOP_SIGNALS:
        previous_handlers[signal_number] = signal.signal(signal_number, record_signal)
    try:
        yield is_stop_pending
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
    if pending_signals:
        signal.raise_signal(pending_signals[0])
