"""Decide from the concatenated test windows whether the agent's alpha is significant."""

import math

import numpy as np

from engine.array_types import FloatArray
from engine.evaluation.detectable_sharpe import compute_detectable_sharpe
from engine.evaluation.metrics import compute_drawdowns, compute_sharpe_ratio
from engine.evaluation.multiple_testing import PriorEvaluations, estimate_effective_try_count
from engine.evaluation.statistics import (
    estimate_alpha_bound,
    estimate_sharpe_interval,
    fit_alpha_and_beta,
)
from engine.evaluation.verdict_reasons import (
    ALPHA_CONFIDENCE_LEVEL,
    describe_alpha_bound,
    describe_required_data,
    list_failed_conditions,
)
from engine.schemas.results import (
    DailyReturns,
    Evidence,
    FoldResult,
    Metrics,
    PerformanceSummary,
    Selection,
    Verdict,
    join_daily_returns,
)
from engine.settings import Settings

SHARPE_CONFIDENCE_LEVEL = 0.95
CONSTANT_EXPOSURE_DIVERSITY = 0.1  # below this diversity, a policy has in effect one exposure
MIN_REGRESSION_DAYS = 3
MAX_RISKLESS_VOLATILITY = 0.02  # annualised
CARRY_MARGIN = 2  # lot rounding and price drift can take a held exposure above its target


def compute_verdict(
    tested_folds: list[FoldResult],
    selection: Selection | None,
    prior_evaluations: PriorEvaluations,
    settings: Settings,
) -> tuple[Verdict, Evidence]:
    """Return the verdict on `tested_folds` and its evidence.

    `selection` is copied into the evidence and does not affect the verdict.
    """
    own_columns = list(settings.own_columns)
    context_fields = {
        "selection": selection,
        "earlier_looks": prior_evaluations.count,
        "trusted_columns": own_columns,
        "unchecked_columns": [name for name in own_columns if name in settings.trusted_features],
    }
    daily_returns = join_daily_returns(tested_folds)
    if daily_returns is None:
        reason = "Nothing was tested: only a trial that wins its study is."
        return "no_evidence", Evidence.model_validate({"reasons": [reason]} | context_fields)

    statistic_fields = _compute_test_statistics(tested_folds, daily_returns)
    statistic_fields |= _compute_alpha_statistics(daily_returns, prior_evaluations)
    statistic_fields["only_earns_carry"] = _only_earns_carry(daily_returns, settings.leverage)
    evidence = Evidence.model_validate(statistic_fields | context_fields)
    failed_conditions = list_failed_conditions(evidence)
    if failed_conditions:
        required_data = describe_required_data(
            evidence, daily_returns.days_a_year, len(tested_folds)
        )
        explanation = {"reasons": failed_conditions, "would_settle": required_data}
        return "no_evidence", evidence.model_copy(update=explanation)
    reasons = [describe_alpha_bound(evidence)]
    return "edge", evidence.model_copy(update={"reasons": reasons, "would_settle": None})


def _compute_test_statistics(
    tested_folds: list[FoldResult], daily_returns: DailyReturns
) -> dict[str, object]:
    """Return the performance fields of Evidence, with ratios annualised."""
    test_metrics = [fold.test for fold in tested_folds if fold.test]
    trade_count = sum(metrics.trades for metrics in test_metrics)
    agent_returns = np.array(daily_returns.returns["test"])
    days_per_year = daily_returns.days_a_year
    equity = np.array(daily_returns.compute_equity_curve("test"))

    sharpe_lower, sharpe_upper = estimate_sharpe_interval(agent_returns, SHARPE_CONFIDENCE_LEVEL)
    annualisation_factor = math.sqrt(days_per_year)
    agent_summary = _summarise_performance(daily_returns, "test")
    baseline_summaries = {
        name: _summarise_performance(daily_returns, name) for name in tested_folds[0].baselines
    }
    return {
        "days": len(agent_returns),
        "trades": trade_count,
        **agent_summary.model_dump(),
        "sharpe_interval": (
            annualisation_factor * sharpe_lower,
            annualisation_factor * sharpe_upper,
        ),
        "max_drawdown": compute_drawdowns(equity).max(),
        "only_holds": trade_count > 0 and _has_constant_exposure(test_metrics),
        "baselines": baseline_summaries,
        "at_costs": {
            "0x": _summarise_performance(daily_returns, "costs_0x"),
            "1x": agent_summary,
            "2x": _summarise_performance(daily_returns, "costs_2x"),
        },
    }


def _get_regression_returns(daily_returns: DailyReturns) -> tuple[FloatArray, FloatArray]:
    """Return the agent's and the market's returns, in which unexplained jumps earn nothing."""
    agent_returns = np.array(daily_returns.get_series("test_without_jumps"))
    market_returns = np.array(daily_returns.get_series("market_without_jumps"))
    return agent_returns, market_returns


