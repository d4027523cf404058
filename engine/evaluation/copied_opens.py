"""The profit that rests on opens which merely repeat the previous close, or an earlier price.

Such an open is the price on which the agent decided. If that close was stale or at the bid, the
next bar corrects it, and nobody could have traded in between. The correction is the part of a
bar's return that the bar before predicts, by its prices and by all listings' mean return.
"""

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import FloatArray
from engine.evaluation.backtest import Backtest
from engine.evaluation.metrics import compute_daily_returns, find_daily_steps
from engine.market.environment import TradingEnvironment
from engine.market.microstructure import has_copied_opens

MAX_PLAUSIBLE_CORRELATION = 0.3  # of a bar's return with its prediction; above it, opens are stale


def _estimate_corrections(environment: TradingEnvironment) -> FloatArray:
    """Return the correction in each bar as a return. It is 0 in a listing with credible opens."""
    market = environment.market
    steps = environment.bar_steps
    returns = np.log(market.close / market.open)
    mean_returns = (np.bincount(steps, returns) / np.bincount(steps).clip(min=1))[steps]
    close_locations = np.log(np.array([market.high, market.low]) / market.close)
    gaps = np.log(market.open / np.roll(market.close, 1))
    gaps[environment.bar_bounds[:-1]] = 0
    gaps[(market.split_ratios > 0) | (market.roll_prices > 0)] = 0
    all_predictors = np.column_stack([returns, gaps, mean_returns, *close_locations])
    corrections = np.zeros(len(returns))
    for index, segment in enumerate(environment.segments):
        start, stop = environment.bar_bounds[index : index + 2]
        predictors = all_predictors[start : stop - 1] - all_predictors[start:stop].mean(axis=0)
        coefficients = np.linalg.lstsq(predictors, returns[start + 1 : stop])[0]
        predictions = predictors @ coefficients
        # Fitting alone explains a fraction of the variance for each predictor.
        min_fraction = MAX_PLAUSIBLE_CORRELATION**2 + 5 * len(coefficients) / (stop - start)
        is_stale = predictions @ predictions > min_fraction * np.square(returns[start:stop]).sum()
        if is_stale or has_copied_opens(segment.dataset.bars):
            corrections[start + 1 : stop] = predictions
    return corrections


def compute_returns_without_corrections(backtest: Backtest) -> FloatArray | None:
    """Return the daily returns, less what each fill at a copied open gained from a correction.

    Return None if every listing has credible opens.
    """
    environment = backtest.environment
    corrections = _estimate_corrections(environment)
    if not corrections.any():
        return None
    fills = backtest.fills
    profits = backtest.fill_values * corrections[fills["bar"]]
    daily_steps = find_daily_steps(environment)
    day_indices = np.searchsorted(daily_steps[1:], environment.bar_steps[fills["bar"]])
    daily_profits = np.bincount(day_indices, profits, len(daily_steps) - 1).astype(np.float64)
    opening_equity = backtest.equity[daily_steps[:-1]]
    return compute_daily_returns(backtest) - divide_or_zero(daily_profits, opening_equity)
