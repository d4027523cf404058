"""Job results, as stored in the run directory and printed by --json."""

from datetime import datetime
from statistics import fmean
from typing import Any, Literal

from engine.schemas.base import FrozenModel
from engine.schemas.diagnosis import Cause, NextStep, TrainingScan
from engine.schemas.forecast import Priors

QUARTER_DAYS = 365.25 / 4
MIN_TEST_DAYS = 40  # required for the verdict "edge"
SERIES_FIELDS = ("curves", "validation_returns", "daily", "sheet", "exposure")
STUDY_FIELDS = ("trials", "best_trial", "best_trial_reason", "best_settings")
# The optional series of DailyReturns, and the series that each equals when it is absent.
FALLBACK_SERIES = {
    "test_without_jumps": "test",
    "market_without_jumps": "market",
    "market_orders": "test_without_jumps",
    "without_stale_prices": "costs_0x",
}


class Metrics(FrozenModel):
    """The performance of one policy over one window.

    Fractions range from 0 to 1. Monetary amounts are in the instrument's currency.
    """

    start: datetime
    end: datetime
    days: int
    sharpe: float
    sharpe_error: float
    sortino: float | None  # None when there are gains and no losing day
    total_return: float
    max_drawdown: float
    trades: int
    trades_per_quarter: float  # in a portfolio, of the busiest symbol, as trade_limit counts them
    win_rate: float | None  # None if no position was opened
    time_in_market: float
    gross_pnl: float
    costs: float
    net_pnl: float
    halted: bool
    diversity: float  # normalised exposure entropy: 0 if constant, 1 if uniform
    dividends: float = 0.0  # received less paid; included in gross_pnl
    financing: float = 0.0  # borrow cost and funding paid; deducted from gross_pnl
    traded_value: float = 0.0  # of all fills; absent in format 1


class Curve(FrozenModel):
    """Equity and drawdown, downsampled to a bounded number of chart points."""

    times: list[int]  # Unix seconds
    equity: list[float]  # cumulative return
    drawdown: list[float]  # the maximum since the previous point


class ExposureCurve(FrozenModel):
    """The value of a portfolio's positions as a fraction of its equity, downsampled."""

    times: list[int]  # Unix seconds
    gross: list[float]  # longs plus shorts
    net: list[float]  # longs less shorts


class Parity(FrozenModel):
    """The comparison of an evaluation with the backtest recorded during training."""

    identical: bool
    sharpe_gap: float
    first_difference: datetime | None
    differences: dict[str, tuple[str, str]]  # setting or input name: (backtest value, eval value)


class DailyReturns(FrozenModel):
    """Daily returns over a test window, for the agent (key `test`) and each comparison series."""

    days: list[int]  # days since the Unix epoch
    closes: list[float]
    days_a_year: float
    returns: dict[str, list[float]]
    jump_days: list[int] = []  # those of `days` with an outlier return

    def get_series(self, name: str) -> list[float]:
        """Return returns[name], or its fallback if `name` is an absent optional series."""
        if name in self.returns:
            return self.returns[name]
        return self.get_series(FALLBACK_SERIES[name])

    def compute_equity_curve(self, name: str) -> list[float]:
        """Return the cumulative product of 1 + returns[name]: 1.0, then one value per day."""
        equity_curve = [1.0]
        for daily_return in self.returns[name]:
            equity_curve.append(equity_curve[-1] * (1 + daily_return))
        return equity_curve


class TradeLog(FrozenModel):
    """A test window's fills, with downsampled prices for charting.

    In a portfolio, `prices` is the equal-weight market from 100, and the column `symbol` of
    `fills` holds indices into `Result.symbols`.
    """

    fills: dict[str, list[int | float]]  # by column; `time` is in Unix nanoseconds
    times: list[int]  # Unix seconds
    prices: list[float]
    actions: list[int]  # selection count per action
    orders: list[int]  # per action, the count of selections that changed the exposure
    symbol_prices: dict[str, list[float | None]] = {}  # at `times`; None while it is not listed


class SeedResult(FrozenModel):
    seed: int
    test: Metrics