def _compute_alpha_statistics(
    daily_returns: DailyReturns, prior_evaluations: PriorEvaluations
) -> dict[str, object]:
    """Return the fields of Evidence that come from a regression on the market, annualised."""
    agent_returns, market_returns = _get_regression_returns(daily_returns)
    days_per_year = daily_returns.days_a_year
    try_count = estimate_effective_try_count(
        agent_returns, market_returns, prior_evaluations, ALPHA_CONFIDENCE_LEVEL
    )
    alpha, beta, uncorrected_bound = estimate_alpha_bound(
        agent_returns, market_returns, ALPHA_CONFIDENCE_LEVEL
    )
    alpha_bound = uncorrected_bound
    if try_count > 1:
        _, _, alpha_bound = estimate_alpha_bound(
            agent_returns, market_returns, ALPHA_CONFIDENCE_LEVEL, try_count
        )
    market_order_returns = np.array(daily_returns.get_series("market_orders"))
    market_order_alphas, _, _ = fit_alpha_and_beta(market_order_returns[None], market_returns[None])
    equal_risk_bound = None
    if "equal_risk_market" in daily_returns.returns:
        equal_risk_returns = np.array(daily_returns.returns["equal_risk_market"])
        _, _, daily_bound = estimate_alpha_bound(
            agent_returns, equal_risk_returns, ALPHA_CONFIDENCE_LEVEL, try_count
        )
        equal_risk_bound = daily_bound * days_per_year
    return {
        "stale_price_share": _compute_stale_price_share(daily_returns),
        "equal_risk_alpha_bound": equal_risk_bound,
        "alpha": alpha * days_per_year,
        "alpha_bound": alpha_bound * days_per_year,
        "uncorrected_alpha_bound": uncorrected_bound * days_per_year,
        "beta": beta,
        "earlier_tries": prior_evaluations.try_count,
        "effective_tries": try_count,
        "detectable_sharpe": compute_detectable_sharpe(
            len(agent_returns), days_per_year, try_count
        ),
        "market_order_alpha": market_order_alphas[0] * days_per_year,
        "excludes_unexplained_jumps": "test_without_jumps" in daily_returns.returns,
        **_compute_jump_day_statistics(daily_returns, try_count),
    }


def _compute_stale_price_share(daily_returns: DailyReturns) -> float | None:
    if "without_stale_prices" not in daily_returns.returns:
        return None
    returns = np.array(
        [daily_returns.returns[name] for name in ("costs_0x", "without_stale_prices")]
    )
    market_returns = np.array([daily_returns.returns["market"]] * 2)
    (alpha, remaining_alpha), _, _ = fit_alpha_and_beta(returns, market_returns)
    return float(1 - remaining_alpha / alpha) if alpha > 0 else None


def _compute_jump_day_statistics(
    daily_returns: DailyReturns, try_count: float
) -> dict[str, object]:
    """Return the number of jump days, and the annualised alpha and bound of the other days."""
    is_ordinary_day = ~np.isin(daily_returns.days, daily_returns.jump_days)
    if is_ordinary_day.all():
        return {}
    agent_returns, market_returns = _get_regression_returns(daily_returns)
    alpha = 0.0
    alpha_bound = 0.0
    if is_ordinary_day.sum() >= MIN_REGRESSION_DAYS:
        alpha, _, alpha_bound = estimate_alpha_bound(
            agent_returns[is_ordinary_day],
            market_returns[is_ordinary_day],
            ALPHA_CONFIDENCE_LEVEL,
            try_count,
        )
    return {
        "jump_days": int((~is_ordinary_day).sum()),
        "alpha_without_jumps": alpha * daily_returns.days_a_year,
        "alpha_bound_without_jumps": alpha_bound * daily_returns.days_a_year,
    }


def _only_earns_carry(daily_returns: DailyReturns, leverage: float) -> bool:
    """Return whether the market is near-riskless and holding it can explain the agent's gain.

    Such a market does not determine beta, so the regression can report its drift as alpha.
    """
    agent_returns, market_returns = _get_regression_returns(daily_returns)
    market_drift = abs(market_returns.mean())
    max_riskless_std = MAX_RISKLESS_VOLATILITY / math.sqrt(daily_returns.days_a_year)
    is_near_riskless = market_returns.std() < max(market_drift, max_riskless_std)
    max_carry = CARRY_MARGIN * max(leverage, 1) * market_drift
    return bool(is_near_riskless and agent_returns.mean() <= max_carry)


def _summarise_performance(daily_returns: DailyReturns, series_name: str) -> PerformanceSummary:
    returns = np.array(daily_returns.returns[series_name])
    return PerformanceSummary(
        sharpe=compute_sharpe_ratio(returns, daily_returns.days_a_year),
        total_return=daily_returns.compute_equity_curve(series_name)[-1] - 1,
    )


def _has_constant_exposure(test_metrics: list[Metrics]) -> bool:
    is_constant = all(metrics.diversity < CONSTANT_EXPOSURE_DIVERSITY for metrics in test_metrics)
    is_invested = any(metrics.time_in_market > 0.5 for metrics in test_metrics)
    return is_constant and is_invested
