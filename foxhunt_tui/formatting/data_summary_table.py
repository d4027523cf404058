"""Render a DataSummary as a Rich table, for the Data screen and --no-ui."""

import math
from datetime import datetime

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from engine.schemas.base import TimeRange
from engine.schemas.data_summary import DataSummary, FeatureSummary
from engine.text import escape_control_characters, format_count
from foxhunt_tui.formatting.result_text import format_detectable_sharpe
from foxhunt_tui.formatting.symbol_summaries import render_symbol_summaries
from foxhunt_tui.formatting.value_text import EQUAL_WEIGHT_LABEL

SPARKLINE_CHARACTERS = "▁▂▃▄▅▆▇█"
SPARKLINE_WIDTH = 48
MAX_ROLL_LINES = 8


def render_data_summary(summary: DataSummary) -> RenderableType:
    """Return the summary for --no-ui, with a sparkline and the first symbols of a portfolio."""
    fields = render_data_fields(summary, chart=True)
    if not summary.symbols:
        return fields
    return Group(render_symbol_summaries(summary.symbols), "", fields)


def render_data_fields(summary: DataSummary, chart: bool) -> Table:
    """Return the non-empty fields of `summary` as a table. `chart` adds a price sparkline."""
    gap_examples = [_format_gap(gap) for gap in summary.longest_gaps]
    jump_examples = [
        f"{jump.change:+.1%} at {_format_timestamp(jump.time)}" for jump in summary.largest_jumps
    ]
    cells_by_label = {
        "Data": _format_source(summary),
        "Symbol": summary.symbol,
        "Symbols": f"{len(summary.symbols):,}; counts are totals" if summary.symbols else None,
        "Columns": _format_column_mapping(summary),
        "Features": "\n".join(map(_format_feature, summary.features)),
        "Zone": _format_timezone(summary),
        "Times": _format_time_conventions(summary),
        "Bars": _format_bar_count(summary),
        "Range": f"{_format_timestamp(summary.start)} to {_format_timestamp(summary.end)}",
        "Price": _format_prices(summary) if chart else None,
        "Gaps": _format_count_with_examples(summary.gaps, "longest", gap_examples),
        "Repairs": " ".join(summary.repairs) or "none",
        "Rolls": _format_rolls(summary),
        "Actions": _format_corporate_actions(summary),
        "Jumps": _format_count_with_examples(summary.jumps, "largest", jump_examples),
        "Instrument": f"{summary.instrument}; costs: {summary.costs}",
        "Warning": "\n".join(summary.warnings),
        "Cannot train": summary.cannot_train,
        "Folds": _render_fold_ranges(summary) if summary.folds else None,
        "Detectable": format_detectable_sharpe(summary.detectable_sharpe)
        if summary.folds
        else None,
        "Exported": summary.exported,
    }
    table = Table.grid(padding=(0, 1))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, cell in cells_by_label.items():
        if not cell:
            continue
        renderable = Text(escape_control_characters(cell)) if isinstance(cell, str) else cell
        table.add_row(label, renderable)
    return table


def _format_timestamp(timestamp: datetime) -> str:
    return f"{timestamp:%Y-%m-%d %H:%M}"


def _format_date_range(time_range: TimeRange) -> str:
    return f"{time_range.start:%Y-%m-%d} to {time_range.end:%Y-%m-%d}"


def _format_gap(gap: TimeRange) -> str:
    hours = (gap.end - gap.start).total_seconds() / 3600
    duration = f"{hours / 24:.1f} days" if hours >= 48 else f"{hours:.3g} h"
    return f"{duration} after {_format_timestamp(gap.start)}"


def _format_count_with_examples(count: int, examples_label: str, examples: list[str]) -> str:
    if not count:
        return "none"
    return f"{count:,}; {examples_label} {', '.join(examples)}"


def _format_source(summary: DataSummary) -> str:
    if summary.files > 1:
        return f"{summary.data}, {summary.files:,} files"
    return summary.data


def _format_column_mapping(summary: DataSummary) -> str:
    mappings = []
    for field_name, source_column in summary.columns.items():
        if source_column.lower() == field_name:
            mappings.append(source_column)
        else:
            mappings.append(f"{field_name} ← {source_column}")
    text = ", ".join(mappings)
    if "volume" not in summary.columns:
        text += "; no volume"
    return text


def _format_timezone(summary: DataSummary) -> str:
    origin = "stated in the timestamps" if summary.stamps_state_zone else "assumed; --timezone"
    return f"{summary.timezone} ({origin})"


def _format_time_conventions(summary: DataSummary) -> str:
    return f"bar {summary.timestamp_position}; sessions start at {summary.session_start}"


def _format_corporate_actions(summary: DataSummary) -> str | None:
    if not (summary.dividends or summary.splits):
        return None
    return f"{format_count(summary.dividends, 'dividend')}, {format_count(summary.splits, 'split')}"


def _format_feature(feature: FeatureSummary) -> str:
    """Return the feature's definition, and indented lines of its range and its coverage."""
    _, _, title = feature.name.partition(":")
    if feature.expression:
        title += f" = {feature.expression}"
    warm_up = f"warm-up {format_count(feature.warm_up_bars, 'bar')}"
    if feature.first_time is None:
        return f"{title}\n  no value; {warm_up}"
    last_value = "none" if feature.last is None else f"{feature.last:.5g}"
    return (
        f"{title}\n"
        f"  mean {feature.mean:.5g}, {feature.min:.5g} to {feature.max:.5g}, last {last_value}\n"
        f"  from {_format_timestamp(feature.first_time)}; {warm_up}; "
        f"{feature.missing_share:.1%} missing"
    )


def _format_bar_count(summary: DataSummary) -> str:
    text = f"{summary.bars:,} {summary.bar_size}"
    if summary.bars_without_trades > 0:
        text += f", {summary.bars_without_trades:,} without trades"
    return text


def _format_prices(summary: DataSummary) -> str:
    text = _format_sparkline(summary.chart_prices)
    if summary.symbols:
        text += f", the {EQUAL_WEIGHT_LABEL}"
    return text


def _format_sparkline(values: list[float]) -> str:
    low = min(values)
    high = max(values)
    value_range = (high - low) or 1
    stride = math.ceil(len(values) / SPARKLINE_WIDTH)
    sparkline = ""
    for value in values[::stride]:
        # The factor is just under 8, so that the maximum maps to the last character.
        character_index = int(7.99 * (value - low) / value_range)
        sparkline += SPARKLINE_CHARACTERS[character_index]
    return f"{sparkline} {low:.6g} to {high:.6g}"


def _format_rolls(summary: DataSummary) -> str:
    """Return at most MAX_ROLL_LINES lines, replacing the earliest rolls by their count."""
    lines = [
        f"{roll.time:%Y-%m-%d} {roll.old} → {roll.new} ({roll.change:+.2%})"
        for roll in summary.rolls
    ]
    if len(lines) > MAX_ROLL_LINES:
        omitted_count = len(lines) - MAX_ROLL_LINES + 1
        lines = [f"{omitted_count} earlier, then", *lines[omitted_count:]]
    return "\n".join(lines) or "none"


def _render_fold_ranges(summary: DataSummary) -> Table:
    headers = ("", "train", "validate from", "test")
    table = Table(
        *headers, box=None, pad_edge=False, collapse_padding=True, header_style="underline"
    )
    for fold_number, fold in enumerate(summary.folds, 1):
        table.add_row(
            str(fold_number),
            _format_date_range(fold.train),
            f"{fold.validation.start:%Y-%m-%d}",
            _format_date_range(fold.test),
        )
    return table
