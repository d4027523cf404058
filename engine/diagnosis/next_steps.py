"""The steps that fit each cause. Those here gather more evidence, and tune nothing on a test."""

import math

from engine.data.bars import DAY_NS, to_unix_nanoseconds
from engine.diagnosis.commands import CommandBuilder
from engine.diagnosis.training_advice import list_cost_steps, list_signal_steps
from engine.evaluation.baselines import COST_FIELDS
from engine.evaluation.verdict_reasons import MIN_TEST_TRADES, depends_on_copied_opens
from engine.features.fold_schedule import BASE_TRAIN_MONTHS
from engine.schemas.diagnosis import Cause, NextStep
from engine.schemas.manifest import Manifest
from engine.schemas.results import MIN_TEST_DAYS, Evidence, Result
from engine.text import format_count

TARGET_TEST_DAYS = 1.15 * MIN_TEST_DAYS
MAX_TEST_FRACTION = 0.5  # of the history
CERTAIN_FILL_URGENCY = 0.9


def list_next_steps(
    cause: Cause, result: Result, manifest: Manifest, commands: CommandBuilder
) -> list[NextStep]:
    evidence = result.evidence
    scans = evidence.training_scans
    cost_steps = list_cost_steps(scans, manifest, commands) if scans else []
    signal_steps = list_signal_steps(scans[-1], manifest, commands) if scans else []
    match cause:
        case "not_tested":
            steps = [*_list_untested_steps(result, manifest, commands), *cost_steps]
        case "too_short":
            steps = [*_list_longer_test_steps(evidence, manifest, commands), *cost_steps]
        case "data_artifact":
            steps = _list_artifact_steps(evidence, manifest, commands)
        case "not_significant":
            steps = [_build_more_bars_step(evidence, commands), *cost_steps]
        case "costs":
            steps = [*cost_steps, *_list_retraining_steps(evidence, commands), *signal_steps]
        case "market_beta":
            steps = [*cost_steps, *_list_neutral_steps(evidence, manifest, commands), *signal_steps]
        case "no_signal":
            steps = [*cost_steps, *signal_steps]
    if steps:
        return steps
    reason = f"See where the agent's {format_count(evidence.trades, 'trade')} gained and lost."
    return [NextStep(reason=reason, command=commands.format_run_command("explain"))]


def _list_untested_steps(
    result: Result, manifest: Manifest, commands: CommandBuilder
) -> list[NextStep]:
    settings = manifest.settings
    trials = result.trials or []
    scores = [trial.score for trial in trials if trial.score]
    steps = []
    if scores and all("trades" in score.broken for score in scores):
        trade_count = min(score.trades_per_quarter for score in scores)
        factor = 2 * math.ceil(trade_count / settings.trade_limit)
        reason = (
            f"Decide less often: every trial made at least {trade_count:,.0f} trades in 3 months "
            f"of validation, and trade_limit is {settings.trade_limit:,}."
        )
        interval = factor * (settings.decision_interval or 1)
        command = commands.format_training_command("hyperopt", decision_interval=interval)
        steps.append(NextStep(reason=reason, command=command))
    elif scores and all("drawdown" in score.broken for score in scores):
        drawdown = min(score.max_drawdown for score in scores)
        reason = (
            f"Take less risk: every trial fell at least {drawdown:.1%} in validation, and "
            f"drawdown_limit is {settings.drawdown_limit:.1%}."
        )
        command = commands.format_training_command("hyperopt", leverage=settings.leverage / 4)
        steps.append(NextStep(reason=reason, command=command))
    reason = (
        f"Test one agent, without a study: none of {format_count(len(trials), 'trial')} qualified."
        if result.trials is not None
        else f"A study tests only its best trial, not trial {manifest.trial}. Test one agent."
    )
    return [*steps, NextStep(reason=reason, command=commands.format_training_command())]


