"""A job that the app displays, with the state reduced from its events so far."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from engine.jobs.job import Job
from foxhunt_tui.state.run_state import RunState

if TYPE_CHECKING:
    from engine.schemas.explanation import Explanation


@dataclass(eq=False)
class JobMonitor:
    job: Job
    state: RunState = field(default_factory=RunState)
    explanation: "Explanation | None" = None  # cached by the Explain screen

    async def consume_events(self) -> None:
        """Apply the events of `job` to `state` until the job ends."""
        async for events in self.job.follow():
            for event in events:
                self.state.apply_event(event)

    @property
    def is_live(self) -> bool:
        return self.state.terminal_event is None
