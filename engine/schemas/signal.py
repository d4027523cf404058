"""The trading signal that an agent produces for the latest closed bar."""

from datetime import datetime

from engine.schemas.base import FrozenModel


class ExposureValue(FrozenModel):
    """The predicted value of one exposure, minus the same statistic for zero exposure.

    The unit is the per-decision volatility of a full position.
    """

    exposure: float
    mean: float
    cvar: float | None  # None for a network without quantiles


class Order(FrozenModel):
    """One symbol's order. Positions and quantities are in units: contracts, shares or coins."""

    time: datetime  # the latest closed bar
    decided_at: datetime  # the latest bar on the decision grid
    action: int
    exposure: float
    order_type: str
    urgency: str
    position: float
    target_position: float
    quantity: float  # remaining quantity to trade
    limit_price: float | None
    close: float
    exposures: list[ExposureValue]
    contract: str | None = None  # of a future with rolls: the one that the latest bar is from


class AccountStatus(FrozenModel):
    halted: bool
    equity: float  # from which the orders are sized
    warnings: list[str]


class Signal(AccountStatus, Order):
    """The signal of a run on one instrument."""


class SymbolOrder(Order):
    symbol: str
    weight: float  # the target position's signed value, as a fraction of equity


class PortfolioSignal(AccountStatus):
    time: datetime  # the latest closed bar of any symbol
    gross_exposure: float  # of the target positions, as a fraction of equity
    net_exposure: float
    orders: list[SymbolOrder]  # one for each symbol that is listed and past its warm-up
