import numpy as np
import pyarrow as pa
import pytest

from engine.data.loading import column_casting
from engine.data.loading.column_casting import cast_column


@pytest.fixture(autouse=True, params=[1, 100], ids=["threaded", "serial"])
def set_slice_row_count(request, monkeypatch):
    monkeypatch.setattr(column_casting, "_SLICE_ROW_COUNT", request.param)


def test_cast_column_writes_chunks_in_order():
    output = np.zeros(4)
    cast_column(pa.chunked_array([["1.5", None], [], ["3"], ["4"]]), pa.float64(), output)
    np.testing.assert_array_equal(output, [1.5, np.nan, 3, 4])


def test_cast_column_raises_error_of_later_chunk():
    with pytest.raises(pa.ArrowInvalid):
        cast_column(pa.chunked_array([["1"], ["1,5"]]), pa.float64(), np.zeros(2))
