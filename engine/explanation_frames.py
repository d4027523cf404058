"""The DataFrame views of an explanation, which `api.explain` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from pydantic import BaseModel

from engine.schemas.explanation import (
    CalibrationLevel,
    Explanation,
    FeatureImportance,
    ProfitBucket,
    RoundTrip,
)


def _convert_to_frame(records: Sequence[BaseModel], model: type[BaseModel]) -> pd.DataFrame:
    """Return a column for each field of `model`, even if there are no `records`."""
    return pd.DataFrame([dict(record) for record in records], columns=list(model.model_fields))


@dataclass(frozen=True)
class ExplanationFrames:
    result: Explanation

    def __repr__(self) -> str:
        return f"ExplanationFrames({self.result.run!r})"

    @property
    def feature_importance(self) -> pd.DataFrame:
        """One row for each feature or group, the most important first."""
        frame = _convert_to_frame(self.result.feature_importance, FeatureImportance)
        return frame.set_index("name")

    @property
    def exposure_by_feature(self) -> pd.DataFrame:
        """The mean chosen exposure, by leading feature and bin."""
        rows: list[tuple[object, ...]] = []
        for profile in self.result.exposure_by_feature:
            bins = zip(profile.bins.labels, profile.exposures, profile.decision_counts, strict=True)
            rows.extend((profile.bins.feature, *values) for values in bins)
        frame = pd.DataFrame(rows, columns=["feature", "bin", "exposure", "decision_count"])
        return frame.set_index(["feature", "bin"])

    @property
    def exposure_grid(self) -> pd.DataFrame:
        """The mean chosen exposure, by the bins of the top feature (rows) and of the second."""
        grid = self.result.exposure_grid
        if grid is None:
            return pd.DataFrame()
        index = pd.Index(grid.rows.labels, name=grid.rows.feature)
        columns = pd.Index(grid.columns.labels, name=grid.columns.feature)
        return pd.DataFrame(grid.exposures, index, columns, dtype=float)

    @property
    def profit_by(self) -> dict[str, pd.DataFrame]:
        """A DataFrame for each grouping, such as "hour"."""
        frames = {}
        for grouping, buckets in self.result.profit_by.items():
            frame = _convert_to_frame(buckets, ProfitBucket)
            frames[str(grouping)] = frame.set_index("label").rename_axis(grouping)
        return frames

    @property
    def round_trips(self) -> pd.DataFrame:
        """One row for each round trip. `result.round_trips` has their summary."""
        return _convert_to_frame(self.result.round_trips.trips, RoundTrip)

    @property
    def calibration(self) -> pd.DataFrame:
        """One row for each quantile's level."""
        levels = self.result.calibration.levels if self.result.calibration else []
        return _convert_to_frame(levels, CalibrationLevel).set_index("level")