def _list_longer_test_steps(
    evidence: Evidence, manifest: Manifest, commands: CommandBuilder
) -> list[NextStep]:
    more_bars_step = _build_more_bars_step(evidence, commands)
    test_ranges = {plan.test for plan in manifest.folds if plan.test}
    if evidence.days >= MIN_TEST_DAYS or not test_ranges or commands.eval_arguments.has_new_bars:
        return [more_bars_step]
    span = manifest.data.span
    history_ns = to_unix_nanoseconds(span.end) - to_unix_nanoseconds(span.start)
    test_days = sum((each.end - each.start).total_seconds() * 1e9 / DAY_NS for each in test_ranges)
    fraction = test_days * TARGET_TEST_DAYS / evidence.days / (history_ns / DAY_NS)
    if fraction > MAX_TEST_FRACTION or manifest.settings.tuned_until:
        return [more_bars_step]
    reason = (
        f"Test on more of the file: {fraction:.0%} of it holds the {MIN_TEST_DAYS} days that a "
        f"verdict needs, and this test has {evidence.days}."
    )
    # A short file shrinks all windows by one factor, so their ratio is what counts.
    other_months = BASE_TRAIN_MONTHS + manifest.settings.validation_months
    history_months = history_ns / DAY_NS / 30.4
    test_months = fraction * max(other_months / (1 - fraction), history_months)
    command = commands.format_training_command(
        folds=1, train_months=None, test_months=math.ceil(10 * test_months) / 10
    )
    return [NextStep(reason=reason, command=command), more_bars_step]


def _build_more_bars_step(evidence: Evidence, commands: CommandBuilder) -> NextStep:
    if evidence.days < MIN_TEST_DAYS:
        shortfall = f"The test is {format_count(MIN_TEST_DAYS - evidence.days, 'day')} short"
    elif evidence.trades < MIN_TEST_TRADES:
        shortfall = f"The test is {format_count(MIN_TEST_TRADES - evidence.trades, 'trade')} short"
    else:
        shortfall = (
            f"{evidence.days:,} test days confirm only a Sharpe of {evidence.detectable_sharpe:.1f}"
        )
    advice = "Append new bars to the data as they come, and change no setting."
    return NextStep(reason=f"{shortfall}. {advice}", command=commands.format_later_test_command())


def _list_artifact_steps(
    evidence: Evidence, manifest: Manifest, commands: CommandBuilder
) -> list[NextStep]:
    if depends_on_copied_opens(evidence):
        reason = (
            "Replace the data by bars with real opens, or by finer bars, and train again. Stale "
            f"prices would explain {evidence.stale_price_share:.0%} of this alpha."
        )
        return [NextStep(reason=reason, command=commands.format_training_command())]
    if not evidence.jump_days:
        reason = (
            "Train an agent that prefers market orders. With those, this one's yearly alpha of "
            f"{evidence.alpha:z.1%} is {evidence.market_order_alpha:z.1%}."
        )
        command = commands.format_training_command(log_urgency=CERTAIN_FILL_URGENCY)
        return [NextStep(reason=reason, command=command)]
    days = format_count(evidence.jump_days, "jump day")
    reason = f"List the jumps, and check the prices of the test's {days} against another source."
    steps = [NextStep(reason=reason, command=commands.format_data_command())]
    disabled_names = [
        name
        for name in ("adjust_prices", "repair_bad_prints")
        if not getattr(manifest.settings, name)
    ]
    if disabled_names:
        reason = f"Turn on {' and '.join(disabled_names)}, which may explain the {days}."
        command = commands.format_training_command("train", **dict.fromkeys(disabled_names))
        steps.insert(0, NextStep(reason=reason, command=command))
    return steps


def _list_retraining_steps(evidence: Evidence, commands: CommandBuilder) -> list[NextStep]:
    if evidence.cost_bps is None or not commands.eval_arguments.overrides.keys() & COST_FIELDS:
        return []
    reason = f"Train at these costs of {evidence.cost_bps:.3g} bp a side, so that it trades less."
    return [NextStep(reason=reason, command=commands.format_training_command())]


def _list_neutral_steps(
    evidence: Evidence, manifest: Manifest, commands: CommandBuilder
) -> list[NextStep]:
    settings = manifest.settings
    if not evidence.training_scans or not settings.is_portfolio or settings.market_neutral:
        return []
    reason = (
        "Trade the symbols against each other, which cancels the market's "
        f"{evidence.training_scans[-1].market_return:+.0%} a year in training and validation."
    )
    command = commands.format_training_command(market_neutral=True, long_only=None)
    return [NextStep(reason=reason, command=command)]
