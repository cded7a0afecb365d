"""What a model makes of one user's history."""

from typing import NamedTuple

from foldin_core.arrays import NO_FLOATS
from foldin_core.data.interactions import History
from foldin_core.ranking.top_n import Query
from foldin_core.ratings.model import RatingProfile
from foldin_core.signals.reach import RatingScale, ReachProfile
from foldin_core.signals.trend import Trend
from foldin_core.tuning import Tuning

_NEWCOMER_ITEMS = 16
_NEWCOMER_FACTOR_WEIGHT = 1.0
_LINKS_AS_FACTORS = 0.9


class Profile(NamedTuple):
    history: History
    """Its `recent_part`."""
    reach: ReachProfile
    rating: RatingProfile | None
    query: Query
    """For the base score."""
    factor_weight: float
    """The factors' part in it."""
    latest: int
    """The time of the latest feedback that is no dislike; 0 if that is unknown, and -1 if there is none."""

    @property
    def personal(self) -> bool:
        """Whether the history held feedback on a trained item."""
        return len(self.reach.items) > 0


def blend(
    history: History,
    reach: ReachProfile,
    rating: RatingProfile | None,
    tuning: Tuning,
    trend: Trend,
    scale: RatingScale | None,
) -> Profile:
    """The fold-ins, with their query for the base score. A short history leans more on factors and on the trend."""
    newness = (_NEWCOMER_ITEMS / (_NEWCOMER_ITEMS + max(len(reach.items) - 1, 0))) ** 2
    weight = tuning.factor_weight + _NEWCOMER_FACTOR_WEIGHT * newness
    vector, prior_weight = NO_FLOATS, 1.0
    if len(reach.items):
        vector = reach.factors * weight
        settled = tuning.prior + tuning.trend_prior * trend.liveliness
        prior_weight = settled + (tuning.newcomer_prior - settled) * newness
    like = NO_FLOATS, 0.0, 0.0
    if scale and rating:
        # Someone who would like hardly anything is measured against their own level, which keeps the bounds tight.
        pivot = scale.mean + scale.deviation * min(rating.bias + 0.5, 0)
        like = rating.vector, tuning.like_slope / scale.deviation, pivot
    # A new item has no links, so its factor term stands in for them too.
    gain = 1 + _LINKS_AS_FACTORS * (1 - newness / 2) / weight
    query, liked = Query(vector, prior_weight, reach.items, reach.preferences, *like, gain), reach.likes.nonzero()[0]
    latest = int(history.times[liked[-1] - len(reach.items)]) if len(liked) else -1
    return Profile(history, reach, rating, query, weight, latest)
