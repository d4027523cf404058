"""The automatic lengths of the training and test windows."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.bars import OHLCV_COLUMNS
from engine.features.fold_schedule import MONTH_NS, fit_schedule, format_schedule_warnings
from engine.features.panel_builder import build_panel_and_folds
from engine.features.timeline import build_instrument_timeline
from engine.features.walk_forward_split import Fold, Window
from engine.schemas.migrations import migrate_best_settings
from engine.settings import Settings, parse_settings
from tests.helpers import convert_frame_to_bars

TEN_YEARS_OF_4_HOUR_BARS = 21_916


def create_bars(bar_count, frequency):
    timestamps = pd.date_range("2001-01-01", periods=bar_count, freq=frequency, tz="UTC")
    frame = pd.DataFrame({"timestamp": timestamps, **dict.fromkeys(OHLCV_COLUMNS, 1.0)})
    return convert_frame_to_bars(frame)


@pytest.fixture(scope="module")
def ten_year_bars():
    return create_bars(TEN_YEARS_OF_4_HOUR_BARS, "4h")


@pytest.mark.parametrize(
    ("overrides", "fold_count", "train_months", "test_months"),
    [
        ({}, 8, 24, 11.625),
        ({"folds": 1}, 1, 105.375, 11.625),
        ({"folds": 12}, 12, 24, 7.75),
        ({"test_months": 3}, 8, 93, 3),
        ({"train_months": 12}, 8, 12, 11.625),
        ({"train_months": 61}, 8, 61, 7),
        ({"train_months": 12, "test_months": 3}, 8, 12, 3),
    ],
)
def test_fit_schedule_divides_ten_years(
    ten_year_bars, overrides, fold_count, train_months, test_months
):
    schedule = fit_schedule(build_instrument_timeline(ten_year_bars), 1, Settings(**overrides))
    assert schedule.fold_count == fold_count
    assert schedule.train_ns / MONTH_NS == pytest.approx(train_months)
    assert schedule.test_ns / MONTH_NS == pytest.approx(test_months)


def test_split_starts_every_training_window_at_first_decision(ten_year_bars):
    _, folds = build_panel_and_folds({"": ten_year_bars}, Settings())
    assert [fold.train.start for fold in folds] == [0] * 8


def test_split_slides_training_window_of_given_length(ten_year_bars):
    _, folds = build_panel_and_folds({"": ten_year_bars}, Settings(train_months=12))
    assert [len(fold.train) for fold in folds] == pytest.approx([364.25 * 6] * 8, abs=1)


def test_horizons_follow_first_training_window(ten_year_bars):
    panel, _ = build_panel_and_folds({"": ten_year_bars}, Settings())
    assert panel.horizons[-1] == TEN_YEARS_OF_4_HOUR_BARS // 5 // 20


# The expected values are those of the release that wrote format 1.
@pytest.mark.parametrize(
    ("bar_count", "frequency", "max_horizon", "bounds"),
    [
        (12_960, "h", 432, [(0, 8184), (8208, 10_344), (10_368, 12_528)]),
        (4800, "h", 160, [(0, 3031), (3040, 3831), (3840, 4640)]),
        (378, "B", 12, [(0, 239), (240, 302), (303, 366)]),
        (1305, "B", 43, [(0, 826), (827, 1042), (1043, 1262)]),
    ],
)
def test_split_of_short_file_equals_format_1(bar_count, frequency, max_horizon, bounds):
    panel, folds = build_panel_and_folds({"": create_bars(bar_count, frequency)}, Settings())
    assert folds == [Fold(*(Window(start, stop) for start, stop in bounds))]
    assert panel.horizons[-1] == max_horizon


@pytest.mark.parametrize(("year_count", "min_tested_fraction"), [(10, 0.45), (20, 0.6), (30, 0.66)])
def test_split_tests_much_of_long_daily_file(year_count, min_tested_fraction):
    bars = create_bars(261 * year_count, "B")
    _, folds = build_panel_and_folds({"": bars}, Settings())
    assert sum(len(fold.test) for fold in folds) >= min_tested_fraction * len(bars)
    assert len(folds[0].train) >= 1000


@given(st.integers(400, 20_000), st.sampled_from(["h", "4h", "B"]))
def test_fit_schedule_is_unchanged_by_resolved_fold_count(bar_count, frequency):
    timeline = build_instrument_timeline(create_bars(bar_count, frequency))
    schedule = fit_schedule(timeline, 1, Settings())
    assert fit_schedule(timeline, 1, Settings(folds=schedule.fold_count)) == schedule


def test_migrate_best_settings_restores_format_1_windows():
    settings = parse_settings(migrate_best_settings({"tuned_until": "2024-03-08"}))
    assert (settings.train_months, settings.test_months) == (12, 3)


@pytest.mark.parametrize(
    "setting_values",
    [{"epochs": 2}, {"tuned_until": "2024-03-08", "train_months": "auto", "test_months": "auto"}],
)
def test_migrate_best_settings_keeps_automatic_windows(setting_values):
    settings = parse_settings(migrate_best_settings(setting_values))
    assert (settings.train_months, settings.test_months) == (None, None)


def test_schedule_warnings_name_given_length_that_is_stretched():
    bars = create_bars(15_000, "1D")  # 365.25 decisions a year stretch a window 5.48 times
    (warning,) = format_schedule_warnings(
        build_instrument_timeline(bars), 1, Settings(test_months=2)
    )
    assert warning.startswith("test_months=2 gives windows of 11 months")


def test_schedule_warnings_are_empty_for_length_that_is_kept(ten_year_bars):
    assert not format_schedule_warnings(
        build_instrument_timeline(ten_year_bars), 1, Settings(train_months=24)
    )
