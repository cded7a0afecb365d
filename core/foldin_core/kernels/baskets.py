"""Counting the items that share orders."""

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.kernels import kernel
from foldin_core.kernels.content import Sparse
from foldin_core.kernels.heap import offer


@kernel
def count_together(
    first: int, last: int, by_item: Sparse, by_order: Sparse, gains: Floats, demand: Floats, heaps: Sparse
) -> None:
    """For each item of a range, offer its heap the others of its orders, at ``weights · gain + demand``."""
    (offsets, orders, _), (starts, items, weights), (places, rows, scores) = by_item, by_order, heaps
    sums, reached = np.zeros(len(gains), np.float32), np.empty(len(gains) + 1, np.int32)
    for item in range(first, last):
        count = 0
        for order in orders[offsets[item] : offsets[item + 1]]:
            for line in range(starts[order], starts[order + 1]):
                reached[count] = items[line]
                count += sums[items[line]] == 0
                sums[items[line]] += weights[line]
        heap = slice(places[item], places[item + 1])
        for other in reached[:count]:
            if other != item:
                offer(scores[heap], rows[heap], sums[other] * gains[other] + demand[other], other)
            sums[other] = 0
