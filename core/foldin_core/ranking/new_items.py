"""Items that are newer than the model: what their own users say of them, and what they borrow by their content."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.data.interactions import History
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.content import add_borrowed
from foldin_core.ranking.item_set import ItemSet
from foldin_core.ranking.profile import Profile
from foldin_core.ranking.top_n import Vectors
from foldin_core.ratings.model import NewRatingItem, NewRatingItems, RatingModel
from foldin_core.signals.borrowing import Loans
from foldin_core.signals.reach import Reach

LINK_WEIGHT = 3.0


class NewItem(NamedTuple):
    """One that has feedback."""

    vector: Floats
    rating: NewRatingItem | None
    users: int
    recent: float


def fold_in_item(
    trained: ItemSet, reach: Reach, rating: RatingModel | None, profiles: Sequence[Profile], pairs: History, users: int
) -> NewItem:
    _, ratings, strengths, times = pairs[:4]
    # A visitor chooses how strong their events are, so none counts for more than a typical user does.
    weights = np.minimum(reach.weights(ratings, strengths, trained.tuning), 1)
    vector = reach.fold_in_item([profile.reach for profile in profiles], weights, users)
    rated = rating and rating.fold_in_item([profile.rating for profile in profiles if profile.rating], ratings)
    fresh = np.where(times > 0, times >= trained.trend.horizon, trained.trend.recent_share)
    return NewItem(vector, rated or None, users, users * float(fresh.sum()) / max(len(times), 1))


class NewRows(NamedTuple):
    """The rows that follow the trained ones."""

    items: ItemSet
    ratings: NewRatingItems | None
    links: SparseRows
    """Those of ``items``, leading to rows of the whole model."""
    stand_ins: Rows
    """For every row of the model, the trained one that takes its place in a history; -1 if none can."""

    @classmethod
    def of(cls, trained: ItemSet, rating: RatingModel | None, folded: Sequence[NewItem], loans: Loans) -> "NewRows":
        """``loans`` are for the ``folded`` items, and then for those without feedback."""
        first, size, (_, width) = len(trained.counts), len(loans.lenders), trained.vectors.exact.shape
        vectors, (users, recent) = np.zeros((size, width), np.float32), np.zeros((2, size), np.float32)
        for row, item in enumerate(folded):
            vectors[row], users[row], recent[row] = item.vector, item.users, item.recent
        stand_ins, loans = np.append(np.arange(first, dtype=np.int32), loans.stand_ins()), loans.repaid(users)
        add_borrowed(trained.vectors.exact, *loans, vectors)
        links, ratings = loans.links(first, LINK_WEIGHT), None
        if rating:
            rated = [item.rating for item in folded if item.rating]
            ratings = NewRatingItems.stack(rating, rated + [rating.unrated_item] * (size - len(rated)))
        rating_vectors = ratings.item_vectors if ratings else np.empty((size, 0), np.float32)
        coded, trend, tuning = Vectors.coded(vectors), trained.trend, trained.tuning
        items = ItemSet(first, coded, rating_vectors, users, recent, trend, tuning, links=links)
        return cls(items, ratings, links._replace(columns=links.columns + np.int32(first)), stand_ins)

    def readable(self, history: History) -> History:
        """With row -1 for the items that have no stand-in."""
        is_known = (history.items < len(self.stand_ins)) & (self.stand_ins.take(history.items, mode="clip") >= 0)
        return history._replace(items=np.where(is_known, history.items, np.int32(-1)))
