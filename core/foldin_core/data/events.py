"""How much a user's events on an item say about their interest in it."""

import numpy as np
from numpy.typing import ArrayLike

from foldin_core.arrays import Floats


def event_strength(weights: ArrayLike, counts: ArrayLike, totals: ArrayLike) -> Floats:
    """The strength of each group of events that share a user, an item and a type.

    ``weights`` is the type's weight, ``counts`` the number of events and ``totals`` the sum of their values. One
    event of value 1 is worth its type's weight. Repeats count by their logarithm, and so, more weakly, does the mean
    value: 300,000 plays are worth about fourteen single ones, and one event of value 300,000 about three.
    """
    repeats = np.maximum(np.asarray(counts, np.float64), 1)
    mean_value = np.minimum(np.asarray(totals, np.float64) / repeats, 1e12)
    growth = 1 + np.log(repeats) + 0.2 * np.log((1 + mean_value) / 2)
    return np.asarray(np.asarray(weights) * growth, np.float32)
