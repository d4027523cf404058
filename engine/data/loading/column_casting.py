"""Cast an Arrow column into a NumPy array, without a full-size intermediate copy."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

_SLICE_ROW_COUNT = 2**16  # the rows of one task, whose result fits the CPU cache


def cast_column(
    column: pa.ChunkedArray, arrow_type: pa.DataType, output: NDArray[Any], safe: bool = True
) -> None:
    """Write `column`, cast to `arrow_type`, to `output`. Arrow's errors propagate."""

    def cast_slice(start: int) -> None:
        values = column.slice(start, _SLICE_ROW_COUNT).cast(arrow_type, safe=safe)
        output[start : start + len(values)] = values.to_numpy()

    if len(column) <= _SLICE_ROW_COUNT:
        cast_slice(0)
        return
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(cast_slice, range(0, len(column), _SLICE_ROW_COUNT)))
