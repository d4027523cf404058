"""Selection of the best epoch, and early stopping on a plateau."""

from collections.abc import Iterable

from engine.schemas.checkpoint import EpochScore
from engine.schemas.results import Metrics
from engine.settings import MAX_IMPROVEMENT, Settings

# The target fraction of trade_limit. The margin is needed because the trade rate of later windows
# differs from that of the backtest.
TARGET_TRADE_FRACTION = 0.84


def is_within_limits(metrics: Metrics, settings: Settings) -> bool:
    return metrics.trades_per_quarter < settings.trade_limit and not metrics.halted


def compute_penalised_sharpe(metrics: Metrics, settings: Settings) -> float:
    """Return the Sharpe ratio, penalised near `trade_limit`, which a test could easily exceed.

    The penalty rises linearly from 0 at TARGET_TRADE_FRACTION of the limit to half of a positive
    Sharpe ratio at the limit. Beyond it, the rest shrinks with the time that a test could trade.
    """
    trade_fraction = metrics.trades_per_quarter / settings.trade_limit
    limit_proximity = (trade_fraction - TARGET_TRADE_FRACTION) / (1 - TARGET_TRADE_FRACTION)
    clipped_proximity = min(max(limit_proximity, 0.0), 1.0)
    kept_fraction = (1 - clipped_proximity / 2) / max(trade_fraction, 1.0)
    penalty = max(metrics.sharpe, 0.0) * (1 - kept_fraction)
    return metrics.sharpe - penalty


class EarlyStopping:
    """Ranks epochs first by whether they are within the limits, then by penalised Sharpe ratio."""

    def __init__(self, settings: Settings, epoch_scores: Iterable[EpochScore] = ()) -> None:
        self._settings = settings
        self._plateau_epoch_count = max(settings.epochs // 2, 3)
        self.epoch_scores = list(epoch_scores)

    @property
    def epoch_count(self) -> int:
        """The number of recorded epochs."""
        return len(self.epoch_scores)

    @property
    def best_epoch(self) -> int:
        """The 1-based number of the best epoch, or 0 if none has been recorded."""
        if not self.epoch_scores:
            return 0
        return self.epoch_scores.index(max(self.epoch_scores)) + 1

    def record_epoch(self, backtest_metrics: Metrics) -> bool:
        """Record an epoch's `backtest_metrics`, and return True if it is the best epoch so far."""
        within_limits = is_within_limits(backtest_metrics, self._settings)
        penalised_sharpe = compute_penalised_sharpe(backtest_metrics, self._settings)
        score = EpochScore(within_limits, penalised_sharpe, backtest_metrics.sharpe)
        self.epoch_scores.append(score)
        return self.best_epoch == self.epoch_count

    @property
    def plateau_improvement(self) -> float | None:
        """The least `min_improvement` that stops by this epoch, or None if no value does."""
        improvements = map(self._compute_improvement, range(1, self.epoch_count + 1))
        return min((value for value in improvements if value is not None), default=None)

    @property
    def should_stop(self) -> bool:
        improvement = self._compute_improvement(self.epoch_count)
        return improvement is not None and improvement <= self._settings.min_improvement

    def _compute_improvement(self, epoch: int) -> float | None:
        """Return the gain of the plateau window that ends at `epoch` over the epochs before it.

        It is None if training cannot stop at `epoch`: before `min_epochs_before_stopping`, at the
        last epoch, or before an epoch is within the limits. Entering them is the largest gain.
        """
        settings = self._settings
        window_start = epoch - self._plateau_epoch_count
        can_stop = settings.min_epochs_before_stopping <= epoch < settings.epochs
        if not (settings.early_stopping_enabled and can_stop and window_start > 0):
            return None
        earlier_best = max(self.epoch_scores[:window_start])
        window_best = max(self.epoch_scores[window_start:epoch])
        if not earlier_best.within_limits:
            return MAX_IMPROVEMENT if window_best.within_limits else None
        if not window_best.within_limits:
            return -MAX_IMPROVEMENT
        improvement = window_best.penalised_sharpe - earlier_best.penalised_sharpe
        return min(max(improvement, -MAX_IMPROVEMENT), MAX_IMPROVEMENT)
