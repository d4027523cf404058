"""Format an explanation's round trips: their summary, and the columns of their list."""

from collections.abc import Callable
from typing import NamedTuple
from zoneinfo import ZoneInfo

from engine.schemas.explanation import Explanation, RoundTrip, RoundTrips
from foxhunt_tui.formatting.columns import Column, create_numeric_column
from foxhunt_tui.formatting.value_text import format_optional, format_profit, get_profit_style

ROUND_TRIPS_TITLE = "Round trips"
NO_ROUND_TRIPS_TEXT = "The agent opened no position, so there is no profit or round trip to show."
MAX_HOURS_SHOWN_AS_HOURS = 48
STYLED_COLUMN = "Profit"


class Figure(NamedTuple):
    label: str
    text: str
    style: str = ""  # both a Rich style and a CSS class of page.html


def format_holding_time(hours: float) -> str:
    if hours < 1:
        return f"{60 * hours:.3g} min"
    if hours <= MAX_HOURS_SHOWN_AS_HOURS:
        return f"{hours:.1f} h"
    return f"{hours / 24:,.1f} d"


def build_round_trip_figures(trips: RoundTrips) -> list[Figure]:
    """Return the summary's figures, in pairs that belong side by side."""

    def create_amount(label: str, amount: float | None) -> Figure:
        return Figure(label, format_optional(amount, format_profit), get_profit_style(amount or 0))

    return [
        Figure("Round trips", f"{trips.count:,}"),
        Figure("Open at a window's end", f"{trips.open_count:,}"),
        create_amount("Net profit", trips.net_profit),
        create_amount("Average profit", trips.average_profit),
        Figure("Win rate", format_optional(trips.win_rate, "{:.0%}".format)),
        Figure("Profit factor", format_optional(trips.profit_factor, "{:,.2f}".format)),
        create_amount("Average win", trips.average_win),
        create_amount("Average loss", trips.average_loss),
        create_amount("Largest win", trips.largest_win),
        create_amount("Largest loss", trips.largest_loss),
        create_amount("Average best excursion", trips.average_best_excursion),
        create_amount("Average worst excursion", trips.average_worst_excursion),
        Figure(
            "Average time held", format_optional(trips.average_holding_hours, format_holding_time)
        ),
        Figure(
            "Median time held", format_optional(trips.median_holding_hours, format_holding_time)
        ),
    ]


def _create_amount_column(get_amount: Callable[[RoundTrip], float]) -> Column[RoundTrip]:
    return Column(get_amount, lambda trip: format_profit(get_amount(trip)), "right")


def _format_time_held(trip: RoundTrip) -> str:
    holding_time = format_holding_time(trip.holding_hours)
    return f"open {holding_time}" if trip.is_open else holding_time


def create_round_trip_columns(explanation: Explanation) -> dict[str, Column[RoundTrip]]:
    """Return the columns of the list, with times in the run's zone and a portfolio's symbols."""
    zone = ZoneInfo(explanation.timezone)

    def format_entry_time(trip: RoundTrip) -> str:
        return f"{trip.entry_time.astimezone(zone):%Y-%m-%d %H:%M}"

    columns: dict[str, Column[RoundTrip]] = {
        "Entry": Column(lambda trip: trip.entry_time, format_entry_time),
        "Symbol": Column(lambda trip: trip.symbol, lambda trip: trip.symbol),
        "Side": Column(lambda trip: trip.side, lambda trip: trip.side),
        "Held": Column(lambda trip: trip.holding_hours, _format_time_held, "right"),
        STYLED_COLUMN: _create_amount_column(lambda trip: trip.profit),
        "Best": _create_amount_column(lambda trip: trip.best_excursion),
        "Worst": _create_amount_column(lambda trip: trip.worst_excursion),
        "Fold": create_numeric_column(lambda trip: trip.fold, "d"),
    }
    if not explanation.symbols:
        del columns["Symbol"]
    return columns


def select_extreme_trips(trips: list[RoundTrip], count: int) -> list[RoundTrip]:
    """Return the `count` best and the `count` worst of `trips`, by descending profit."""
    ranked_trips = sorted(trips, key=lambda trip: -trip.profit)
    if len(ranked_trips) <= 2 * count:
        return ranked_trips
    return ranked_trips[:count] + ranked_trips[-count:]
