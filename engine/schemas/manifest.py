"""The JSON documents that define a run: manifest, plans and normalisation statistics."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from uuid import uuid4

from pydantic import Field, model_validator

from engine.schemas.base import FrozenModel, TimeRange
from engine.schemas.forecast import Effect
from engine.setting_enums import TimestampPosition
from engine.settings import Settings

FORMAT_VERSION = 2
TIME_SLOT_COUNT = 96  # in a day
DailyProfile = Annotated[list[float], Field(min_length=TIME_SLOT_COUNT, max_length=TIME_SLOT_COUNT)]


class DataRecord(FrozenModel):
    source: str  # an absolute path, or the name of a sample
    label: str
    simulated: bool
    fingerprint: str
    bars: int
    bar_seconds: float
    span: TimeRange
    timestamp_position: TimestampPosition = TimestampPosition.START  # before any resampling
    symbol: str | None = None
    last_close: float | None = None


class JoinRecord(FrozenModel):
    """The rows of a join that a run used. Its path is in the settings."""

    fingerprint: str
    rows: int
    span: TimeRange  # of the times at which the rows become known
    period_seconds: float = Field(gt=0)
    timestamp_position: TimestampPosition


class FoldPlan(FrozenModel):
    """The windows of one walk-forward fold.

    A time range extends from the bar of the window's first decision to the last bar that it
    marks to market. The other fields are computed from the training window only.
    """

    fold: int
    train: TimeRange
    validation: TimeRange
    test: TimeRange | None  # None in a trial that was not selected
    capital: float
    volatility: float
    drift: float = 0.0  # the mean return per decision, which training rewards leave out
    estimated_settings: dict[str, float] = {}  # tick, lot and spread, as the fold uses them
    symbol_estimates: dict[str, dict[str, float]] = {}  # a portfolio's, in place of those
    ioc_tolerance: float = 0.0  # relative, of an IOC order's price check; format 1 had none
    enforces_trade_limit: bool = False  # on the bars after validation; format 1 did not

    def apply_estimates(self, settings: Settings) -> Settings:
        return settings.model_copy(update=self.estimated_settings)


class Manifest(FrozenModel):
    format_version: int = FORMAT_VERSION
    created: datetime
    seed: int
    settings: Settings
    data: DataRecord
    symbol_data: dict[str, DataRecord] = {}  # of a portfolio, whose `data` covers all symbols
    joins: dict[str, JoinRecord] = {}  # those that an indicator reads
    features: list[str]
    horizons: list[int]
    folds: list[FoldPlan]
    warnings: list[str]
    versions: dict[str, str]
    trial: int | None = None  # the trial number, if the run is part of a study


class NormStats(FrozenModel):
    features: list[str]
    mean: list[float]
    std: list[float]
    daily_profiles: dict[str, DailyProfile] = {}  # subtracted from a feature, by time of day
    effects: list[Effect] = []  # of the forecast features

    @model_validator(mode="after")
    def _validate_equal_lengths(self) -> Self:
        if not len(self.features) == len(self.mean) == len(self.std):
            raise ValueError(
                "expected features, mean and std of equal length, found "
                f"{len(self.features)}, {len(self.mean)} and {len(self.std)}"
            )
        return self

    @model_validator(mode="after")
    def _validate_feature_references(self) -> Self:
        names: set[str | None] = set(self.daily_profiles)
        for effect in self.effects:
            names.update(name for term in effect.terms for name in (term.signal, term.gate))
        unknown_names = sorted(name for name in names if name and name not in self.features)
        if unknown_names:
            raise ValueError(f"expected names among the features, found {unknown_names}")
        return self


class TrainingPlan(FrozenModel):
    """The parameters of a training run, saved before it starts so that it is always resumable."""

    data: str
    settings: Settings
    workers: int | None = None


class StudyPlan(FrozenModel):
    """The parameters of a hyperparameter study."""

    data: str
    given: dict[str, Any]  # the settings that the user fixed
    space: dict[str, tuple[float, float]]
    auto_ranges: list[str] = []  # the names in `space` to narrow around their derived values
    trials: int | None = None
    workers: int | None = None
    sampler: Literal["tpe", "random"] = "tpe"
    storage: str | None = None  # database URL with the password removed
    name: str = "foxhunt"
    artifacts: Path | None = None
    # Identifies this run directory among the workers of a shared study.
    identity: str = Field(default_factory=lambda: uuid4().hex)
