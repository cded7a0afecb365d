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
def take_latest(
    order: NDArray[np.intp], items: Rows, ratings: Floats, strengths: Floats, times: Seconds, n_items: int, most: int
) -> tuple[Rows, Floats, Floats, Seconds]:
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
    size = len(order) - first
    taken = np.empty(size, np.int32), np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.uint32)
    for place in range(size):
        n = order[first + place]
        taken[0][place], taken[1][place], taken[2][place], taken[3][place] = (
            items[n],
            ratings[n],
            strengths[n],
            times[n],
        )
    return taken
