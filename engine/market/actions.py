"""The action grid: a target exposure, and the style of the order that reaches it."""

from enum import IntEnum

EXPOSURES = (-1.0, -0.5, 0.0, 0.5, 1.0)
FLAT = EXPOSURES.index(0.0)
SHORT = EXPOSURES.index(-1.0)
LONG = EXPOSURES.index(1.0)


class OrderType(IntEnum):
    MARKET = 0
    LIMIT = 1
    IOC = 2


class Urgency(IntEnum):
    PATIENT = 0
    NORMAL = 1
    AGGRESSIVE = 2


URGENCY_COUNT = len(Urgency)
ORDER_STYLE_COUNT = len(OrderType) * URGENCY_COUNT
ACTION_COUNT = len(EXPOSURES) * ORDER_STYLE_COUNT
MARKET_ORDER_STYLE = OrderType.MARKET * URGENCY_COUNT + Urgency.AGGRESSIVE  # fills at the next open


def encode_action(
    exposure_index: int,
    order_type: OrderType = OrderType.MARKET,
    urgency: Urgency = Urgency.AGGRESSIVE,
) -> int:
    """Return the action that targets `EXPOSURES[exposure_index]`."""
    return exposure_index * ORDER_STYLE_COUNT + order_type * URGENCY_COUNT + urgency


def decode_action(action: int) -> tuple[int, OrderType, Urgency]:
    """Return the exposure index, order type and urgency of `action`."""
    exposure_index, order_style = divmod(action, ORDER_STYLE_COUNT)
    order_type, urgency = divmod(order_style, URGENCY_COUNT)
    return exposure_index, OrderType(order_type), Urgency(urgency)
