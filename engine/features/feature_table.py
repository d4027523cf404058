"""Every market feature by name, and the 45 that a new run uses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from engine.array_types import FloatArray
from engine.data.bars import DAY_NS
from engine.features.rolling_windows import RollingWindows
from engine.settings import Settings

TIME_OF_DAY_FEATURE = "time_of_day"
FORECAST_FEATURES = ("forecast", "long_forecast")
EXTRA_COLUMN_PREFIX = "column:"
INDICATOR_PREFIX = "indicator:"


class _WindowedFeature(NamedTuple):
    """A statistic of the last `horizons[horizon_index]` bars."""

    compute_statistic: Callable[[RollingWindows, int], FloatArray]
    horizon_index: int

    def compute_values(self, windows: RollingWindows, horizons: Sequence[int]) -> FloatArray:
        return self.compute_statistic(windows, horizons[self.horizon_index])


class _PeriodicFeature(NamedTuple):
    """The sine or cosine of the local time's phase within `period_ns`."""

    sinusoid: Callable[[FloatArray], FloatArray]
    period_ns: int

    def compute_values(self, windows: RollingWindows, horizons: Sequence[int]) -> FloatArray:
        local_times_ns = windows.bars.local_times_ns[windows.bar_indices]
        return self.sinusoid(2 * np.pi * (local_times_ns % self.period_ns / self.period_ns))


class _TimeOfDayFeature:
    """The fraction of a day since the session's start."""

    def compute_values(self, windows: RollingWindows, horizons: Sequence[int]) -> FloatArray:
        return windows.bars.session_times_ns[windows.bar_indices] % DAY_NS / DAY_NS


class _FittedFeature:
    """0 in a dataset. `normalise_features` computes it for each fold from the other features."""

    def compute_values(self, windows: RollingWindows, horizons: Sequence[int]) -> FloatArray:
        return np.zeros(len(windows.bar_indices))


Feature = _WindowedFeature | _PeriodicFeature | _TimeOfDayFeature | _FittedFeature