class FoldResult(FrozenModel):
    """The results of one fold.

    A fold evaluated on new data has only `test`. A trial that was not selected has no `test`.
    """

    fold: int
    best_epoch: int
    priors: Priors | None = None  # absent in format 1
    backtest: Metrics | None = None
    eval: Metrics | None = None
    backtest_with_epsilon: Metrics | None = None
    test: Metrics | None = None
    baselines: dict[str, Metrics] = {}
    parity: Parity | None = None
    seeds: list[SeedResult] = []  # individual results of the members of an ensemble
    curves: dict[str, Curve] = {}
    validation_returns: list[float] = []
    daily: DailyReturns | None = None
    sheet: TradeLog | None = None
    # A portfolio's test, by symbol. Returns and drawdowns are fractions of the whole capital.
    symbols: dict[str, Metrics] | None = None
    exposure: ExposureCurve | None = None  # of a portfolio's test

    def get_metrics_by_window(self) -> dict[str, Metrics]:
        """Return the metrics of each evaluated window, followed by those of the baselines."""
        metrics_by_window: dict[str, Metrics] = {}
        for window_name in ("backtest", "backtest_with_epsilon", "eval", "test"):
            metrics = getattr(self, window_name)
            if metrics is not None:
                metrics_by_window[window_name] = metrics
        return metrics_by_window | self.baselines


def select_tested_folds(folds: list[FoldResult]) -> list[FoldResult]:
    """Return the last fold tested on each distinct test window."""
    fold_by_test_start = {fold.test.start: fold for fold in folds if fold.test}
    return list(fold_by_test_start.values())


def join_daily_returns(tested_folds: list[FoldResult]) -> DailyReturns | None:
    """Concatenate the daily returns of `tested_folds`, or return None if they have none.

    If one window ends on the day that the next begins, the two returns are compounded.
    """
    windows = [fold.daily for fold in tested_folds if fold.daily]
    if not windows:
        return None
    close_by_day: dict[int, float] = {}
    for window in windows:
        close_by_day.update(zip(window.days, window.closes, strict=True))
    joined_returns: dict[str, list[float]] = {}
    series_names = dict.fromkeys(name for window in windows for name in window.returns)
    for series_name in series_names:
        return_by_day = dict.fromkeys(close_by_day, 0.0)
        for window in windows:
            for day, daily_return in zip(window.days, window.get_series(series_name), strict=True):
                return_by_day[day] += daily_return * (1 + return_by_day[day])
        joined_returns[series_name] = list(return_by_day.values())
    days_per_year = [window.days_a_year for window in windows]
    day_counts = [len(window.days) for window in windows]
    return DailyReturns(
        days=list(close_by_day),
        closes=list(close_by_day.values()),
        days_a_year=fmean(days_per_year, weights=day_counts),
        returns=joined_returns,
        jump_days=sorted({day for window in windows for day in window.jump_days}),
    )


class TrialScore(FrozenModel):
    """Sharpe ratios are means over the folds; trades, drawdown and gap are the worst fold's."""

    sharpe: float
    sharpe_with_epsilon: float
    diversity_penalty: float
    trades_per_quarter: float
    max_drawdown: float
    sharpe_gap: float
    broken: list[str]  # violated constraints


class Trial(FrozenModel):
    number: int
    state: Literal["WAITING", "RUNNING", "COMPLETE", "PRUNED", "FAIL"]
    objective: float | None = None
    early_stopped: bool = False
    params: dict[str, int | float]
    score: TrialScore | None = None
    error: str | None = None
    is_default: bool = False
    derived: list[str] = []  # the params that each fold derives; their values are the last fold's
    p_value: float | None = None  # of a higher validation Sharpe ratio than the default trial's
    min_improvement: float | None = None  # the setting, if the study calibrated it
    plateau_improvement: float | None = None  # the least min_improvement seen to stop it early

    @property
    def feasible(self) -> bool:
        return self.score is not None and not self.score.broken

    @property
    def counts_toward_total(self) -> bool:
        """Whether the trial counts toward the study's total. An interrupted trial does not."""
        return self.state in ("COMPLETE", "PRUNED") or self.error is not None


class Criterion(FrozenModel):
    name: str
    met: bool | None  # None if not applicable
    measured: str


