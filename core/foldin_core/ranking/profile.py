"""What a model makes of one user's history."""

from typing import NamedTuple

from foldin_core.arrays import NO_FLOATS, Floats
from foldin_core.data.interactions import History
from foldin_core.ranking.top_n import Query
from foldin_core.ratings.model import RatingModel, RatingProfile
from foldin_core.signals.reach import Taste
from foldin_core.signals.trend import Trend
from foldin_core.tuning import Tuning

_NEWCOMER_ITEMS = 16
_NEWCOMER_FACTOR_WEIGHT = 1.0
_LINKS_AS_FACTORS = 0.9


class Profile(NamedTuple):
    history: History
    """Its `recent_part`."""
    taste: Taste
    rating: RatingProfile | None
    query: Query
    """All that a list needs."""

    @property
    def personal(self) -> bool:
        """Whether the history held feedback on a trained item."""
        return len(self.taste.items) > 0

    @property
    def reach(self) -> Floats:
        return self.taste.factors


def blend(taste: Taste, tuning: Tuning, trend: Trend, rating: RatingModel | None, rater: RatingProfile | None) -> Query:
    """The query for a user's best items. A short history leans more on factors and on what is trending."""
    vector, prior_weight, weight, newness = NO_FLOATS, 1.0, factor_weight(taste, tuning), _newness(taste)
    if len(taste.items):
        vector = taste.factors * weight
        settled = tuning.prior + tuning.trend_prior * trend.liveliness
        prior_weight = settled + (tuning.newcomer_prior - settled) * newness
    like = NO_FLOATS, False, 0.0, 0.0
    if rating and rater:
        # Someone who would like hardly anything is measured against their own level, which keeps the bounds tight.
        pivot = rating.mean + rating.deviation * min(rater.bias + 0.5, 0)
        like = rater.vector, rater.rated > 0, tuning.like_slope / rating.deviation, pivot
    # A new item has no links, so its factor term stands in for them too.
    gain = 1 + _LINKS_AS_FACTORS * (1 - newness / 2) / weight
    return Query(vector, prior_weight, taste.items, taste.signals, *like, gain)


def factor_weight(taste: Taste, tuning: Tuning) -> float:
    return tuning.factor_weight + _NEWCOMER_FACTOR_WEIGHT * _newness(taste)


def _newness(taste: Taste) -> float:
    """1 for a history of one item, falling to 0 as it grows."""
    return (_NEWCOMER_ITEMS / (_NEWCOMER_ITEMS + max(len(taste.items) - 1, 0))) ** 2
