"""Metadata stored with checkpoints and with resumable trainer state."""

from typing import NamedTuple

from engine.schemas.base import FrozenModel
from engine.schemas.forecast import Priors
from engine.schemas.results import Curve, Metrics


class CheckpointMetadata(FrozenModel):
    """The epoch and validation backtest at the time that the checkpoint was saved."""

    epoch: int
    backtest: Metrics
    curve: Curve
    conditions: dict[str, str]  # the backtest's settings and inputs, for the parity check
    agent_indices: list[int] = []  # of an ensemble's members; if empty, they count up from 0
    priors: Priors | None = None  # absent in format 1


class EpochRecord(FrozenModel):
    """Per-epoch results, written when an agent has finished a fold."""

    sharpes: list[float]  # backtest Sharpe ratio per epoch
    stopped_early: bool
    plateau_improvement: float | None = None  # see EarlyStopping
    divergence: str | None = None  # the error message, if a non-finite value ended the training


class EpochScore(NamedTuple):
    """An epoch's sort key. The epoch with the maximum key is the best epoch."""

    within_limits: bool
    penalised_sharpe: float
    sharpe: float


class TrainerState(FrozenModel):
    """The non-array state of an agent's trainer at an epoch boundary."""

    format_version: int = 1  # absent in format 1
    ranks: list[EpochScore]  # one per completed epoch
    stickiness: float  # current log_stickiness of the behaviour policy
    generators: list[str]  # serialised random generator states
