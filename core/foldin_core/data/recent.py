"""The part of a history that a model reads."""

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Rows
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


def ending_in(history: History, items: Rows, strength: float, at: int) -> History:
    """With an event on each of ``items``, at that time or just after all others. Ratings stay as they are."""
    items, moment = np.unique(items), min(max(at, int(history.times.max(initial=0)) + 1), 2**32 - 1)
    new = np.setdiff1d(items, history.items, assume_unique=True)
    ratings, strengths = (np.full(len(new), value, np.float32) for value in (np.nan, strength))
    longer = History.joined((history, History.once(new, ratings, strengths, np.full(len(new), moment, np.uint32))))
    longer.times[np.isin(longer.items, items)] = moment
    return longer
