"""What a trained agent uses, what it chooses, where its profit comes from, and its calibration."""

from datetime import datetime
from typing import Literal

from engine.schemas.base import FrozenModel

ProfitGrouping = Literal["side", "hour", "weekday", "volatility", "fold", "symbol"]


class FeatureImportance(FrozenModel):
    """One feature, or a group of near-copies that is named after its most important member."""

    name: str  # an own feature's is "column:NAME" or "indicator:NAME"
    importance: float  # from 0: the share of the preferences' variance that its shuffle changes
    changed_decisions: float = 0.0  # the fraction whose preferred exposure that shuffle changes
    is_above_floor: bool  # if not, the feature shows as unused
    is_own: bool = False  # the user's; such a feature is never merged into a group
    members: list[str] = []  # of a group, the most important first; empty for a single feature
    near_copy_of: list[str] = []  # of an own feature: the features that it nearly duplicates


class FeatureBins(FrozenModel):
    """Bins of one feature, in ascending order, with about equal numbers of decisions."""

    feature: str
    unit: str  # of `edges`, such as "z-score" or "hour"; "" for an own feature's values
    edges: list[float]  # one more than the bins, from the minimum to the maximum
    labels: list[str]  # one for each bin, such as "-0.52 to 0.13" or "09:00 to 12:00"


class ExposureProfile(FrozenModel):
    """The mean exposure that was chosen, from -1 (fully short) to 1, in each bin of a feature."""

    bins: FeatureBins
    exposures: list[float | None]  # None for a bin without decisions
    decision_counts: list[int]


class ExposureGrid(FrozenModel):
    """The same against two features. The lists are indexed by [row][column]."""

    rows: FeatureBins  # of the leading feature
    columns: FeatureBins
    exposures: list[list[float | None]]
    decision_counts: list[list[int]]


class ProfitBucket(FrozenModel):
    label: str  # such as "long", "09:00", "Monday", "low", "1" or "AAPL"
    net_profit: float  # in the instrument's currency, like all amounts here
    costs: float  # fees, spread and slippage, which net_profit is after
    bars_in_market: int  # the bars in which a position was open


class RoundTrip(FrozenModel):
    """A position from its entry until it is flat or reversed, with its scaling. A roll ends it."""

    fold: int
    symbol: str  # "" for one instrument
    side: Literal["long", "short"]
    entry_time: datetime  # the timestamp of the bar of the fill, like exit_time
    exit_time: datetime  # of the window's last bar, if is_open
    holding_bars: int
    holding_hours: float
    profit: float  # net of costs and financing, with dividends
    best_excursion: float  # the highest profit while it was open, at least 0
    worst_excursion: float  # the lowest, at most 0
    is_open: bool  # at the end of its window, where it is marked at the last close


class RoundTrips(FrozenModel):
    """A figure is None if no round trip defines it, as for an agent that stayed flat."""

    count: int
    open_count: int  # included in `count` and in every figure
    net_profit: float
    win_rate: float | None
    profit_factor: float | None  # the wins' sum over the losses'; None without a loss
    average_profit: float | None
    average_win: float | None
    average_loss: float | None  # negative
    largest_win: float | None
    largest_loss: float | None
    average_holding_bars: float | None
    average_holding_hours: float | None
    median_holding_hours: float | None
    average_best_excursion: float | None
    average_worst_excursion: float | None
    trips: list[RoundTrip]  # in order of entry; not in to_summary_json


class CalibrationLevel(FrozenModel):
    level: float  # of the predicted quantile, from 0 to 1
    observed: float  # the fraction of outcomes below it, which is `level` if it is calibrated
    observed_after_shift: float  # the same once `Calibration.shift` is removed


class Calibration(FrozenModel):
    """The network's quantiles for the positions that it took, against the outcomes."""

    levels: list[CalibrationLevel]
    decision_count: int
    shift: float  # the median of prediction less outcome, in units of the reward
    max_error: float  # the largest difference between observed_after_shift and level
    width_ratio: float | None  # the predicted 5% to 95% range over the outcomes'; 1 is calibrated
    summary: str  # up to three sentences


class Explanation(FrozenModel):
    run: str
    data: str
    simulated: bool
    timezone: str  # of hours and weekdays
    symbols: list[str] = []  # of a portfolio, sorted
    trial: int | None = None  # the best trial, if the run is a study
    window: Literal["test", "validation"]  # validation only for a run without a test window
    folds: list[int]
    start: datetime
    end: datetime
    decision_count: int
    net_profit: float  # of all those windows; the round trips and each grouping add up to it
    feature_importance: list[FeatureImportance]  # the largest first
    noise_floor: float  # an importance up to this does not show that the feature is used
    exposure_by_feature: list[ExposureProfile]  # of the leading features, at most 4
    exposure_grid: ExposureGrid | None  # of the top two; None if no position was chosen
    # Without "symbol" for one instrument, and without "hour" for daily bars.
    profit_by: dict[ProfitGrouping, list[ProfitBucket]]
    round_trips: RoundTrips
    calibration: Calibration | None  # None without quantiles, or with too few positions
    notes: list[str]  # sentences on how to read this run's explanation, such as why a part is empty
    warnings: list[str]

    def to_summary_json(self) -> str:
        """Serialise the explanation without the individual round trips."""
        return self.model_dump_json(indent=2, exclude={"round_trips": {"trips"}})
