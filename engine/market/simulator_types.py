"""The inputs and outputs of the compiled simulator."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray

PRICE_TOLERANCE = 1e-12  # relative; closer prices differ only by floating-point error

FILL_DTYPE = np.dtype(
    [
        ("bar", "i8"),
        ("traded_lots", "i8"),  # signed
        ("lots", "i8"),  # the position after the fill
        ("price", "f8"),
        ("fee", "f8"),  # in currency
        ("slippage", "f8"),  # in currency
        ("cash", "f8"),  # after the fill, less the transfers from the portfolio
    ]
)
Fills = NDArray[Any]


NO_FILLS = np.zeros(0, FILL_DTYPE)  # a rollout records none


class Bar(NamedTuple):
    """All that the simulator knows of one bar. The events apply before the bar opens."""

    number: int
    previous_close: float
    open: float
    high: float
    low: float
    close: float
    has_trades: bool
    roll_price: float  # the new contract's price at the previous close, or 0
    split_ratio: float  # new shares per old share, or 0
    dividend: float  # per share after the split
    borrow_fraction: float  # of a short position's value, owed since the previous bar opened
    funding_fraction: float  # of a position's value, owed by longs to shorts over the same time
    must_flatten: bool  # the next bar ends the session, and no position may be held past it


class MarketArrays(NamedTuple):
    """The listings of one window, end to end. Each has consecutive bars and consecutive rows."""

    # By bar: the fields of `Bar`
    open: FloatArray
    high: FloatArray
    low: FloatArray
    close: FloatArray
    has_trades: NDArray[np.bool_]
    roll_prices: FloatArray
    split_ratios: FloatArray
    dividends: FloatArray
    borrow_fractions: FloatArray
    funding_fractions: FloatArray
    must_flatten: NDArray[np.bool_]
    # By row, which is one decision
    decisions: IntArray  # its bar
    listings: IntArray
    weights: FloatArray  # the listing's fraction of the portfolio's equity
    volatilities: FloatArray  # the unit of reward: a deviation of the log return per decision
    # By listing
    configs: NDArray[Any]


CONFIG_DTYPE = np.dtype(
    [
        ("tick_size", "f8"),
        ("point_value", "f8"),
        ("lot_size", "f8"),
        ("commission", "f8"),
        ("commission_bps", "f8"),
        ("spread_ticks", "f8"),
        ("slippage_bps", "f8"),
        ("leverage", "f8"),
        ("drawdown_limit", "f8"),
        ("ioc_tolerance", "f8"),
        ("interval", "i8"),  # bars per decision
        ("long_only", "?"),
        ("market_neutral", "?"),
        ("reinvests_dividends", "?"),
    ],
    align=True,
)
SimulatorConfig = Any  # a record of CONFIG_DTYPE
