"""Reading and rearranging sparse rows."""

import numpy as np

from foldin_core.arrays import Floats, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.prefetch import prefetch

_LOOKAHEAD = np.uint64(16)


@kernel
def transpose(offsets: Offsets, columns: Rows, values: Floats, starts: Offsets, rows: Rows, moved: Floats) -> None:
    """Fill ``rows`` and ``moved`` column by column. ``starts`` is zeros, and becomes their offsets and one to spare."""
    for column in columns:
        starts[np.uint32(column) + 2] += 1
    for place in range(2, len(starts)):
        starts[place] += starts[place - 1]
    cursors = starts[1:]
    for row in range(len(offsets) - 1):
        for n in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            upcoming = cursors[np.uint32(column_ahead(columns, n))]
            prefetch(rows, upcoming, 1)
            prefetch(moved, upcoming, 1)
            at = np.uint64(cursors[np.uint32(columns[n])])
            cursors[np.uint32(columns[n])] += 1
            rows[at], moved[at] = row, values[n]


@kernel
def sum_columns(offsets: Offsets, columns: Rows, amounts: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        total = 0.0
        for n in range(offsets[row], offsets[row + 1]):
            total += amounts[columns[n]]
        sums[row] = total


@kernel
def column_ahead(columns: Rows, place: int | np.uint64) -> np.int32:
    """A column far enough after an unsigned ``place`` that its row can be fetched from memory in the meantime."""
    return np.int32(columns[min(np.uint64(place) + _LOOKAHEAD, np.uint64(len(columns) - 1))])
