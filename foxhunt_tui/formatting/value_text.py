"""Format single values: settings, amounts, exposures, labels and fold date ranges."""

from collections.abc import Callable

from pydantic_core import to_json

from engine.schemas.results import FoldResult

EQUAL_WEIGHT_LABEL = "equal-weight market"
MISSING_VALUE = "–"


def format_setting_value(value: object) -> str:
    """Return `value` in the syntax that --set accepts."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if isinstance(value, dict):
        return to_json(value).decode() if value else ""
    return str(value)


def format_optional(value: float | None, format_value: Callable[[float], str]) -> str:
    return MISSING_VALUE if value is None else format_value(value)


def format_currency(amount: float) -> str:
    for scale, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(amount) >= 10 * scale:
            return f"{amount / scale:,.0f}{suffix}"
    return f"{amount:z,.0f}"


def format_profit(amount: float) -> str:
    """Return `amount` with its sign, and with two decimals if it is small."""
    if abs(amount) < 0.005:
        return "0"
    if abs(amount) < 10:
        return f"{amount:+.2f}"
    sign = "+" if amount > 0 else ""
    return sign + format_currency(amount)


def get_profit_style(amount: float) -> str:
    """Return the Rich style, which is also a CSS class of page.html, for the sign of `amount`."""
    if amount == 0:
        return ""
    return "green" if amount > 0 else "red"


def format_price(price: float) -> str:
    return f"{price:,.2f}" if price >= 100 else f"{price:#.6g}"


def format_series_label(series_name: str, is_portfolio: bool) -> str:
    """Return the label of a window or baseline, which is its name except in a portfolio."""
    if is_portfolio and series_name == "buy_and_hold":
        return EQUAL_WEIGHT_LABEL
    return series_name


def format_data_label(data_label: str, symbol_count: int) -> str:
    """Return `data_label`, followed by `symbol_count` if the run is on a portfolio."""
    if symbol_count > 1:
        return f"{data_label} · {symbol_count:,} symbols"
    return data_label


def format_exposure(exposure: float) -> str:
    return f"{exposure:+.0%}" if exposure else "flat"


def format_fold_dates(fold: FoldResult) -> str:
    date_ranges = []
    for window_name, metrics in (("validation", fold.backtest), ("test", fold.test)):
        if metrics:
            date_ranges.append(f"{window_name} {metrics.start:%Y-%m-%d} to {metrics.end:%Y-%m-%d}")
    return " · ".join(date_ranges)
