"""The columns of the run list, for the Runs screen and the runs command."""

import os
from collections.abc import Callable
from pathlib import Path

from engine.storage.run_index import RunSummary
from engine.text import escape_control_characters
from foxhunt_tui.formatting.columns import Column, create_numeric_column

STATUS_SYMBOLS = {"running": "▶", "finished": "✔", "stopped": "■", "failed": "✘"}
VERDICT_LABELS = {"edge": "★ edge", "no_evidence": "no evidence", None: ""}
# The keys are INCONCLUSIVE_CAUSES, whose module is not imported because it imports pydantic.
INCONCLUSIVE_LABELS = {"not_tested": "not tested", "too_short": "too short"}


def get_run_name(summary: RunSummary) -> str:
    return Path(summary.run).name


def _create_text_column(get_text: Callable[[RunSummary], str]) -> Column[RunSummary]:
    return Column(get_text, lambda summary: escape_control_characters(get_text(summary)))


def _format_run_status(summary: RunSummary) -> str:
    return f"{STATUS_SYMBOLS.get(summary.status, '!')} {summary.status}"


def _format_verdict(summary: RunSummary) -> str:
    if summary.cause in INCONCLUSIVE_LABELS:
        return INCONCLUSIVE_LABELS[summary.cause]
    return VERDICT_LABELS.get(summary.verdict, "")


def _format_cause(summary: RunSummary) -> str:
    if summary.cause is None or summary.cause in INCONCLUSIVE_LABELS:
        return ""
    return summary.cause.replace("_", " ")


def _format_instrument(summary: RunSummary) -> str:
    if summary.symbol_count > 1:
        return f"{summary.symbol_count:,} symbols, {summary.instrument}"
    return summary.instrument


def _format_creation_time(summary: RunSummary) -> str:
    """Return the ISO 8601 timestamp summary.created as YYYY-MM-DD HH:MM."""
    return summary.created[:16].replace("T", " ")


RUN_COLUMNS: dict[str, Column[RunSummary]] = {
    "Run": _create_text_column(get_run_name),
    "Status": _create_text_column(_format_run_status),
    "Verdict": _create_text_column(_format_verdict),
    "Sharpe": create_numeric_column(lambda summary: summary.sharpe, "z.2f"),
    "Data": _create_text_column(lambda summary: summary.data),
    "Cause": _create_text_column(_format_cause),
    "Return": create_numeric_column(lambda summary: summary.total_return, "z.1%"),
    "Trades": create_numeric_column(lambda summary: summary.trades, ","),
    "Kind": _create_text_column(lambda summary: summary.kind),
    "Instrument": _create_text_column(_format_instrument),
    "Created": Column(lambda summary: summary.created, _format_creation_time),
}


def format_run_list(summaries: list[RunSummary]) -> str:
    """Return an aligned table whose Run column holds relative paths, usable as RUN arguments.

    Rich is not used, because importing it takes longer than listing the runs.
    """
    if not summaries:
        return "No runs yet. foxhunt-tui train starts one."
    path_column = _create_text_column(lambda summary: os.path.relpath(summary.run))
    columns = RUN_COLUMNS | {"Run": path_column}
    padded_columns = []
    for header, column in columns.items():
        cells = [header, *(column.format_cell(summary) for summary in summaries)]
        width = max(map(len, cells))
        pad_cell = str.rjust if column.justify == "right" else str.ljust
        padded_columns.append([pad_cell(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*padded_columns, strict=True)]
    return "\n".join(lines)
