from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.bars import OHLCV_COLUMNS
from engine.data.outliers import find_outlier_returns, format_jump_warnings
from engine.errors import InputError
from engine.features.panel_builder import build_panel_and_folds
from engine.schemas.data_summary import FoldTimeRanges
from engine.settings import Settings
from tests.helpers import convert_frame_to_bars


def generate_timestamps(bar_count, frequency):
    return pd.date_range("2001-01-01", periods=bar_count, freq=frequency, tz="UTC")


def build_fold_spans(timestamps, **overrides):
    frame = pd.DataFrame({"timestamp": timestamps, **dict.fromkeys(OHLCV_COLUMNS, 1.0)})
    panel, folds = build_panel_and_folds({"": convert_frame_to_bars(frame)}, Settings(**overrides))
    return [
        FoldTimeRanges(
            train=panel.get_time_range(fold.train),
            validation=panel.get_time_range(fold.validation),
            test=panel.get_time_range(fold.test),
        )
        for fold in folds
    ]


def count_days(time_range):
    return (time_range.end - time_range.start) / pd.Timedelta(days=1)


def test_split_divides_two_years_into_three_folds_of_12_3_and_3_months():
    folds = build_fold_spans(generate_timestamps(730 * 96, "15min"), train_months=12)
    assert len(folds) == 3
    assert count_days(folds[-1].train) == pytest.approx(364, abs=0.3)
    assert count_days(folds[-1].validation) == pytest.approx(90.3, abs=0.3)
    assert count_days(folds[-1].test) == pytest.approx(91.3, abs=0.3)


def test_split_lengthens_windows_for_daily_bars():
    folds = build_fold_spans(generate_timestamps(6000, "B"), train_months=12)
    business_day_count = count_days(folds[-1].train) / 7 * 5
    assert business_day_count == pytest.approx(2000, rel=0.01)


@given(st.integers(1500, 20_000), st.sampled_from(["h", "4h", "B"]), st.sampled_from([None, 1, 4]))
def test_split_has_disjoint_windows_and_contiguous_test_windows(bar_count, frequency, fold_count):
    timestamps = generate_timestamps(bar_count, frequency)
    folds = build_fold_spans(timestamps, folds=fold_count)
    if fold_count is not None:
        assert len(folds) == fold_count
    for fold in folds:
        assert fold.train.start < fold.train.end
        assert fold.train.end < fold.validation.start
        assert fold.validation.start < fold.validation.end
        assert fold.validation.end < fold.test.start
        assert fold.test.start < fold.test.end
    for fold, next_fold in pairwise(folds):
        assert fold.test.end == next_fold.test.start
    assert folds[-1].test.end == timestamps[-1]


@pytest.mark.parametrize("bar_count", [2, 30, 2000])
def test_split_reports_required_bar_count_for_short_history(bar_count):
    with pytest.raises(InputError, match=r"Too little history.*need about [\d,]+ bars"):
        build_fold_spans(generate_timestamps(bar_count, "min"))


def test_outlier_detection_reports_stock_split_and_ignores_normal_returns(bars_frame):
    split_frame = bars_frame[:999].copy()
    split_frame.loc[500:, ["open", "high", "low", "close"]] /= 2
    split_bars = convert_frame_to_bars(split_frame)
    assert find_outlier_returns(convert_frame_to_bars(bars_frame)) == []
    assert find_outlier_returns(split_bars) == [500]
    assert "-50% in the bar of 2021-01-04 15:20" in format_jump_warnings(split_bars)[0]
