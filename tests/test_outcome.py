from engine.errors import DivergedError
from engine.processes.outcome import run_to_terminal_event
from engine.schemas.events import Failed, Stopped


def raise_system_error(cause):
    raise SystemError("returned a result with an exception set") from cause


def test_interrupt_wrapped_by_native_code_is_a_stop():
    event = run_to_terminal_event(lambda: raise_system_error(KeyboardInterrupt()))
    assert isinstance(event, Stopped)


def test_other_wrapped_error_is_a_failure():
    event = run_to_terminal_event(lambda: raise_system_error(ValueError()))
    assert isinstance(event, Failed)


def test_divergence_is_a_failure_that_resuming_cannot_repair():
    def diverge():
        raise DivergedError("NaN")

    event = run_to_terminal_event(diverge)
    assert event.diverged
