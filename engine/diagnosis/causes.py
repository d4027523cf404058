"""Name the cause of a `no_evidence`, with a headline. The first rule that applies decides."""

import math
from typing import NamedTuple

import numpy as np

from engine.evaluation.statistics import STANDARD_NORMAL
from engine.evaluation.verdict_reasons import (
    ALPHA_CONFIDENCE_LEVEL,
    MIN_TEST_TRADES,
    depends_on_copied_opens,
    depends_on_passive_fills,
    depends_on_sizing,
)
from engine.schemas.diagnosis import Cause, TrainingScan
from engine.schemas.results import MIN_TEST_DAYS, DailyReturns, Evidence
from engine.text import format_count

# Thresholds of t-statistics. With a signal in the training bars, a weaker result is believed.
CLEAR_T_STATISTIC = 2.0
SUGGESTIVE_T_STATISTIC = 1.0
DRIFT_T_STATISTIC = 3.0
MIN_COST_SHARE = 0.5  # of the gain before costs


class Finding(NamedTuple):
    cause: Cause
    headline: str


def find_cause(
    evidence: Evidence, daily_returns: DailyReturns | None, scan: TrainingScan | None
) -> Finding:
    if daily_returns is None:
        return Finding("not_tested", "Nothing was tested, so there is no finding either way.")
    return (
        _find_short_test(evidence)
        or _find_artifact(evidence, daily_returns)
        or _find_market_beta(evidence, daily_returns)
        or _find_costs(evidence, daily_returns, scan)
        or _find_positive_alpha(evidence, scan)
        or _explain_missing_signal(evidence, scan)
    )


def _compute_t_statistic(returns: list[float]) -> float:
    deviation = np.std(returns)
    return float(np.mean(returns) / deviation * math.sqrt(len(returns))) if deviation else 0.0


def _compute_alpha_t_statistic(evidence: Evidence) -> float:
    margin = evidence.alpha - (evidence.uncorrected_alpha_bound or 0.0)
    return (
        STANDARD_NORMAL.inv_cdf(ALPHA_CONFIDENCE_LEVEL) * evidence.alpha / margin if margin else 0.0
    )


def _has_signal(scan: TrainingScan | None) -> bool:
    return scan is not None and scan.intervals[0].break_even_cost_bps is not None


def _find_short_test(evidence: Evidence) -> Finding | None:
    if evidence.days < MIN_TEST_DAYS:
        sample = format_count(evidence.days, "day")
        return Finding("too_short", f"Too short to say: the test has {sample}.")
    is_passive = evidence.only_holds or evidence.only_earns_carry
    if evidence.trades < MIN_TEST_TRADES and evidence.alpha_bound > 0 and not is_passive:
        sample = format_count(evidence.trades, "trade")
        return Finding("too_short", f"Too short to say: the test has {sample}.")
    return None


def _find_artifact(evidence: Evidence, daily_returns: DailyReturns) -> Finding | None:
    returns = np.array(daily_returns.returns["test"])
    is_jump_day = np.isin(daily_returns.days, daily_returns.jump_days)
    ordinary_returns = returns[~is_jump_day]
    ordinary_noise = math.sqrt(np.square(ordinary_returns).sum())
    is_mostly_jumps = abs(returns[is_jump_day].sum()) > max(
        abs(ordinary_returns.sum()), CLEAR_T_STATISTIC * ordinary_noise
    )
    bound = evidence.alpha_bound_without_jumps
    if is_mostly_jumps or (bound is not None and bound <= 0 < evidence.alpha_bound):
        days = format_count(int(is_jump_day.sum()), "day")
        return Finding("data_artifact", f"The result rests on {days} with a price jump.")
    if depends_on_copied_opens(evidence):
        return Finding("data_artifact", "The gain rests on opens that repeat earlier prices.")
    is_clear_gain = _compute_alpha_t_statistic(evidence) > CLEAR_T_STATISTIC
    if is_clear_gain and depends_on_passive_fills(evidence):
        return Finding("data_artifact", "The gain rests on passive fills that bars cannot confirm.")
    return None


