"""The typed events that a job appends to its log and that every viewer reads."""

import time
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from engine.schemas.base import FrozenModel
from engine.schemas.results import Curve, FoldResult, Metrics, Result, Trial


class BaseEvent(FrozenModel):
    type: str  # serialised first, so that EventReader can downsample lines without parsing them
    time: float = Field(default_factory=time.time)


class Started(BaseEvent):
    type: Literal["started"] = "started"
    data: str
    bars: int
    timezone: str
    instrument: str
    costs: str
    folds: int
    seeds: int
    epochs: int
    updates_per_epoch: int
    trade_limit: int
    symbols: list[str] = []  # as in Result
    cvar_alpha: float
    gamma: float  # an upper bound, if each fold derives its own

    @property
    def symbol_count(self) -> int:
        return len(self.symbols) or 1


class WarningEvent(BaseEvent):
    type: Literal["notice"] = "notice"
    text: str


class ReturnDistribution(FrozenModel):
    """The predicted return distribution of one exposure, minus the mean for zero exposure."""

    exposure: float
    quantiles: list[float]  # at evenly spaced midpoints
    mean: float
    cvar: float


class Progress(BaseEvent):
    """Training statistics. Q-values are discounted rewards in units of per-decision volatility."""

    type: Literal["progress"] = "progress"
    fold: int
    agent: int  # index in the fold's ensemble
    epoch: int
    updates: int  # cumulative count in this fold
    updates_per_second: float
    q_mean: float
    q_min: float
    q_max: float
    td_loss: float
    cql_penalty: float
    outlooks: list[ReturnDistribution]
    rollout_return: float  # mean over the parallel rollouts, each measured from its start
    rollout_drawdown: float


class EpochEnded(BaseEvent):
    type: Literal["epoch"] = "epoch"
    best: bool
    fold: int
    agent: int
    epoch: int
    backtest: Metrics
    curve: Curve
    within_limits: bool
    diversity: float  # of the rollouts' actions


class FoldEnded(BaseEvent):
    type: Literal["fold"] = "fold"
    result: FoldResult
    stopped_early: bool
    plateau_improvement: float | None = None  # the largest among the fold's agents


class TrialChanged(BaseEvent):
    type: Literal["trial"] = "trial"
    trial: Trial


class TrialAdvanced(BaseEvent):
    type: Literal["trial_epoch"] = "trial_epoch"
    number: int
    fold: int
    epoch: int


class StudyChanged(BaseEvent):
    type: Literal["study"] = "study"
    total: int
    workers: int
    space: dict[str, tuple[float, float]] = {}  # absent in format 1
    importance: dict[str, float]


class Resumed(BaseEvent):
    """Invalidates the preceding terminal event."""

    type: Literal["resumed"] = "resumed"


class Finished(BaseEvent):
    type: Literal["finished"] = "finished"
    result: Result


class Failed(BaseEvent):
    type: Literal["failed"] = "failed"
    message: str
    bad_input: bool = False
    storage: bool = False  # caused by a storage error, not by the computation
    diverged: bool = False  # resuming would fail in the same way
    killed: bool = False  # a trial's process exited with no terminal event


class Stopped(BaseEvent):
    type: Literal["stopped"] = "stopped"
    abruptly: bool = False  # set by a reader when the job exited with no terminal event


TerminalEvent = Finished | Failed | Stopped
StudyEvent = TrialChanged | TrialAdvanced | StudyChanged
Event = (
    Started
    | WarningEvent
    | Progress
    | EpochEnded
    | FoldEnded
    | StudyEvent
    | Resumed
    | TerminalEvent
)
Emit = Callable[[Event], None]

EVENT_ADAPTER: TypeAdapter[Event] = TypeAdapter(
    Annotated[Event, Field(discriminator="type")], config={"defer_build": True}
)