class PerformanceSummary(FrozenModel):
    sharpe: float
    total_return: float


class Selection(FrozenModel):
    """Selection-bias statistics of a study's best trial, on the validation windows."""

    trials: int
    backtests: int
    deflated_sharpe: float | None  # None for a flat policy
    overfitting_probability: float | None  # None with one trial


class Evidence(FrozenModel):
    """Statistics over the concatenated test windows.

    `alpha` is annualised, net of costs and of `beta` to the buy-and-hold baseline.
    """

    cause: Cause | None = None  # of no_evidence, like the next two; absent in format 1
    headline: str | None = None  # one short sentence
    next_steps: list[NextStep] = []
    break_even_cost_bps: float | None = None  # for one side: the test's, or else the forecast's
    cost_bps: float | None = None  # paid on the same trades
    training_scans: list[TrainingScan] = []  # of no_evidence; the latest fold's comes last
    reasons: list[str] = []
    would_settle: str | None = None
    days: int = 0
    trades: int = 0
    sharpe: float | None = None
    sharpe_interval: tuple[float, float] | None = None
    detectable_sharpe: float | None = None  # None below MIN_TEST_DAYS, and in format 1
    total_return: float | None = None
    max_drawdown: float | None = None  # between daily closes
    alpha: float = 0.0
    alpha_bound: float = 0.0  # corrected for earlier_tries
    uncorrected_alpha_bound: float | None = None
    market_order_alpha: float | None = None  # of the same exposures, traded by market orders
    # Of the alpha before costs; None unless opens repeat the previous close.
    stale_price_share: float | None = None
    equal_risk_alpha_bound: float | None = None  # against a portfolio held at the agent's weights
    jump_days: int = 0  # number of test days with an outlier return
    alpha_without_jumps: float | None = None  # on the other days; None without jump days
    alpha_bound_without_jumps: float | None = None
    excludes_unexplained_jumps: bool = False  # whether they earn nothing in alpha and beta
    beta: float = 0.0
    only_holds: bool = False
    only_earns_carry: bool = False  # holding a near-riskless market explains the return
    baselines: dict[str, PerformanceSummary] = {}
    at_costs: dict[str, PerformanceSummary] = {}
    selection: Selection | None = None
    earlier_looks: int = 0  # number of other runs tested on the same days
    earlier_tries: int = 0  # those of earlier_looks that traded and are not identical reruns
    effective_tries: float = 1.0  # the equivalent number of independent tries, with this one
    trusted_columns: list[str] = []  # all of the user's own features
    unchecked_columns: list[str] = []  # those of trusted_columns that skipped the look-ahead check


Verdict = Literal["edge", "no_evidence"]


class Result(FrozenModel):
    run: str
    data: str
    simulated: bool
    timezone: str
    instrument: str
    costs: str
    trade_limit: int
    verdict: Verdict
    evidence: Evidence
    folds: list[FoldResult]
    warnings: list[str]
    criteria: list[Criterion] = []
    symbols: list[str] = []  # of a portfolio, sorted
    market_neutral: bool = False
    trials: list[Trial] | None = None  # this field and the next three are set only for a study
    best_trial: int | None = None
    best_trial_reason: str | None = None  # absent in format 1
    best_settings: str | None = None

    def get_tested_folds(self) -> list[FoldResult]:
        return select_tested_folds(self.folds)

    def to_summary_json(self) -> str:
        """Serialise the result without its time series or the fold fields that are None."""
        excluded_by_fold: dict[int, set[str]] = {}
        for index, fold in enumerate(self.folds):
            unset_fields = [name for name, value in fold if value is None]
            excluded_by_fold[index] = {*SERIES_FIELDS, *unset_fields}
        excluded_fields: dict[str, Any] = {"folds": excluded_by_fold}
        if self.trials is None:
            excluded_fields |= dict.fromkeys(STUDY_FIELDS, True)
        return self.model_dump_json(indent=2, exclude=excluded_fields)


def compute_sharpe_gap(backtest_sharpe: float, other_sharpe: float) -> float:
    """Return the relative difference. The denominator is at least 1, for stability near 0."""
    return abs(other_sharpe - backtest_sharpe) / max(1.0, abs(backtest_sharpe))
