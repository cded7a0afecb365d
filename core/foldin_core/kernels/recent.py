"""Picking the latest part of a history."""

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Floats, Rows, Seconds
from foldin_core.kernels import kernel


@kernel
def age_keys(items: Rows, times: Seconds) -> NDArray[np.uint64]:
    """Distinct numbers that sort by time, and then by a hash of the row."""
    keys = np.empty(len(items), np.uint64)
    for n in range(len(items)):
        keys[n] = np.uint64(times[n]) << np.uint64(32) | np.uint64(np.uint32(items[n] * 2_654_435_761))
    return keys


@kernel
def latest_places(
    order: NDArray[np.intp], items: Rows, ratings: Floats, strengths: Floats, n_items: int, most: int
) -> NDArray[np.intp]:
    """Of the pairs with feedback on rows below ``n_items``, the last ``most`` in ``order`` and the last ``most`` rated.

    ``order`` is overwritten.
    """
    first, n_rated = len(order), 0
    for place in range(len(order) - 1, -1, -1):
        n = order[place]
        rated = ratings[n] == ratings[n]
        wanted = n_rated < most if rated else strengths[n] > 0 and len(order) - first < most
        if wanted and 0 <= items[n] < n_items:
            first -= 1
            order[first] = n
            n_rated += rated
    return order[first:]
