"""Render a Signal as an order description and a table of values per exposure."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from engine.schemas.signal import PortfolioSignal, Signal
from engine.text import escape_control_characters
from foxhunt_tui.formatting.order_table import render_portfolio_signal
from foxhunt_tui.formatting.value_text import format_exposure

TABLE_CAPTION = "Relative to staying flat, in typical returns per decision. No order was placed."


def render_signal(signal: Signal | PortfolioSignal) -> RenderableType:
    if isinstance(signal, PortfolioSignal):
        return render_portfolio_signal(signal)
    header_lines = [f"Bar of {signal.time:%Y-%m-%d %H:%M %Z}, close {signal.close:.10g}."]
    if signal.contract:
        header_lines.append(f"The contract is {escape_control_characters(signal.contract)}.")
    if signal.decided_at != signal.time:
        header_lines.append(
            f"No decision is due; that of {signal.decided_at:%Y-%m-%d %H:%M} stands."
        )
    if signal.halted:
        header_lines.append(
            "The replay hit the drawdown stop, so the only order is to close the position."
        )
    return Group(
        *(Text(line) for line in header_lines),
        Text(f"Target: {format_exposure(signal.exposure)}. {_format_order(signal)}\n", "bold"),
        _render_exposure_table(signal),
        Text(TABLE_CAPTION, "dim"),
        *(Text(f"Warning: {warning}", "yellow") for warning in signal.warnings),
    )


def _format_order(signal: Signal) -> str:
    if not signal.quantity:
        return f"No order: keep the position of {signal.position:,.10g}."
    side = "Buy" if signal.quantity > 0 else "Sell"
    price_suffix = f" at {signal.limit_price:.10g}" if signal.limit_price else ""
    return (
        f"{side} {abs(signal.quantity):,.10g} by "
        f"{signal.urgency} {signal.order_type} order{price_suffix}, from a position of "
        f"{signal.position:,.10g} to {signal.target_position:,.10g}."
    )


def _render_exposure_table(signal: Signal) -> Table:
    table = Table("Exposure", "Mean", "CVaR", "", box=None, header_style="bold underline")
    for column in table.columns:
        column.justify = "right"
    for row in reversed(signal.exposures):
        cvar_text = "–" if row.cvar is None else f"{row.cvar:+z.3f}"
        target_marker = "◀" if row.exposure == signal.exposure else ""
        table.add_row(format_exposure(row.exposure), f"{row.mean:+z.3f}", cvar_text, target_marker)
    return table
