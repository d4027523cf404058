"""Format the fills of a TradeLog as table rows."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from engine.schemas.results import TradeLog
from foxhunt_tui.formatting.value_text import format_price

SYMBOL_HEADER = "Symbol"
FILL_FIELDS = ("time", "quantity", "price", "fee", "position")


def count_fills(trade_log: TradeLog) -> int:
    return len(trade_log.fills["time"])


def get_fill_headers(symbols: Sequence[str]) -> tuple[str, ...]:
    symbol_headers = [SYMBOL_HEADER] if symbols else []
    return ("Time", *symbol_headers, "Size", "Price", "Fee", "Position")


def format_fill_rows(
    trade_log: TradeLog, timezone: str, symbols: Sequence[str] = (), fill_slice: slice = slice(None)
) -> list[tuple[str, ...]]:
    """Return one row per fill of `fill_slice`, in the order of get_fill_headers(symbols).

    Times are in `timezone`. `symbols` is the portfolio's list, or empty for no symbol column.
    """
    zone = ZoneInfo(timezone)
    fills = trade_log.fills
    rows: list[tuple[str, ...]] = []
    for index in range(count_fills(trade_log))[fill_slice]:
        timestamp_ns, quantity, price, fee, position = (fills[name][index] for name in FILL_FIELDS)
        local_time = datetime.fromtimestamp(timestamp_ns / 1e9, zone)
        symbol_cells = [symbols[int(fills["symbol"][index])]] if symbols else []
        row = (
            f"{local_time:%Y-%m-%d %H:%M}",
            *symbol_cells,
            f"{quantity:+,.8g}",
            format_price(price),
            f"{fee:,.2f}",
            f"{position:z,.8g}",
        )
        rows.append(row)
    return rows
