"""The summary of a loaded data source: inferred format, data quality and folds."""

from datetime import datetime

from engine.schemas.base import FrozenModel, TimeRange
from engine.setting_enums import TimestampPosition


class Jump(FrozenModel):
    time: datetime
    change: float  # as a fraction of the price
    symbol: str | None = None  # in a portfolio


class ContractRoll(Jump):
    old: str
    new: str


class FoldTimeRanges(FrozenModel):
    train: TimeRange
    validation: TimeRange
    test: TimeRange


class SymbolSummary(FrozenModel):
    symbol: str
    bars: int
    start: datetime
    end: datetime
    timezone: str
    instrument: str
    costs: str
    jumps: int
    dividends: int
    splits: int
    ends: list[datetime]  # the last bar of each listing that ends before the data does


class FeatureSummary(FrozenModel):
    """An own column or an indicator, over the bars of all symbols after its warm-up."""

    name: str
    expression: str | None = None  # of an indicator
    warm_up_bars: int
    missing_share: float
    first_time: datetime | None = None  # of the first bar with a value
    mean: float | None = None
    min: float | None = None
    max: float | None = None
    last: float | None = None  # on the latest bar


class DataSummary(FrozenModel):
    """For a portfolio, counts are totals, and the chart is the equal-weight market from 100."""

    data: str
    simulated: bool
    files: int
    symbol: str | None
    columns: dict[str, str]  # maps a column role to its name in the file
    timezone: str
    stamps_state_zone: bool  # whether the source timestamps are timezone-aware
    bars: int
    bar_size: str
    start: datetime
    end: datetime
    bars_without_trades: int
    gaps: int
    longest_gaps: list[TimeRange]
    repairs: list[str]
    rolls: list[ContractRoll]
    jumps: int
    largest_jumps: list[Jump]
    instrument: str
    costs: str
    warnings: list[str]
    folds: list[FoldTimeRanges]
    cannot_train: str | None  # the reason, if no folds could be created
    chart_times: list[int]  # Unix seconds
    chart_prices: list[float]
    exported: str | None = None
    timestamp_position: TimestampPosition = TimestampPosition.START  # of the source
    session_start: str = "00:00"
    dividends: int = 0
    splits: int = 0
    symbols: list[SymbolSummary] = []  # of a portfolio
    features: list[FeatureSummary] = []
    detectable_sharpe: float | None = None  # of a first try; None if no edge could be confirmed
