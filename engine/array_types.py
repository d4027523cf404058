"""Type aliases for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]

IntArray = NDArray[np.int64]

Float32Matrix = NDArray[np.float32]

ArrayDict = dict[str, NDArray[Any]]
