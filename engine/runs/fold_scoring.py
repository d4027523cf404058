"""Score a saved model on its validation and test windows, or on new bars."""

from dataclasses import replace

import numpy as np

from engine.data.outliers import find_jump_days
from engine.errors import InputError
from engine.evaluation.agent_setup import create_policy
from engine.evaluation.backtest import Backtest, run_policy
from engine.evaluation.baselines import run_baselines, run_with_market_orders, run_with_scaled_costs
from engine.evaluation.copied_opens import compute_returns_without_corrections
from engine.evaluation.curves import build_equity_curve, build_exposure_curve, build_trade_log
from engine.evaluation.day_counts import compute_trading_days_per_year
from engine.evaluation.fills import build_fill_arrays, convert_arrays_to_fills
from engine.evaluation.market_returns import compute_market_prices, compute_market_returns
from engine.evaluation.metrics import (
    compute_daily_returns,
    compute_metrics,
    compute_symbol_metrics,
    find_daily_steps,
)
from engine.features.panel import Panel
from engine.features.panel_builder import neutralise_large_jumps
from engine.market.environment import TradingEnvironment
from engine.runs.fold_model import FoldModel
from engine.runs.parity import (
    build_parity_report,
    collect_backtest_inputs,
    find_first_mismatch_time,
)
from engine.runs.saved_run import SavedRun
from engine.schemas.manifest import FoldPlan
from engine.schemas.results import DailyReturns, FoldResult, SeedResult

TRIAL_EPSILON = 0.02  # the random-action probability in a trial's `backtest_with_epsilon`
COST_MULTIPLIERS = (0, 2)


def score_fold(run: SavedRun, plan: FoldPlan, panel: Panel) -> FoldResult:
    """Repeat the validation backtest from the saved files only, then score `plan.test` if set."""
    model = run.load_fold_model(plan)
    metadata = model.checkpoint.metadata
    environment = model.create_environment(panel, panel.find_window(plan.validation))
    eval_backtest = run_policy(environment, model.policy)
    eval_metrics = compute_metrics(eval_backtest)
    saved_fills = convert_arrays_to_fills(model.checkpoint.fills, run.settings.timezone)
    eval_fills = convert_arrays_to_fills(build_fill_arrays(eval_backtest), run.settings.timezone)
    parity = build_parity_report(
        metadata,
        eval_metrics.sharpe,
        collect_backtest_inputs(run.settings, plan, model.norm_stats),
        find_first_mismatch_time(saved_fills, eval_fills),
    )

    if plan.test:
        test_environment = model.create_environment(panel, panel.find_window(plan.test))
        fold_result = score_test_window(run, model, test_environment)
    else:
        fold_result = FoldResult(fold=plan.fold, best_epoch=metadata.epoch)

    validation_fields = {
        "priors": metadata.priors,
        "backtest": metadata.backtest,
        "eval": eval_metrics,
        "parity": parity,
        "curves": {
            "backtest": metadata.curve,
            "eval": build_equity_curve(eval_backtest),
            **fold_result.curves,
        },
        "validation_returns": compute_daily_returns(eval_backtest).tolist(),
    }
    if run.manifest.trial is not None:
        epsilon_backtest = run_policy(environment, model.policy, TRIAL_EPSILON)
        validation_fields["backtest_with_epsilon"] = compute_metrics(epsilon_backtest)
    return fold_result.model_copy(update=validation_fields)


def check_test_window(environment: TradingEnvironment) -> None:
    steps = environment.step_range
    if steps.stop - steps.start < 2:
        raise InputError(
            "There are no bars left to test on: the first decision is at the last bar "
            f"({environment.panel.timeline.get_timestamp(-1):%Y-%m-%d %H:%M}), expected at least "
            "one bar after it."
        )


