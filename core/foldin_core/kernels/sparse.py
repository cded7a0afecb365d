"""Reading and rearranging sparse rows."""

import numpy as np

from foldin_core.arrays import Floats, Offsets, Rows
from foldin_core.kernels import kernel

_LOOKAHEAD = np.uint64(16)


@kernel
def transpose(offsets: Offsets, columns: Rows, values: Floats, cursors: Offsets, rows: Rows, moved: Floats) -> None:
    """Fill ``rows`` and ``moved`` column by column. ``cursors`` starts at each column's offset and is used up."""
    for row in range(len(offsets) - 1):
        for n in range(offsets[row], offsets[row + 1]):
            place = cursors[columns[n]]
            cursors[columns[n]] = place + 1
            rows[place] = row
            moved[place] = values[n]


@kernel
def sum_columns(offsets: Offsets, columns: Rows, amounts: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        total = 0.0
        for n in range(offsets[row], offsets[row + 1]):
            total += amounts[columns[n]]
        sums[row] = total


@kernel
def column_ahead(columns: Rows, place: int) -> np.int32:
    """A column far enough after an unsigned ``place`` that its row can be fetched from memory in the meantime."""
    return np.int32(columns[min(np.uint64(place) + _LOOKAHEAD, np.uint64(len(columns) - 1))])
