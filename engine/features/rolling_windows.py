"""Statistics of the last `max_horizon + 1` closed bars.

Every window is finite, so no statistic depends on where the file starts. Prices enter as log
ratios, so none depends on the price level.
"""

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import FloatArray, IntArray
from engine.data.bars import Bars


class RollingWindows:
    """Statistics of the windows of `horizon` bars that end at each of `bar_indices`."""

    def __init__(self, bars: Bars, bar_indices: IntArray, max_horizon: int) -> None:
        traded_volume = bars.volume  # not adjusted, since the splits before a file are unknown
        bars = bars.adjusted
        self.bars = bars
        self.bar_indices = bar_indices
        self._max_horizon = max_horizon
        self._log_prices = np.log(bars.close / bars.close[0])
        returns = np.diff(self._log_prices, prepend=0.0)
        self._cumulative_sums = {
            "log_price": self._log_prices.cumsum(),
            "variance": (returns**2).cumsum(),
            "range": np.log(bars.high / bars.low).cumsum(),
            "close_location": np.log(bars.close / bars.high * (bars.close / bars.low)).cumsum(),
            "volume": bars.volume.cumsum(),
            "traded_volume": traded_volume.cumsum(),
            "signed_volume": (np.sign(returns) * bars.volume).cumsum(),
        }
        self._volatility = np.sqrt(self._compute_mean("variance", max_horizon))

    def _compute_mean(self, series_name: str, horizon: int) -> FloatArray:
        sums: FloatArray = self._cumulative_sums[series_name]
        return (sums[self.bar_indices] - sums[self.bar_indices - horizon]) / horizon

    def _compute_log_ratio(self, series_name: str, horizon: int) -> FloatArray:
        """Return the log ratio of the mean over `horizon` to the mean over the longest horizon."""
        long_term_mean = self._compute_mean(series_name, self._max_horizon)
        recent_mean = self._compute_mean(series_name, horizon)
        return np.log(0.1 + divide_or_zero(recent_mean, long_term_mean))

    def _compute_extreme(self, select: np.ufunc, values: FloatArray, horizon: int) -> FloatArray:
        """Reduce each window with `select`, from two overlapping spans of a power of 2."""
        span = 1
        while 2 * span <= horizon:
            values = select(values[:-span], values[span:])
            span *= 2
        stop_indices = self.bar_indices + 1
        return np.asarray(select(values[stop_indices - horizon], values[stop_indices - span]))

    def compute_trend(self, horizon: int) -> FloatArray:
        """Return the log return over `horizon`, scaled by volatility."""
        log_prices = self._log_prices
        log_return = log_prices[self.bar_indices] - log_prices[self.bar_indices - horizon]
        return divide_or_zero(log_return, self._volatility * np.sqrt(horizon))

    def compute_stretch(self, horizon: int) -> FloatArray:
        """Return the deviation of the log price from its moving average, scaled by volatility."""
        deviation = self._log_prices[self.bar_indices] - self._compute_mean("log_price", horizon)
        return divide_or_zero(deviation, self._volatility * np.sqrt(horizon))

    def compute_channel(self, horizon: int) -> FloatArray:
        """Return the position of the close between the lowest low (-1) and highest high (1)."""
        high = self._compute_extreme(np.maximum, self.bars.high, horizon)
        low = self._compute_extreme(np.minimum, self.bars.low, horizon)
        return divide_or_zero(2 * self.bars.close[self.bar_indices] - high - low, high - low)

    def compute_volatility_ratio(self, horizon: int) -> FloatArray:
        return self._compute_log_ratio("variance", horizon)

    def compute_volatility_level(self, horizon: int) -> FloatArray:
        return 0.5 * np.log(1e-14 + self._compute_mean("variance", horizon))

    def compute_range_ratio(self, horizon: int) -> FloatArray:
        return self._compute_log_ratio("range", horizon)

    def compute_close_in_range(self, horizon: int) -> FloatArray:
        mean_close_location = self._compute_mean("close_location", horizon)
        return divide_or_zero(mean_close_location, self._compute_mean("range", horizon))

    def compute_volume_ratio(self, horizon: int) -> FloatArray:
        return self._compute_log_ratio("volume", horizon)

    def compute_volume_flow(self, horizon: int) -> FloatArray:
        """Return volume on rising bars minus volume on falling bars, as a fraction of the total."""
        mean_signed_volume = self._compute_mean("signed_volume", horizon)
        return divide_or_zero(mean_signed_volume, self._compute_mean("volume", horizon))

    def _compute_log_level(self, series_name: str, horizon: int) -> FloatArray:
        long_term_mean = self._compute_mean(series_name, self._max_horizon)
        return np.log(1e-14 + 0.05 * long_term_mean + self._compute_mean(series_name, horizon))

    def compute_volume_level(self, horizon: int) -> FloatArray:
        return self._compute_log_level("traded_volume", horizon)

    def compute_range_level(self, horizon: int) -> FloatArray:
        return self._compute_log_level("range", horizon)

    def compute_variance_ratio(self, horizon: int) -> FloatArray:
        """Return the variance of returns over `horizon`, relative to a random walk's.

        It is above 1 if moves have lately continued, and below 1 if they have reverted.
        """
        squared_returns = (self._log_prices[horizon:] - self._log_prices[:-horizon]) ** 2
        sums = np.concatenate([np.zeros(horizon), squared_returns.cumsum()])
        return_count = self._max_horizon - horizon + 1
        total = sums[self.bar_indices] - sums[self.bar_indices - return_count]
        return divide_or_zero(total, return_count * horizon * self._volatility**2)
