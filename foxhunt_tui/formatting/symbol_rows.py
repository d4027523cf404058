"""The test metrics of a portfolio's symbols as table rows, for one fold or summed over folds."""

from collections.abc import Callable, Mapping
from statistics import fmean
from typing import NamedTuple

from engine.schemas.results import FoldResult, Metrics, Result
from foxhunt_tui.formatting.columns import Column, create_numeric_column
from foxhunt_tui.formatting.result_rows import TextTable
from foxhunt_tui.formatting.value_text import format_currency

SYMBOL_CONTEXT_NOTE = "A symbol's own figures are context; the verdict is on the whole portfolio."


class SymbolRow(NamedTuple):
    symbol: str
    net_pnl: float
    contribution: float  # to the portfolio's return
    sharpe: float
    fill_count: int
    time_in_market: float
    costs: float
    win_rate: float | None


def _create_currency_column(get_amount: Callable[[SymbolRow], float]) -> Column[SymbolRow]:
    return Column(get_amount, lambda row: format_currency(get_amount(row)), "right")


SYMBOL_COLUMNS: dict[str, Column[SymbolRow]] = {
    "Symbol": Column(lambda row: row.symbol, lambda row: row.symbol),
    "Net": _create_currency_column(lambda row: row.net_pnl),
    "Contribution": create_numeric_column(lambda row: row.contribution, "z.2%"),
    "Sharpe": create_numeric_column(lambda row: row.sharpe, "z.2f"),
    "Fills": create_numeric_column(lambda row: row.fill_count, ","),
    "In market": create_numeric_column(lambda row: row.time_in_market, ".0%"),
    "Costs": _create_currency_column(lambda row: row.costs),
    "Win rate": create_numeric_column(lambda row: row.win_rate, ".0%"),
}
# Metrics has no count of round trips, by which to weight the folds' win rates.
TOTAL_COLUMNS: Mapping[str, Column[SymbolRow]] = {
    name: column for name, column in SYMBOL_COLUMNS.items() if name != "Win rate"
}


def build_symbol_rows(fold: FoldResult) -> list[SymbolRow]:
    """Return one row per symbol of the test window of `fold`."""
    rows = []
    for symbol, metrics in (fold.symbols or {}).items():
        row = SymbolRow(
            symbol=symbol,
            net_pnl=metrics.net_pnl,
            contribution=metrics.total_return,
            sharpe=metrics.sharpe,
            fill_count=metrics.trades,
            time_in_market=metrics.time_in_market,
            costs=metrics.costs,
            win_rate=metrics.win_rate,
        )
        rows.append(row)
    return rows


def sum_symbol_rows(result: Result) -> list[SymbolRow]:
    """Return one row per symbol over all test windows, by descending contribution.

    Sharpe and time in market are means, weighted by the folds' days. The other fields are sums.
    """
    metrics_by_symbol: dict[str, list[Metrics]] = {}
    for fold in result.get_tested_folds():
        for symbol, metrics in (fold.symbols or {}).items():
            metrics_by_symbol.setdefault(symbol, []).append(metrics)
    rows = [
        _sum_metrics(symbol, fold_metrics) for symbol, fold_metrics in metrics_by_symbol.items()
    ]
    return sorted(rows, key=lambda row: -row.contribution)


def _sum_metrics(symbol: str, fold_metrics: list[Metrics]) -> SymbolRow:
    day_counts = [max(metrics.days, 1) for metrics in fold_metrics]
    return SymbolRow(
        symbol=symbol,
        net_pnl=sum(metrics.net_pnl for metrics in fold_metrics),
        contribution=sum(metrics.total_return for metrics in fold_metrics),
        sharpe=fmean([metrics.sharpe for metrics in fold_metrics], day_counts),
        fill_count=sum(metrics.trades for metrics in fold_metrics),
        time_in_market=fmean([metrics.time_in_market for metrics in fold_metrics], day_counts),
        costs=sum(metrics.costs for metrics in fold_metrics),
        win_rate=None,
    )


def build_symbol_table(result: Result) -> TextTable:
    """Return the cells of sum_symbol_rows. The table has no rows unless a symbol was traded."""
    symbol_rows = sum_symbol_rows(result)
    rows = []
    if any(row.fill_count for row in symbol_rows):
        for row in symbol_rows:
            rows.append([column.format_cell(row) for column in TOTAL_COLUMNS.values()])
    headers = ["Mean Sharpe" if name == "Sharpe" else name for name in TOTAL_COLUMNS]
    return TextTable(headers, rows)
