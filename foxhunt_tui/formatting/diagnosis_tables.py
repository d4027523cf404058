"""Render a result's verdict and diagnosis with Rich, for the app and --no-ui."""

from rich.console import Group, RenderableType
from rich.text import Text

from engine.schemas.results import Result
from foxhunt_tui.formatting.diagnosis_text import (
    build_interval_table,
    format_break_even_note,
    format_interval_caption,
)
from foxhunt_tui.formatting.result_text import (
    format_verdict_explanation,
    format_verdict_title,
    get_verdict_kind,
)
from foxhunt_tui.formatting.rich_tables import render_list_item, render_text_table

# The verdict's kind: (symbol, style)
VERDICT_MARKERS = {
    "edge": ("✔ ", "bold green"),
    "no_evidence": ("✘ ", "bold"),
    "inconclusive": ("○ ", "bold"),
}
COMMAND_INDENT = "   "


def render_headline(result: Result) -> Text:
    """Return the marker and the headline, or the verdict's title if `result` has no headline."""
    headline = result.evidence.headline or f"{format_verdict_title(result)}."
    return Text.assemble(VERDICT_MARKERS[get_verdict_kind(result)], (headline, "bold"))


def render_reasons(result: Result) -> Text:
    """Return the text that follows render_headline(result)."""
    evidence = result.evidence
    reasons = format_verdict_explanation(evidence)
    if evidence.headline:
        reasons = f"{format_verdict_title(result)}. {reasons}"
    return Text("\n".join(filter(None, (reasons, format_break_even_note(evidence)))))


def render_verdict(result: Result) -> Text:
    separator = "\n" if result.evidence.headline else " "
    return Text.assemble(render_headline(result), separator, render_reasons(result))


def render_interval_costs(result: Result) -> RenderableType:
    """Return the cost against the typical move by decision interval, or "" without a scan."""
    interval_table = build_interval_table(result.evidence)
    if interval_table is None:
        return ""
    caption = Text(format_interval_caption(result.evidence), "dim")
    return Group(render_text_table(interval_table), caption)


def render_next_steps(result: Result, wrap_commands: bool = True) -> RenderableType:
    """Return each numbered reason above its command, or "" if there is no step.

    Without `wrap_commands` a command is one line of any length, which the console must not crop.
    """
    lines: list[RenderableType] = []
    for step_number, step in enumerate(result.evidence.next_steps, start=1):
        lines.append(render_list_item(f"{step_number}.", Text(step.reason)))
        if wrap_commands:
            lines.append(render_list_item("  ", Text(step.command, "bold", overflow="fold")))
        else:
            lines.append(Text.assemble(COMMAND_INDENT, (step.command, "bold"), overflow="ignore"))
    return Group(*lines) if lines else ""
