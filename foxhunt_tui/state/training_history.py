"""The training events of one agent on one fold, downsampled to a bounded size."""

from dataclasses import dataclass, field, replace

from engine.schemas.events import EpochEnded, Progress

MAX_PROGRESS_EVENTS = 400
MAX_EPOCH_EVENTS = 100
RETAINED_RECENT_EPOCHS = 4


@dataclass
class TrainingHistory:
    fold: int = 1
    agent: int = 0
    latest_progress: Progress | None = None
    progress_events: list[Progress] = field(default_factory=list)  # uniformly downsampled
    epochs: list[EpochEnded] = field(default_factory=list)
    _progress_count: int = 0
    _stride: int = 1

    def add_progress(self, event: Progress) -> None:
        """Record `event`, doubling the sampling stride whenever MAX_PROGRESS_EVENTS is exceeded."""
        if self.latest_progress and event.updates < self.latest_progress.updates:
            # The job resumed from an earlier epoch, which invalidates the later events.
            self.progress_events = [
                progress for progress in self.progress_events if progress.updates < event.updates
            ]
        self.latest_progress = event
        if self._progress_count % self._stride == 0:
            self.progress_events.append(event)
        self._progress_count += 1
        if len(self.progress_events) > MAX_PROGRESS_EVENTS:
            self.progress_events = self.progress_events[::2]
            self._stride *= 2

    def add_epoch(self, event: EpochEnded) -> None:
        """Record `event`, replacing any epoch with the same or a higher number."""
        self.epochs = [epoch for epoch in self.epochs if epoch.epoch < event.epoch]
        self.epochs.append(event)
        if len(self.epochs) > MAX_EPOCH_EVENTS:
            self._downsample_epochs()

    def _downsample_epochs(self) -> None:
        """Drop every second epoch, except the best one and the most recent ones."""
        best_epoch = self.best_epoch
        first_recent_index = len(self.epochs) - RETAINED_RECENT_EPOCHS
        retained_epochs = []
        for index, epoch in enumerate(self.epochs):
            if index % 2 == 0 or index >= first_recent_index or epoch is best_epoch:
                retained_epochs.append(epoch)
        self.epochs = retained_epochs

    @property
    def best_epoch(self) -> EpochEnded | None:
        for epoch in reversed(self.epochs):
            if epoch.best:
                return epoch
        return None

    def truncate_to_epoch(self, last_epoch: int) -> "TrainingHistory":
        """Return a copy without the events after epoch number `last_epoch`."""
        progress_events = [event for event in self.progress_events if event.epoch <= last_epoch]
        epochs = [event for event in self.epochs if event.epoch <= last_epoch]
        latest = progress_events[-1] if progress_events else None
        return replace(self, latest_progress=latest, progress_events=progress_events, epochs=epochs)
