"""An event sink that keeps the warnings of a job for its result."""

from engine.schemas.events import Emit, Event, WarningEvent


class WarningCollector:
    """Forward every event to `emit`, and keep the text of each distinct WarningEvent."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self.warnings: list[str] = []

    def __call__(self, event: Event) -> None:
        if isinstance(event, WarningEvent) and event.text not in self.warnings:
            self.warnings.append(event.text)
        self._emit(event)
