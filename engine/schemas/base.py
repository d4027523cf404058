"""The immutable base model, and value types shared by the other schemas."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class TimeRange(FrozenModel):
    start: datetime
    end: datetime