# The keys are stored in run.json and norm_stats_fold{N}.json, so a key must never change. The
# number in a key is the horizon in bars before any shortening for a short training window.
FEATURE_TABLE: dict[str, Feature] = {
    "trend_1": _WindowedFeature(RollingWindows.compute_trend, 0),
    "trend_2": _WindowedFeature(RollingWindows.compute_trend, 1),
    "trend_4": _WindowedFeature(RollingWindows.compute_trend, 2),
    "trend_9": _WindowedFeature(RollingWindows.compute_trend, 3),
    "trend_18": _WindowedFeature(RollingWindows.compute_trend, 4),
    "trend_37": _WindowedFeature(RollingWindows.compute_trend, 5),
    "trend_77": _WindowedFeature(RollingWindows.compute_trend, 6),
    "trend_159": _WindowedFeature(RollingWindows.compute_trend, 7),
    "trend_329": _WindowedFeature(RollingWindows.compute_trend, 8),
    "trend_678": _WindowedFeature(RollingWindows.compute_trend, 9),
    "trend_1400": _WindowedFeature(RollingWindows.compute_trend, 10),
    "stretch_4": _WindowedFeature(RollingWindows.compute_stretch, 2),
    "stretch_9": _WindowedFeature(RollingWindows.compute_stretch, 3),
    "stretch_18": _WindowedFeature(RollingWindows.compute_stretch, 4),
    "stretch_37": _WindowedFeature(RollingWindows.compute_stretch, 5),
    "stretch_77": _WindowedFeature(RollingWindows.compute_stretch, 6),
    "stretch_159": _WindowedFeature(RollingWindows.compute_stretch, 7),
    "stretch_329": _WindowedFeature(RollingWindows.compute_stretch, 8),
    "stretch_678": _WindowedFeature(RollingWindows.compute_stretch, 9),
    "stretch_1400": _WindowedFeature(RollingWindows.compute_stretch, 10),
    "channel_18": _WindowedFeature(RollingWindows.compute_channel, 4),
    "channel_77": _WindowedFeature(RollingWindows.compute_channel, 6),
    "channel_329": _WindowedFeature(RollingWindows.compute_channel, 8),
    "channel_1400": _WindowedFeature(RollingWindows.compute_channel, 10),
    "volatility_ratio_9": _WindowedFeature(RollingWindows.compute_volatility_ratio, 3),
    "volatility_ratio_37": _WindowedFeature(RollingWindows.compute_volatility_ratio, 5),
    "volatility_ratio_159": _WindowedFeature(RollingWindows.compute_volatility_ratio, 7),
    "volatility_level_1400": _WindowedFeature(RollingWindows.compute_volatility_level, 10),
    "range_ratio_1": _WindowedFeature(RollingWindows.compute_range_ratio, 0),
    "range_ratio_18": _WindowedFeature(RollingWindows.compute_range_ratio, 4),
    "close_in_range_1": _WindowedFeature(RollingWindows.compute_close_in_range, 0),
    "close_in_range_18": _WindowedFeature(RollingWindows.compute_close_in_range, 4),
    "volume_ratio_4": _WindowedFeature(RollingWindows.compute_volume_ratio, 2),
    "volume_ratio_37": _WindowedFeature(RollingWindows.compute_volume_ratio, 5),
    "volume_ratio_329": _WindowedFeature(RollingWindows.compute_volume_ratio, 8),
    "volume_flow_18": _WindowedFeature(RollingWindows.compute_volume_flow, 4),
    "volume_flow_159": _WindowedFeature(RollingWindows.compute_volume_flow, 7),
    "day_sin": _PeriodicFeature(np.sin, DAY_NS),
    "day_cos": _PeriodicFeature(np.cos, DAY_NS),
    "half_day_sin": _PeriodicFeature(np.sin, DAY_NS // 2),
    "half_day_cos": _PeriodicFeature(np.cos, DAY_NS // 2),
    "quarter_day_sin": _PeriodicFeature(np.sin, DAY_NS // 4),
    "quarter_day_cos": _PeriodicFeature(np.cos, DAY_NS // 4),
    "week_sin": _PeriodicFeature(np.sin, 7 * DAY_NS),
    "week_cos": _PeriodicFeature(np.cos, 7 * DAY_NS),
    "volume_level_9": _WindowedFeature(RollingWindows.compute_volume_level, 3),
    "volume_level_77": _WindowedFeature(RollingWindows.compute_volume_level, 6),
    "range_level_77": _WindowedFeature(RollingWindows.compute_range_level, 6),
    "variance_ratio_4": _WindowedFeature(RollingWindows.compute_variance_ratio, 2),
    "variance_ratio_37": _WindowedFeature(RollingWindows.compute_variance_ratio, 5),
    TIME_OF_DAY_FEATURE: _TimeOfDayFeature(),
    **dict.fromkeys(FORECAST_FEATURES, _FittedFeature()),
}
# Only the manifests of format 1 name these.
_FORMAT_1_FEATURES = (
    "stretch_4",
    "channel_329",
    "channel_1400",
    "volume_ratio_329",
    "half_day_sin",
    "half_day_cos",
    "quarter_day_sin",
    "quarter_day_cos",
)
MARKET_FEATURES = tuple(name for name in FEATURE_TABLE if name not in _FORMAT_1_FEATURES)
# These have a usual level at each time of day.
SEASONAL_FEATURES = tuple(
    name
    for name in MARKET_FEATURES
    if name.startswith(("volatility_ratio", "range_", "volume_ratio", "volume_level"))
)


# A portfolio's further inputs. The first two groups derive from the z-scores of market features.
RELATIVE_FEATURES = (  # less the mean of all symbols
    *("trend_1", "trend_4", "trend_18", "trend_77", "trend_329", "trend_1400"),
    *("stretch_9", "stretch_37", "stretch_159", "stretch_678"),
    *("volatility_level_1400", "volume_ratio_37"),
)
COMMON_FEATURES = ("trend_4", "trend_77", "volatility_ratio_37")  # that mean itself
COST_FEATURE = "cost_ratio"
PORTFOLIO_FEATURES = (
    *(f"relative:{name}" for name in RELATIVE_FEATURES),
    *(f"market:{name}" for name in COMMON_FEATURES),
    COST_FEATURE,
)


def is_own_feature(name: str) -> bool:
    """Return True for a user's column or indicator, which can have any unit or no value."""
    return name.startswith((EXTRA_COLUMN_PREFIX, INDICATOR_PREFIX))


def is_directional_feature(name: str) -> bool:
    """Return True if the feature's sign may tell a rising market from a falling one."""
    prefixes = ("trend", "stretch", "channel", "close_in_range", "volume_flow")
    return name.startswith(prefixes) or is_own_feature(name)


def get_own_feature_names(settings: Settings) -> tuple[str, ...]:
    """Return the names of the user's columns and then indicators, in the order of the state."""
    column_names = [EXTRA_COLUMN_PREFIX + name for name in settings.extra_features]
    indicator_names = [INDICATOR_PREFIX + name for name in settings.indicators]
    return (*column_names, *indicator_names)
