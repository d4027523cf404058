"""Format the verdict title and the explanatory notes of a Result."""

from statistics import median

from engine.schemas.diagnosis import INCONCLUSIVE_CAUSES
from engine.schemas.results import (
    MIN_TEST_DAYS,
    Evidence,
    FoldResult,
    Parity,
    Result,
    Selection,
)
from engine.schemas.trial_selection import explain_best_trial, select_best_trial
from engine.text import format_count
from foxhunt_tui.formatting.value_text import EQUAL_WEIGHT_LABEL, format_data_label

VERDICT_TITLES = {
    "edge": "Edge",
    "no_evidence": "No evidence of an edge",
    "inconclusive": "Inconclusive",
}


def format_result_data(result: Result) -> str:
    """Return the data's label, with the size of a portfolio and whether it is market neutral."""
    label = format_data_label(result.data, len(result.symbols))
    if result.market_neutral:
        label += ", market neutral"
    return label


def get_verdict_kind(result: Result) -> str:
    """Return the verdict, or "inconclusive" if its cause says nothing about the market."""
    if result.evidence.cause in INCONCLUSIVE_CAUSES:
        return "inconclusive"
    return result.verdict


def format_verdict_title(result: Result) -> str:
    title = VERDICT_TITLES[get_verdict_kind(result)]
    if result.simulated:
        title += ", on simulated data"
    return title


def format_detectable_sharpe(detectable_sharpe: float | None) -> str:
    if detectable_sharpe is None:
        return "These test windows are too short to confirm any Sharpe."
    return (
        f"These test windows can reliably confirm only a Sharpe of {detectable_sharpe:.1f} or "
        "more (four times in five)."
    )


def format_verdict_explanation(evidence: Evidence, brief: bool = False) -> str:
    """Return the text after the verdict's title.

    `brief` omits the advice, and keeps one reason unless a headline takes its place.
    """
    sentences = list(evidence.reasons)
    if brief:
        sentences = [] if evidence.headline else sentences[:1]
    # A result of format 1 has no detectable_sharpe, however many days it has.
    if evidence.detectable_sharpe is not None or 0 < evidence.days < MIN_TEST_DAYS:
        sentences.append(format_detectable_sharpe(evidence.detectable_sharpe))
    if evidence.would_settle and not brief:
        sentences.append(evidence.would_settle)
    return " ".join(sentences)


def format_evidence_notes(result: Result) -> list[str]:
    """Return the statistics and caveats that are displayed with the verdict."""
    evidence = result.evidence
    notes = []
    if evidence.sharpe_interval and evidence.trades:
        low, high = evidence.sharpe_interval
        market_label = f"the {EQUAL_WEIGHT_LABEL}" if result.symbols else "buy and hold"
        notes.append(
            f"Test Sharpe {evidence.sharpe:z.2f} (95% interval {low:z.1f} to {high:z.1f}), from "
            f"{format_count(evidence.trades, 'trade')}; "
            f"beta to {market_label} {evidence.beta:z.2f}."
        )
    for fold in result.get_tested_folds():
        if fold.seeds:
            notes.append(_format_ensemble_note(fold))
    if evidence.selection:
        notes.extend(_format_selection_notes(evidence.selection))
    if evidence.days:
        notes.append(_format_earlier_looks_note(evidence))
    notes.extend(_format_own_column_notes(evidence))
    return notes


def _format_earlier_looks_note(evidence: Evidence) -> str:
    if not evidence.earlier_looks:
        return "No other run of yours has looked at these test bars."
    subject = "runs have" if evidence.earlier_looks > 1 else "run has"
    note = f"{evidence.earlier_looks:,} other {subject} looked at these test bars."
    if evidence.uncorrected_alpha_bound is None:  # a result of format 1
        return f"{note} The more you try, the likelier one passes by luck."
    if not evidence.earlier_tries:
        return f"{note} Identical reruns and runs that never traded do not lower the bound."
    return (
        f"{note} The bound is corrected for {evidence.earlier_tries:,} of them; uncorrected, it "
        f"is {evidence.uncorrected_alpha_bound:z.1%}."
    )


def _format_own_column_notes(evidence: Evidence) -> list[str]:
    unchecked_columns = evidence.unchecked_columns
    checked_columns = [name for name in evidence.trusted_columns if name not in unchecked_columns]
    notes = []
    if checked_columns:
        notes.append(
            "Passed the look-ahead check, which cannot find every leak: "
            f"{', '.join(checked_columns)}."
        )
    if unchecked_columns:
        notes.append(
            "Taken on trust to hold no later prices, since trusted_features skips the look-ahead "
            f"check: {', '.join(unchecked_columns)}."
        )
    return notes


def _format_ensemble_note(fold: FoldResult) -> str:
    assert fold.test
    sharpes = [seed.test.sharpe for seed in fold.seeds]
    return (
        f"Fold {fold.fold}: alone, the {len(sharpes)} seeds test at a Sharpe of "
        f"{min(sharpes):z.2f} to {max(sharpes):z.2f} (median {median(sharpes):z.2f}); "
        f"their vote at {fold.test.sharpe:z.2f}."
    )


def _format_selection_notes(selection: Selection) -> list[str]:
    notes = []
    if selection.deflated_sharpe is not None:
        notes.append(
            f"Deflated Sharpe ratio {selection.deflated_sharpe:.2f}: the chance that the winner's "
            f"backtest beats the best of {selection.backtests:,} without skill. Look for 0.95."
        )
    if selection.overfitting_probability is not None:
        notes.append(
            f"Probability of backtest overfitting {selection.overfitting_probability:.0%}: how "
            "often the best trial on half of the days is below the median on the rest. Near 50%, "
            "the choice among trials is luck."
        )
    return notes


def format_result_notes(result: Result) -> list[str]:
    """Return the notes that follow the criteria: the best trial, parity and per-fold warnings."""
    notes = _format_study_notes(result)
    parities = [fold.parity for fold in result.folds if fold.parity]
    if parities and all(parity.identical for parity in parities):
        notes.append("Eval repeats the backtest fill for fill.")
    for fold in result.folds:
        for warning in _format_fold_warnings(fold, result.trade_limit):
            notes.append(f"Fold {fold.fold}: {warning}")
    return notes


def _format_study_notes(result: Result) -> list[str]:
    trials = result.trials or []
    best_trial = select_best_trial(trials)
    if not best_trial:
        return []
    notes = [explain_best_trial(trials, best_trial)]
    if (best_trial.objective or 0) <= 0:
        notes.append("The winner earned nothing in validation.")
    return notes


def _format_fold_warnings(fold: FoldResult, trade_limit: int) -> list[str]:
    warnings = []
    if fold.parity and not fold.parity.identical:
        warnings.append(_format_parity_mismatch(fold.parity))
    for window_name, metrics in (("backtest", fold.backtest), ("test", fold.test)):
        if metrics is None:
            continue
        if metrics.halted:
            warnings.append(f"the drawdown stop halted the {window_name}.")
        if metrics.trades_per_quarter >= trade_limit:
            warnings.append(
                f"the {window_name} makes {metrics.trades_per_quarter:,.0f} trades per 3 months, "
                f"past the limit of {trade_limit:,}."
            )
    return warnings


def _format_parity_mismatch(parity: Parity) -> str:
    differences = []
    for name, (backtest_value, eval_value) in parity.differences.items():
        differences.append(f"{name} ({backtest_value} → {eval_value})")
    cause = f"They differ in {', '.join(differences)}." if differences else "No setting differs."
    return f"eval and backtest part at the bar of {parity.first_difference:%Y-%m-%d %H:%M}. {cause}"
