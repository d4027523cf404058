import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.bad_prints import repair_bad_prints
from engine.data.bars import PRICE_COLUMNS
from engine.data.outliers import find_jump_days, find_large_jumps, neutralise_jumps
from tests.helpers import convert_frame_to_bars


def scale_prices(frame, rows, columns, factor):
    scaled = frame.copy()
    scaled.loc[rows, list(columns)] *= factor
    prices = scaled[list(PRICE_COLUMNS)]
    return convert_frame_to_bars(scaled.assign(high=prices.max(axis=1), low=prices.min(axis=1)))


@given(
    start=st.integers(0, 490),
    length=st.integers(1, 3),
    columns=st.sampled_from([PRICE_COLUMNS, ["close"], ["open"]]),
    factor=st.sampled_from([10, 0.1, 100, 1.2]),
)
def test_bad_print_is_replaced_by_a_nearby_price(bars_frame, start, length, columns, factor):
    original = convert_frame_to_bars(bars_frame[:500])
    rows = slice(start, start + length - 1)
    repaired, messages = repair_bad_prints(scale_prices(bars_frame[:500], rows, columns, factor))
    assert f"Repaired {length} bar" in messages[0]
    for name in PRICE_COLUMNS:
        assert getattr(repaired, name) == pytest.approx(getattr(original, name), rel=0.005)
    assert np.count_nonzero(repaired.close != original.close) <= length


@pytest.mark.parametrize("start", range(8))
@pytest.mark.parametrize("length", [1, 2, 3])
def test_bad_prints_at_start_of_file_are_replaced(bars_frame, start, length):
    rows = slice(start, start + length - 1)
    repaired, _ = repair_bad_prints(scale_prices(bars_frame[:500], rows, PRICE_COLUMNS, 10))
    assert repaired.close == pytest.approx(bars_frame["close"][:500].to_numpy(), rel=0.005)


@pytest.mark.parametrize("rows", [slice(200, None), slice(499, None), slice(0, -1)])
def test_lasting_change_of_level_is_not_repaired(bars_frame, rows):
    bars = scale_prices(bars_frame[:500], rows, PRICE_COLUMNS, 0.5)
    assert repair_bad_prints(bars) == (bars, [])


def test_jump_day_is_found_by_a_bad_open(bars_frame):
    bars = scale_prices(bars_frame[:2000], [1000], ["open"], 1.03)
    assert find_jump_days(bars).astype("M8[D]").astype(str).tolist() == ["2021-01-05"]


def test_neutralised_jump_has_no_return(bars_frame):
    bars = scale_prices(bars_frame[:500], slice(200, None), PRICE_COLUMNS, 0.5)
    closes = neutralise_jumps(bars, find_large_jumps(bars)).adjusted.close
    assert closes[200] == pytest.approx(closes[199])
    assert closes == pytest.approx(bars_frame["close"][:500].to_numpy(), rel=0.002)
