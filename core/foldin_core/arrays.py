"""Names for the array types that cross module boundaries."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Rows = NDArray[np.int32]
Offsets = NDArray[np.int64]
Seconds = NDArray[np.uint32]
Counts = NDArray[np.uint32]
Codes = NDArray[np.int8]
Mask = NDArray[np.bool_]

EVERY_ROW = np.empty(0, np.bool_)
"""To a kernel, a mask that is empty allows everything."""
NO_ROWS = np.empty(0, np.int32)
NO_FLOATS = np.empty(0, np.float32)
