"""What a visitor would call a bug, whatever the data says. No holdout teaches these, so they are not learned."""

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.ranking.item_set import ItemSet
from foldin_core.ranking.similarity import likeness, undisputed
from foldin_core.signals.reach import ReachProfile
from foldin_core.signals.signal import Candidates, Context
from foldin_core.signals.visit import DAY, VISIT_SECONDS

_WEAK_LINK = 0.02
_NEWCOMER_ITEMS, _LIKENESS_POWER = 10, 2.0
_HABIT_EVENTS, _HABIT_SECONDS, _MISSED_TURNS = 7, 3 * DAY, 3


def after_dislikes(reach: ReachProfile, links: SparseRows, trained: ItemSet, candidates: Candidates) -> Floats | float:
    """What dislikes leave of each candidate's score: the less, the more of its links come from them.

    People do watch the sequels of films that they hated, but they do not want to be told to. A link says only that
    two items share users or words, so it counts for less where those who dislike the one tend to like the other.
    """
    dislikes = len(reach.likes) - int(np.count_nonzero(reach.likes))
    if not dislikes:
        return 1.0
    sums = np.empty((2, len(candidates.rows)), np.float32)
    candidates.sum_links(links, reach.items, np.array((reach.likes == 0, reach.likes), np.float32), sums)
    sums[0] *= undisputed(reach.items.compress(reach.likes == 0), candidates.rows, trained)
    gain = 1 + 2 / dislikes  # someone with many has some link from one to nearly everything
    return np.asarray(1 / (1 + (gain * sums[0] / (sums[1] + _WEAK_LINK)) ** 3))


def is_newcomer(context: Context) -> bool:
    """Whether the user is on a visit, and has liked only a few items."""
    return bool(context.pause < VISIT_SECONDS and np.count_nonzero(context.views[0]) <= _NEWCOMER_ITEMS)


def for_newcomer(context: Context, trained: ItemSet, rows: Rows) -> Floats:
    """What is left of each row's score: the less, the less it is like anything that the newcomer liked.

    Newcomers do go on to the best sellers, but they can find those anywhere. They look for an answer to what they did.
    """
    liked = context.items.compress(context.views[0] > 0)
    return likeness(liked, rows, trained) ** np.float32(_LIKENESS_POWER / len(liked) ** 0.5)


def habits(context: Context) -> Rows:
    """The items that the user has come back to again and again and has not given up, most often first."""
    history = context.history
    often = history.take((history.events >= _HABIT_EVENTS) & (history.first_times > 0) & (context.views[0] > 0))
    spans, idle = often.times - often.first_times, float(context.latest + context.pause) - often.times
    kept = often.take((spans >= _HABIT_SECONDS) & (idle <= _MISSED_TURNS * (spans / (often.events - 1))))
    return kept.items[kept.events.argsort(kind="stable")[::-1]]
