"""Render a PortfolioSignal as a table with one order per symbol."""

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from engine.schemas.signal import PortfolioSignal, SymbolOrder
from engine.text import escape_control_characters, format_count
from foxhunt_tui.formatting.value_text import format_price

ORDER_HEADERS = (
    *("Symbol", "Order", "Quantity", "Position", "Target"),
    *("Weight", "Type", "Limit", "Close"),
)
OPTIONAL_HEADERS = ("Close", "Position")
TEXT_HEADERS = ("Symbol", "Order", "Type")
TABLE_CAPTION = "Weight is the target's value as a share of equity. No order was placed."


def render_portfolio_signal(signal: PortfolioSignal) -> RenderableType:
    order_count = sum(bool(order.quantity) for order in signal.orders)
    summary = (
        f"{format_count(order_count, 'order')} for {format_count(len(signal.orders), 'symbol')}. "
        f"Target exposure: gross {signal.gross_exposure:.1%}, net {signal.net_exposure:+z.1%}.\n"
    )
    return Group(
        *(Text(line) for line in _format_header_lines(signal)),
        Text(summary, "bold"),
        _OrderTable(signal.orders),
        Text(TABLE_CAPTION, "dim"),
        *(Text(f"Warning: {warning}", "yellow") for warning in signal.warnings),
    )


def _format_header_lines(signal: PortfolioSignal) -> list[str]:
    lines = [f"Bar of {signal.time:%Y-%m-%d %H:%M %Z}, equity {signal.equity:,.2f}."]
    undecided_count = sum(order.decided_at != order.time for order in signal.orders)
    if undecided_count:
        symbol_count = format_count(undecided_count, "symbol")
        lines.append(f"No decision is due for {symbol_count}; the latest one stands.")
    if signal.halted:
        lines.append("The replay hit the drawdown stop, so the only orders close positions.")
    return lines


class _OrderTable:
    """A table that omits OPTIONAL_HEADERS, in order, until no number is wrapped."""

    def __init__(self, orders: list[SymbolOrder]) -> None:
        self._orders = sorted(orders, key=lambda order: (not order.quantity, order.symbol))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rows = [_format_order_cells(order) for order in self._orders]
        headers = _select_headers(rows, options.max_width)
        table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="bold underline")
        for header in headers:
            is_text = header in TEXT_HEADERS
            table.add_column(header, justify="left" if is_text else "right", overflow="fold")
        for order, row in zip(self._orders, rows, strict=True):
            cells = [Text(row[header]) for header in headers]
            table.add_row(*cells, style="" if order.quantity else "dim")
        yield table


def _select_headers(rows: list[dict[str, str]], max_width: int) -> list[str]:
    width_by_header = {}
    for header in ORDER_HEADERS:
        cells = [header, *(row[header] for row in rows)]
        width_by_header[header] = max(map(cell_len, cells))
    for header in OPTIONAL_HEADERS:
        separator_count = len(width_by_header) - 1
        if sum(width_by_header.values()) + separator_count > max_width:
            del width_by_header[header]
    return list(width_by_header)


def _format_order_cells(order: SymbolOrder) -> dict[str, str]:
    """Return the cells of `order`, keyed by header."""
    side = "hold"
    quantity = ""
    order_type = ""
    limit_price = ""
    if order.quantity:
        side = "buy" if order.quantity > 0 else "sell"
        quantity = f"{abs(order.quantity):,.10g}"
        order_type = order.order_type
        if order.limit_price:
            limit_price = f"{order.limit_price:,.10g}"
    return {
        "Symbol": escape_control_characters(order.contract or order.symbol),
        "Order": side,
        "Quantity": quantity,
        "Position": f"{order.position:z,.10g}",
        "Target": f"{order.target_position:z,.10g}",
        "Weight": f"{order.weight:z.1%}",
        "Type": order_type,
        "Limit": limit_price,
        "Close": format_price(order.close),
    }