def score_test_window(
    run: SavedRun, model: FoldModel, environment: TradingEnvironment
) -> FoldResult:
    check_test_window(environment)
    test_backtest = model.start_test(environment).finish()
    if test_backtest.limited_count:
        run.warn(
            f"Fold {model.plan.fold} nearly reached trade_limit={model.settings.trade_limit} in "
            f"its test, so it was kept flat at {test_backtest.limited_count:,} of "
            f"{len(test_backtest.actions):,} decisions."
        )
    baselines = run_baselines(test_backtest)
    backtests = {"test": test_backtest, **baselines}
    for multiplier in COST_MULTIPLIERS:
        backtests[f"costs_{multiplier}x"] = run_with_scaled_costs(test_backtest, multiplier)
    backtests["market_orders"] = run_with_market_orders(test_backtest)
    is_portfolio = environment.panel.is_portfolio
    return FoldResult(
        fold=model.plan.fold,
        best_epoch=model.checkpoint.metadata.epoch,
        test=compute_metrics(test_backtest),
        baselines={name: compute_metrics(baseline) for name, baseline in baselines.items()},
        seeds=_score_seeds(model, environment),
        curves={name: build_equity_curve(backtests[name]) for name in ("test", "buy_and_hold")},
        daily=_build_daily_returns(model, backtests),
        sheet=build_trade_log(test_backtest),
        symbols=compute_symbol_metrics(test_backtest) if is_portfolio else None,
        exposure=build_exposure_curve(test_backtest) if is_portfolio else None,
    )


def _build_daily_returns(model: FoldModel, backtests: dict[str, Backtest]) -> DailyReturns:
    """Return the daily returns of the market and of `backtests`, which share one window."""
    environment = backtests["test"].environment
    panel = environment.panel
    segments = environment.segments
    daily_steps = find_daily_steps(environment)
    returns = {name: compute_daily_returns(backtest) for name, backtest in backtests.items()}
    returns["market"] = compute_market_returns(environment, daily_steps)

    regression_environment = environment
    if neutralised_panel := neutralise_large_jumps(panel, environment.window):
        regression_environment = model.create_environment(neutralised_panel, environment.window)
        backtest = model.start_test(regression_environment).finish()
        returns |= {
            "test_without_jumps": compute_daily_returns(backtest),
            "market_without_jumps": compute_market_returns(regression_environment, daily_steps),
            "market_orders": compute_daily_returns(run_with_market_orders(backtest)),
        }
    corrected_returns = compute_returns_without_corrections(backtests["costs_0x"])
    if corrected_returns is not None:
        returns["without_stale_prices"] = corrected_returns
    if panel.is_portfolio:
        returns["equal_risk_market"] = compute_market_returns(
            regression_environment, daily_steps, has_equal_risk=True
        )

    days = panel.timeline.trading_days[environment.step_range][daily_steps[1:]]
    jump_days = np.concatenate([find_jump_days(segment.dataset.bars) for segment in segments])
    return DailyReturns(
        days=days.tolist(),
        jump_days=np.intersect1d(days, jump_days).tolist(),
        closes=compute_market_prices(environment, daily_steps)[1:].tolist(),
        days_a_year=compute_trading_days_per_year(panel.timeline, environment.step_range),
        returns={name: values.tolist() for name, values in returns.items()},
    )


def _score_seeds(model: FoldModel, environment: TradingEnvironment) -> list[SeedResult]:
    """Score each network of an ensemble separately. A single network has no per-seed results."""
    if len(model.checkpoint.weights) == 1:
        return []
    seed_results = []
    all_weights = model.checkpoint.weights
    agent_indices = model.checkpoint.metadata.agent_indices or range(len(all_weights))
    for index, weights in zip(agent_indices, all_weights, strict=True):
        settings = model.settings.with_agent_seed(index)
        member = replace(model, policy=create_policy([weights], settings))
        metrics = compute_metrics(member.start_test(environment).finish())
        seed_results.append(SeedResult(seed=settings.seed, test=metrics))
    return seed_results
