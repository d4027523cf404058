"""The record of one listing's cash and position, and the features of it that the agent sees."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.compiled import compile_inline_kernel, compile_kernel
from engine.features.feature_table import MARKET_FEATURES, PORTFOLIO_FEATURES, get_own_feature_names
from engine.market.actions import EXPOSURES, FLAT
from engine.settings import Settings

ACCOUNT_DTYPE = np.dtype(
    [
        ("cash", "f8"),
        ("lots", "i8"),  # the signed position
        ("exposure_index", "i8"),  # index into EXPOSURES
        ("sizing_price", "f8"),  # the close from which `lots` was sized; 0 if it was not
        ("share", "f8"),  # the fraction of the portfolio's equity from which it was sized
        ("transfers", "f8"),  # cash received from the portfolio, less cash returned
        ("equity", "f8"),
        ("peak_equity", "f8"),
        ("fill_count", "i8"),
        ("dividends", "f8"),  # received less paid
        ("financing", "f8"),  # borrow cost and funding paid
        ("action", "i8"),  # of the last decision, after long_only
        # The last order. It is pending while `has_order` is true.
        ("order_lots", "i8"),  # the position once it fills
        ("order_exposure_index", "i8"),
        ("order_share", "f8"),
        ("order_style", "i8"),
        ("order_age", "i8"),  # in bars
        ("order_reference_price", "f8"),  # the close at which it was submitted
        ("order_limit_price", "f8"),
        ("order_price_offset", "f8"),  # between adjacent urgencies
        # Inputs of ACCOUNT_FEATURES
        ("equity_ema", "f8"),  # exponential moving average of equity
        ("decayed_peak", "f8"),  # a running maximum of equity that decays towards equity
        ("entry_equity", "f8"),  # equity at the last fill
        ("position_age", "f8"),  # decisions since the last fill
        ("turnover", "f8"),  # moving average of the fraction of decisions with a fill
        # Flags
        ("has_order", "?"),
        ("is_filled", "?"),  # an order has filled since the last decision
        ("halted", "?"),  # the drawdown limit was reached
    ],
    align=True,
)
EQUITY_FIELDS = ("equity", "peak_equity", "equity_ema", "decayed_peak", "entry_equity")
Accounts = NDArray[Any]

# Short, so that the features of a long evaluation stay within the range seen in rollouts.
EMA_SPAN_DECISIONS = 16

ACCOUNT_FEATURES = ("exposure", "equity", "drawdown", "open_profit", "position_age", "turnover")


def get_state_feature_names(settings: Settings) -> tuple[str, ...]:
    """Return the names of the inputs, which fix state_dim: by default 51 for one instrument."""
    portfolio_names = PORTFOLIO_FEATURES if settings.is_portfolio else ()
    return (*MARKET_FEATURES, *get_own_feature_names(settings), *portfolio_names, *ACCOUNT_FEATURES)


def create_accounts(equities: ArrayLike) -> Accounts:
    """Return a flat account for each of `equities`, which it holds in cash."""
    accounts = np.zeros(np.size(equities), ACCOUNT_DTYPE)
    accounts["exposure_index"] = FLAT
    for field_name in ("cash", *EQUITY_FIELDS):
        accounts[field_name] = equities
    return accounts


@compile_inline_kernel
def set_equity(account: Any, equity: float) -> None:
    """Transfer the cash that gives `account` `equity`. Its features do not change."""
    transfer = equity - account.equity
    if not transfer:
        return
    account.cash += transfer
    account.transfers += transfer
    if account.equity > 0:
        scale = equity / account.equity
        account.peak_equity *= scale
        account.equity_ema *= scale
        account.decayed_peak *= scale
        account.entry_equity *= scale
    else:
        account.peak_equity = equity
        account.equity_ema = equity
        account.decayed_peak = equity
        account.entry_equity = equity
    account.equity = equity


@compile_kernel(error_model="numpy")
def write_account_features(
    account: Any, position_volatility: float, features: NDArray[np.float32]
) -> None:
    """Write the ACCOUNT_FEATURES of one account, all within [-1, 1], to `features`.

    `position_volatility` is the volatility per decision of a 100% exposure's return.
    """
    span_volatility = position_volatility * np.sqrt(EMA_SPAN_DECISIONS)
    recent_return = account.equity / account.equity_ema - 1
    drawdown = 1 - account.equity / account.decayed_peak
    return_since_entry = account.equity / account.entry_equity - 1
    entry_return_scale = 2 * position_volatility * np.sqrt(account.position_age + 1)
    features[0] = EXPOSURES[account.exposure_index]
    features[1] = np.tanh(recent_return / span_volatility)
    features[2] = np.tanh(drawdown / span_volatility)
    features[3] = np.tanh(return_since_entry / entry_return_scale)
    features[4] = min(account.position_age / EMA_SPAN_DECISIONS, 1.0)
    features[5] = account.turnover
