"""Everything about a simulated market except its drift: calendar, volatility, volume and costs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from engine.array_types import FloatArray
from sample_data.generator import SESSION_HOURS, compute_intraday_volatility

FUTURE_START = pd.Timestamp("2024-01-01", tz="UTC")
# The cash session (08:30 to 15:00 in Chicago), as phases of the futures session (17:00 to 16:00)
CASH_OPEN_PHASE = 15.5 / 23
CASH_CLOSE_PHASE = 22 / 23


@dataclass(frozen=True)
class Session:
    """The hours of trading on each of five weekdays. A negative hour is on the previous day."""

    timezone: str
    open_hour: int
    close_hour: int


@dataclass(frozen=True)
class Costs:
    """What the scorer charges for a fill, and the settings that make Foxhunt charge the same."""

    points_per_unit: float
    fraction_of_value: float
    settings: Mapping[str, str | float]

    def compute_points(self, prices: FloatArray) -> FloatArray:
        """Return the cost of trading one unit at each of `prices`."""
        return self.points_per_unit + self.fraction_of_value * prices


@dataclass(frozen=True)
class Layout:
    bar_size: str
    session: Session
    history_months: int
    future_months: int
    costs: Costs
    initial_price: float
    tick_size: float | None
    annual_volatility_range: tuple[float, float]  # each seed draws one value
    # Log volatility is a sum of autoregressive components: standard deviation by half-life in bars.
    log_volatility_components: Mapping[float, float]
    volume_half_life: float  # in bars
    # Maps the session phase (0 at the open, 1 at the close) to a factor of volatility.
    compute_intraday_factor: Callable[[FloatArray], FloatArray] = np.ones_like
    intraday_volume_exponent: float = 1  # volume follows that factor to this power

    def build_calendar(self) -> tuple[pd.DatetimeIndex, FloatArray]:
        """Return the start time and the session phase of each bar."""
        start = FUTURE_START - pd.DateOffset(months=self.history_months)
        end = FUTURE_START + pd.DateOffset(months=self.future_months)
        timestamps = pd.date_range(start, end, freq=self.bar_size, inclusive="left")
        local_times = timestamps.tz_convert(self.session.timezone).tz_localize(None)
        session_times = local_times - pd.Timedelta(hours=self.session.open_hour)
        session_hours = self.session.close_hour - self.session.open_hour
        phase = np.asarray((session_times.hour + session_times.minute / 60) / session_hours)
        is_open = (session_times.day_of_week < 5) & (phase < 1)
        return timestamps[is_open], phase[is_open]


def is_cash_session(session_phase: FloatArray) -> np.typing.NDArray[np.bool_]:
    return (session_phase >= CASH_OPEN_PHASE) & (session_phase < CASH_CLOSE_PHASE)


def _compute_two_level_factor(session_phase: FloatArray) -> FloatArray:
    return np.where(is_cash_session(session_phase), 1.75, 1.0)


def _interpolate_index_futures_factor(session_phase: FloatArray) -> FloatArray:
    """Return a factor that is low in Asian hours, higher in European, and U-shaped in American."""
    factor_by_hour = {0: 1.1, 1: 0.8, 8: 0.8, 9: 1.3, 13: 1.1, 15.4: 1.4}
    factor_by_hour |= {15.5: 2.8, 17: 1.9, 19: 1.5, 21: 1.8, 22: 2.5, 22.2: 1.1}
    return np.interp(23 * session_phase, list(factor_by_hour), list(factor_by_hour.values()))


def _build_proportional_costs(basis_points: float) -> Costs:
    settings: dict[str, str | float] = {
        "instrument": "crypto",
        "commission_bps": basis_points / 2,
        "slippage_bps": basis_points / 2,
        "borrow_rate": 0,
    }
    return Costs(points_per_unit=0, fraction_of_value=basis_points / 1e4, settings=settings)


# Half a tick of 0.25 points, and a commission of $2.25 at $50 a point
ES_COSTS = Costs(
    points_per_unit=0.25 / 2 + 2.25 / 50,
    fraction_of_value=0,
    settings={"instrument": "ES", "slippage_bps": 0},
)

FUTURES_MINUTES = Layout(
    bar_size="1min",
    session=Session("America/Chicago", open_hour=-7, close_hour=16),
    history_months=18,
    future_months=12,
    costs=ES_COSTS,
    initial_price=5000,
    tick_size=0.25,
    annual_volatility_range=(0.147, 0.147),
    log_volatility_components={3500: 0.25},
    volume_half_life=400,
    compute_intraday_factor=_compute_two_level_factor,
)
# Volatility also clusters within a day, and volume is 12 times higher at the open than overnight.
SEASONAL_MINUTES = replace(
    FUTURES_MINUTES,
    log_volatility_components={3500: 0.15, 300: 0.25},
    compute_intraday_factor=_interpolate_index_futures_factor,
    intraday_volume_exponent=2,
)
# The session and the volatility of the bundled sample
SAMPLE_MINUTES = replace(
    FUTURES_MINUTES,
    session=Session("UTC", *SESSION_HOURS),
    initial_price=4000,
    annual_volatility_range=(0.133, 0.133),
    log_volatility_components={2500: 0.2},
    compute_intraday_factor=compute_intraday_volatility,
)
DECADE = Layout(
    bar_size="15min",
    session=Session("UTC", open_hour=0, close_hour=24),
    history_months=120,
    future_months=24,
    costs=_build_proportional_costs(0.35),
    initial_price=100,
    tick_size=None,
    annual_volatility_range=(0.12, 0.28),
    log_volatility_components={2200: 0.25},
    volume_half_life=28,
)
SEASONAL_DECADE = replace(
    DECADE,
    log_volatility_components={2200: 0.15, 100: 0.25},
    volume_half_life=100,
    compute_intraday_factor=_interpolate_index_futures_factor,
    intraday_volume_exponent=2,
)
DAILY = replace(
    DECADE,
    bar_size="1D",
    history_months=360,
    future_months=120,
    costs=_build_proportional_costs(2),
    log_volatility_components={22: 0.25},
)
