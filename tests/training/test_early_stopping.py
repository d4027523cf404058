"""Selection of the best epoch, and early stopping on a plateau."""

from types import SimpleNamespace

import pytest

from engine.settings import Settings
from engine.training.early_stopping import EarlyStopping


def create_metrics(sharpe, trades_per_quarter=10, halted=False):
    return SimpleNamespace(sharpe=sharpe, trades_per_quarter=trades_per_quarter, halted=halted)


@pytest.mark.parametrize(
    ("overrides", "expected_epoch_count"),
    [
        ({"epochs": 20}, 12),
        ({"epochs": 6}, 5),
        ({"epochs": 4}, 4),
        ({"epochs": 20, "min_epochs_before_stopping": 15}, 15),
        ({"epochs": 20, "early_stopping_enabled": False}, 20),
    ],
)
def test_early_stopping_stops_after_plateau(overrides, expected_epoch_count):
    settings = Settings(**{"min_epochs_before_stopping": 1} | overrides)
    early_stopping = EarlyStopping(settings)
    sharpe_ratios = [1, 3] + [2] * 18
    for sharpe in sharpe_ratios[: settings.epochs]:
        early_stopping.record_epoch(create_metrics(sharpe))
        if early_stopping.should_stop:
            break
    assert early_stopping.best_epoch == 2
    assert early_stopping.epoch_count == expected_epoch_count


def test_record_ranks_epoch_within_limits_above_any_outside():
    early_stopping = EarlyStopping(Settings())
    assert early_stopping.record_epoch(create_metrics(5, trades_per_quarter=1000))
    assert early_stopping.record_epoch(create_metrics(-1))
    assert not early_stopping.record_epoch(create_metrics(9, trades_per_quarter=2000))
    assert not early_stopping.record_epoch(create_metrics(9, halted=True))
    assert early_stopping.record_epoch(create_metrics(0))


def test_record_prefers_smaller_excess_over_trade_limit():
    early_stopping = EarlyStopping(Settings())
    assert early_stopping.record_epoch(create_metrics(4, trades_per_quarter=3000))
    assert early_stopping.record_epoch(create_metrics(2, trades_per_quarter=1200))


def test_record_requires_higher_sharpe_near_trade_limit():
    early_stopping = EarlyStopping(Settings())
    assert early_stopping.record_epoch(create_metrics(6, trades_per_quarter=700))
    # 920 is halfway from the target of 840 to the limit, so the Sharpe ratio is scaled by 0.75.
    assert not early_stopping.record_epoch(create_metrics(7.9, trades_per_quarter=920))
    assert early_stopping.record_epoch(create_metrics(8.1, trades_per_quarter=920))


def test_early_stopping_continues_until_an_epoch_is_within_limits():
    early_stopping = EarlyStopping(Settings(epochs=7))
    for sharpe in (5, 6, 5, 5, 5, 5):
        early_stopping.record_epoch(create_metrics(sharpe, trades_per_quarter=1100))
        assert not early_stopping.should_stop
    assert early_stopping.record_epoch(create_metrics(4, trades_per_quarter=900))
