"""Build a result's tables as plain strings, for the Rich renderer and the HTML template."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from engine.schemas.results import FoldResult, Metrics, Result, compute_sharpe_gap
from foxhunt_tui.formatting.fill_text import format_fill_rows, get_fill_headers
from foxhunt_tui.formatting.trial_text import (
    TRIAL_COLUMNS,
    format_trial_remarks,
    format_trial_state,
)
from foxhunt_tui.formatting.value_text import (
    MISSING_VALUE,
    format_currency,
    format_optional,
    format_series_label,
)

GAP_HEADER = "gap"


class TextTable(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


class CriterionRow(NamedTuple):
    symbol: str
    style: str  # both a Rich style and a CSS class of page.html
    name: str
    measurement: str


class MetricFormat(NamedTuple):
    label: str
    get_value: Callable[[Metrics], float | None]
    format_value: Callable[[float], str]


SHARPE_FORMAT = MetricFormat("Sharpe", lambda metrics: metrics.sharpe, "{:z.2f}".format)
METRIC_FORMATS = (
    SHARPE_FORMAT,
    MetricFormat("Sortino", lambda metrics: metrics.sortino, "{:z.2f}".format),
    MetricFormat("Return", lambda metrics: metrics.total_return, "{:z.1%}".format),
    MetricFormat("Max drawdown", lambda metrics: metrics.max_drawdown, "{:z.1%}".format),
    MetricFormat("Trades", lambda metrics: metrics.trades, "{:,}".format),
    MetricFormat("Win rate", lambda metrics: metrics.win_rate, "{:z.0%}".format),
    MetricFormat("Time in market", lambda metrics: metrics.time_in_market, "{:z.0%}".format),
    MetricFormat("Gross", lambda metrics: metrics.gross_pnl, format_currency),
    MetricFormat("Costs", lambda metrics: metrics.costs, format_currency),
    MetricFormat("Net", lambda metrics: metrics.net_pnl, format_currency),
)
METRIC_LABELS = [metric.label for metric in METRIC_FORMATS]
# These grow with a window's length, so they have a gap only between windows of similar length.
CUMULATIVE_METRIC_LABELS = ("Return", "Max drawdown", "Trades", "Gross", "Costs", "Net")
MAX_COMPARABLE_DURATION_RATIO = 1.5
# Criterion.met: (symbol, style)
CRITERION_MARKERS = {True: ("✔", "green"), False: ("✘", "red"), None: ("–", "dim")}


def format_fold_title(fold: FoldResult) -> str:
    return f"Fold {fold.fold}, epoch {fold.best_epoch}"


def format_flat_fold(fold: FoldResult) -> str:
    """Return one line in place of the table of a fold without trades, and otherwise ""."""
    windows = [metrics for metrics in (fold.backtest, fold.eval, fold.test) if metrics]
    if not windows or any(metrics.trades for metrics in windows):
        return ""
    window_name = "test" if fold.test else "validation"
    window = windows[-1]
    dates = f"{window.start:%Y-%m-%d} to {window.end:%Y-%m-%d}"
    line = f"Fold {fold.fold}: no trades · {window_name} {dates}"
    if market := fold.baselines.get("buy_and_hold"):
        line += f" · market {market.total_return:+z.1%}"
    return line


def build_fold_comparison_table(fold: FoldResult) -> TextTable:
    """Return one row per metric, with a column of gaps from the backtest after eval and test."""
    metrics_by_window = {
        "backtest": fold.backtest,
        "with ε": fold.backtest_with_epsilon,
        "eval": fold.eval,
        "test": fold.test,
        "buy_and_hold": fold.baselines.get("buy_and_hold"),
    }
    headers = [format_fold_title(fold)]
    columns = [METRIC_LABELS]
    for window_name, metrics in metrics_by_window.items():
        if metrics is None:
            continue
        headers.append(format_series_label(window_name, bool(fold.symbols)))
        columns.append(_format_metric_cells(metrics))
        if fold.backtest and window_name in ("eval", "test"):
            headers.append(GAP_HEADER)
            columns.append(
                [_format_gap(metric, metrics, fold.backtest) for metric in METRIC_FORMATS]
            )
    return TextTable(headers, list(zip(*columns, strict=True)))


def build_fold_window_table(fold: FoldResult) -> TextTable:
    """Return one row per window and baseline, and one column per metric."""
    rows = []
    for window_name, metrics in fold.get_metrics_by_window().items():
        label = format_series_label(window_name, bool(fold.symbols))
        rows.append([label, *_format_metric_cells(metrics)])
    return TextTable(["", *METRIC_LABELS], rows)


def build_baseline_table(result: Result) -> TextTable | None:
    """Compare the joined test windows at 1x, 0x and 2x costs with the baselines.

    Return None if the run has no test window.
    """
    evidence = result.evidence
    if not evidence.at_costs:
        return None
    summaries = {
        "agent": evidence.at_costs["1x"],
        "0x costs": evidence.at_costs["0x"],
        "2x costs": evidence.at_costs["2x"],
        **evidence.baselines,
    }
    sharpe_cells = [f"{summary.sharpe:z.2f}" for summary in summaries.values()]
    return_cells = [f"{summary.total_return:z.1%}" for summary in summaries.values()]
    labels = [format_series_label(name, bool(result.symbols)) for name in summaries]
    return TextTable(["", *labels], [["Sharpe", *sharpe_cells], ["Return", *return_cells]])


def build_criterion_rows(result: Result) -> list[CriterionRow]:
    rows = []
    for criterion in result.criteria:
        symbol, style = CRITERION_MARKERS[criterion.met]
        rows.append(CriterionRow(symbol, style, criterion.name, criterion.measured))
    return rows


def build_trial_table(result: Result) -> TextTable:
    """Return one row per trial. The table has no rows unless `result` is that of a study."""
    rows = []
    for trial in result.trials or []:
        cells = [column.format_cell(trial) for column in TRIAL_COLUMNS.values()]
        state_label = "★ best" if trial.number == result.best_trial else format_trial_state(trial)
        rows.append([*cells, state_label, format_trial_remarks(trial)])
    return TextTable([*TRIAL_COLUMNS, "State", ""], rows)


def build_fill_table(result: Result, max_row_count: int) -> TextTable:
    """Return one row for each of the first `max_row_count` fills of the test windows."""
    rows: list[tuple[str, ...]] = []
    for fold in result.get_tested_folds():
        if fold.sheet:
            fill_slice = slice(max_row_count - len(rows))
            rows.extend(format_fill_rows(fold.sheet, result.timezone, result.symbols, fill_slice))
    return TextTable(get_fill_headers(result.symbols), rows)


def _format_metric_cells(metrics: Metrics) -> list[str]:
    return [
        format_optional(metric.get_value(metrics), metric.format_value) for metric in METRIC_FORMATS
    ]


def _format_gap(metric: MetricFormat, metrics: Metrics, reference_metrics: Metrics) -> str:
    """Return the signed gap from the reference: relative for Sharpe, otherwise the difference."""
    value = metric.get_value(metrics)
    reference_value = metric.get_value(reference_metrics)
    if value is None or reference_value is None:
        return MISSING_VALUE
    durations = [window.end - window.start for window in (metrics, reference_metrics)]
    has_similar_duration = max(durations) <= MAX_COMPARABLE_DURATION_RATIO * min(durations)
    if metric.label in CUMULATIVE_METRIC_LABELS and not has_similar_duration:
        return MISSING_VALUE
    sign = "+" if value > reference_value else ""
    if metric is not SHARPE_FORMAT:
        return sign + metric.format_value(value - reference_value)
    if value < reference_value:
        sign = "-"  # compute_sharpe_gap is unsigned
    return f"{sign}{compute_sharpe_gap(reference_value, value):.0%}"
