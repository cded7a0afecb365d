"""The part of a history that a model reads."""

import numpy as np
from numpy.typing import NDArray

from foldin_core.data.interactions import History
from foldin_core.kernels.recent import age_keys, latest_places

HISTORY_LIMIT = 1000
"""A fold-in reads this many of a user's latest items, and as many of their latest ratings."""


def oldest_first(history: History) -> NDArray[np.intp]:
    """Positions, in an order that does not depend on the history's own.

    Equal times are ordered by a hash of the row, so that the cut of an untimed history favours no range of ids.
    """
    return age_keys(history.items, history.times).argsort()


def recent_part(history: History, n_items: int) -> History:
    """The latest items and the latest ratings, oldest first. Only feedback on rows below ``n_items`` counts."""
    return history.take(latest_places(oldest_first(history), *history[:3], n_items, HISTORY_LIMIT))