def _find_market_beta(evidence: Evidence, daily_returns: DailyReturns) -> Finding | None:
    if not evidence.trades:
        return None
    returns = daily_returns.get_series("test_without_jumps")
    yearly_return = float(np.mean(returns)) * daily_returns.days_a_year
    is_mostly_beta = (
        _compute_t_statistic(returns) > SUGGESTIVE_T_STATISTIC
        and evidence.alpha < yearly_return / 2
        and _compute_alpha_t_statistic(evidence) < SUGGESTIVE_T_STATISTIC
    )
    is_passive = evidence.only_holds or evidence.only_earns_carry or depends_on_sizing(evidence)
    if is_passive or is_mostly_beta:
        headline = f"The result is only the market's move, at a beta of {evidence.beta:z.2f}."
        return Finding("market_beta", headline)
    return None


def _find_costs(
    evidence: Evidence, daily_returns: DailyReturns, scan: TrainingScan | None
) -> Finding | None:
    if evidence.trades < MIN_TEST_TRADES:
        if scan is None or not _has_signal(scan):
            return None
        interval = scan.intervals[0]
        return Finding(
            "costs",
            f"There is a signal, but costs of {interval.cost_bps:.3g} bp a side keep the agent "
            f"from trading it at {interval.duration} decisions.",
        )
    gross_returns = daily_returns.returns["costs_0x"]
    min_t_statistic = SUGGESTIVE_T_STATISTIC if _has_signal(scan) else CLEAR_T_STATISTIC
    has_gross_gain = _compute_t_statistic(gross_returns) > min_t_statistic
    net_gain = sum(daily_returns.returns["test"])
    if has_gross_gain and net_gain <= (1 - MIN_COST_SHARE) * sum(gross_returns):
        return Finding(
            "costs",
            f"Costs eat the signal: a Sharpe of {evidence.at_costs['0x'].sharpe:z.1f} before them, "
            f"and {evidence.sharpe:z.1f} after.",
        )
    is_contradicted = _compute_t_statistic(gross_returns) < -SUGGESTIVE_T_STATISTIC / 2
    if scan is not None and _has_signal(scan) and evidence.alpha <= 0 and not is_contradicted:
        interval = scan.intervals[0]
        if (interval.net_gain or 0) <= 0:
            return Finding(
                "costs",
                f"Costs eat the signal: in training it earned {interval.break_even_cost_bps:.2g} "
                f"bp a side, and trading costs {interval.cost_bps:.3g}.",
            )
    return None


def _find_positive_alpha(evidence: Evidence, scan: TrainingScan | None) -> Finding | None:
    min_t_statistic = 0.0 if _has_signal(scan) else SUGGESTIVE_T_STATISTIC
    if evidence.trades < MIN_TEST_TRADES or _compute_alpha_t_statistic(evidence) <= min_t_statistic:
        return None
    return Finding(
        "not_significant",
        f"Positive, but not yet significant: a yearly alpha of {evidence.alpha:z.1%} may be luck.",
    )


def _explain_missing_signal(evidence: Evidence, scan: TrainingScan | None) -> Finding:
    if scan is None:
        return Finding("no_signal", "No signal: the agent earned nothing on these bars.")
    if scan.signal_end:
        return Finding(
            "no_signal",
            f"No signal any more: {scan.signal} predicted until {scan.signal_end:%Y-%m}.",
        )
    if _has_signal(scan):
        return Finding("no_signal", f"No lasting signal: {scan.signal} predicted only in training.")
    if abs(scan.market_t_statistic) > DRIFT_T_STATISTIC:
        return Finding(
            "market_beta",
            f"Only the market's own move of {scan.market_return:+.0%} a year stands out, and "
            "holding it is no edge.",
        )
    outcome = "so the agent stayed flat" if not evidence.trades else "and the agent found nothing"
    return Finding("no_signal", f"No signal: no feature predicts these returns, {outcome}.")
