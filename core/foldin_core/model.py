"""A trained model: the item side of everything, and the fold-ins and lists that it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import NO_FLOATS, NO_ROWS, Floats, Mask, Rows
from foldin_core.data.interactions import History
from foldin_core.data.recent import HISTORY_LIMIT, recent_part
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.scan import rate
from foldin_core.ranking.diversity import diversify, pool_size
from foldin_core.ranking.item_set import SHORTEST_VECTOR, ItemSet
from foldin_core.ranking.profile import Profile, blend, factor_weight
from foldin_core.ranking.reasons import strongest_reasons
from foldin_core.ranking.similarity import similarity_query
from foldin_core.ranking.top_n import Index, Query, Vectors, best_rows
from foldin_core.ratings.model import NewRatingItem, NewRatingItems, Predictions, RatingModel, RatingProfile
from foldin_core.signals.reach import RatingScale, Reach, ReachProfile
from foldin_core.tuning import Tuning

Strategy = Literal["best", "rating", "trending", "popular"]

_STRATEGIES = get_args(Strategy)
_NO_RATINGS = "This model was trained without ratings, so it cannot predict them."
_BY_PRIOR = Query(prior_weight=1.0)


class Ranked(NamedTuple):
    rows: Rows
    scores: Floats
    ratings: Floats
    """Clipped predictions; NaN without a rating model."""
    personal: bool


class NewItem(NamedTuple):
    """An item that is newer than the model."""

    vector: Floats
    rating: NewRatingItem | None
    users: int
    recent: float


@dataclass(frozen=True, eq=False)
class Model:
    """Immutable, and safe to call from several threads. Items are rows; ties go to the lower one."""

    reach: Reach
    trained: ItemSet
    rating: RatingModel | None = None
    report: dict[str, Any] = field(default_factory=dict)
    new: ItemSet | None = None
    new_ratings: NewRatingItems | None = None

    @cached_property
    def tuning(self) -> Tuning:
        return self.trained.tuning

    @cached_property
    def n_items(self) -> int:
        """The rows that were trained."""
        return len(self.trained.counts)

    @cached_property
    def n_rows(self) -> int:
        """Those and the new items."""
        return sum(len(part.counts) for part in self._parts)

    def fold_in(self, history: History) -> Profile:
        """A pure function of the latest 1,000 items, and the latest 1,000 ratings. Only trained items count."""
        recent = recent_part(history, self.n_items)
        return self.profile_of(
            recent, self.reach_profile(recent), self.rating.solve_user(recent) if self.rating else None
        )

    def reach_profile(self, recent: History) -> ReachProfile:
        """The reach part of a fold-in, for a history's `recent_part`."""
        if len(recent.items) > HISTORY_LIMIT:
            recent = recent.take(slice(-HISTORY_LIMIT, None))
        return self.reach.fold_in(recent, self.tuning, self._scale)

    def profile_of(self, history: History, reach: ReachProfile, rating: RatingProfile | None) -> Profile:
        return Profile(history, reach, rating, blend(reach, rating, self.tuning, self.trained.trend, self._scale))

    def predict(self, profile: Profile, rows: Rows) -> Predictions:
        """Ratings with 90% intervals. Row -1 is an unknown item."""
        rating, rating_profile = self._rating_side(profile)
        return rating.predict(rating_profile, rows, self.new_ratings)

    def recommend(
        self,
        query: Query,
        n: int,
        *,
        strategy: Strategy = "best",
        allowed: Mask | None = None,
        exclude: Rows = NO_ROWS,
        diversity: float = 0.0,
    ) -> Ranked:
        """For a profile's query, the exact top ``n`` of the rows that are allowed and not excluded.

        A longer list extends a shorter one. Items of the history are not left out unless ``exclude`` holds them.
        """
        if strategy not in _STRATEGIES:
            raise ValueError(f"strategy must be one of {', '.join(_STRATEGIES)}, not {strategy!r}.")
        if strategy == "best":
            wanted, personal = query, len(query.sources) > 0
        elif strategy == "rating":
            if self.rating is None:
                raise ValueError(_NO_RATINGS)
            wanted, personal = Query(query.rating_vector), query.rated
        else:
            wanted, personal = _BY_PRIOR, False
        rows, scores = self._top(strategy, wanted, self.reach.links, n, allowed, exclude, diversity)
        ratings = np.empty(len(rows), np.float32)
        if (rating := self.rating) and len(query.rating_vector):
            for part in self._parts:
                rate(part.first_row, part.rating_vectors, query.rating_vector, rating.low, rating.high, rows, ratings)
        else:
            ratings.fill(np.nan)
        return Ranked(rows, scores, ratings, personal)

    def diversify(self, rows: Rows, scores: Floats, n: int, diversity: float) -> NDArray[np.intp]:
        """The positions of a varied list among ``rows``, which come best first: give `pool_size` of them, or all."""
        return diversify(self._vectors(rows[: pool_size(n)]), scores, n, diversity)

    def explain(
        self, profile: Profile, rows: Rows, *, strategy: Strategy = "best", allowed: Mask | None = None, count: int = 3
    ) -> list[tuple[Rows, Floats]]:
        """For each row, the allowed items of the history that raised its reach or its rating most, and by how much.

        An item that the user disliked is no reason.
        """
        if strategy == "best":
            items = profile.reach.items
            through_factors, through_links = self.reach.contributions(profile.reach, rows, self._vectors(rows))
            weights = np.float32(factor_weight(profile.reach, self.tuning)) * through_factors + through_links
        elif strategy == "rating":
            rating, rating_profile = self._rating_side(profile)
            items = profile.history.items
            weights = rating.contributions(profile.history, rating_profile, rows, self.new_ratings)
        else:
            items, weights = NO_ROWS, np.empty((len(rows), 0), np.float32)
        if self._scale:
            disliked = profile.history.items[profile.history.ratings < self._scale.dislike]
            weights[:, np.isin(items, disliked)] = 0
        return strongest_reasons(rows, items, weights, allowed, count)

    def similar_items(
        self, row: int, n: int, *, allowed: Mask | None = None, exclude: Rows = NO_ROWS, diversity: float = 0.0
    ) -> tuple[Rows, Floats]:
        """The nearest items, with scores from -1 to 1; never the item itself, and none for an item without feedback."""
        part = next((part for part in self._parts if 0 <= row - part.first_row < len(part.counts)), None)
        if part is None or part.vectors.norms[row - part.first_row] < SHORTEST_VECTOR:
            return NO_ROWS, NO_FLOATS
        query, links = similarity_query(row, part, self.trained, self.reach.links)
        rows, scores = self._top("similar", query, links, n, allowed, np.append(exclude, np.int32(row)), diversity)
        # A product of several shares is small even for a sequel; its root reads more like a cosine.
        return rows, np.copysign(np.sqrt(np.minimum(np.abs(scores), 1)), scores)

    def item_embedding(self, row: int) -> dict[str, Any]:
        rating = self.rating.item_embedding(row, self.new_ratings) if self.rating else None
        return self._embedding(rating, self._vectors(np.array([row], np.int32))[0])

    def user_embedding(self, profile: Profile) -> dict[str, Any]:
        rating = self.rating.user_embedding(profile.rating) if self.rating and profile.rating else None
        return self._embedding(rating, profile.reach.factors)

    def fold_in_item(self, profiles: Sequence[Profile], pairs: History, users: int) -> NewItem:
        """The mirror of `fold_in`, from the profiles and pairs of some of the ``users`` who touched a new item."""
        _, ratings, strengths, times = pairs[:4]
        # A visitor chooses how strong their events are, so none counts for more than a typical user does.
        weights = np.minimum(self.reach.weights(ratings, strengths, self.tuning), 1)
        vector = self.reach.fold_in_item([profile.reach for profile in profiles], weights, users)
        rating_profiles = [profile.rating for profile in profiles if profile.rating]
        rating = self.rating.fold_in_item(rating_profiles, ratings) if self.rating else None
        trend = self.trained.trend
        fresh = np.where(times > 0, times >= trend.horizon, trend.recent_share)
        return NewItem(vector, rating, users, users * float(fresh.sum()) / max(len(times), 1))

    def with_new_items(self, items: Sequence[NewItem]) -> "Model":
        """A view in which these items, and no earlier new ones, follow the trained rows. Profiles stay valid."""
        if not items:
            return replace(self, new=None, new_ratings=None)
        rated = [item.rating for item in items if item.rating]
        ratings = NewRatingItems.stack(self.rating, rated) if self.rating else None
        new = ItemSet(
            self.n_items,
            Vectors.coded(np.array([item.vector for item in items], np.float32)),
            ratings.item_vectors if ratings else np.empty((len(items), 0), np.float32),
            np.array([item.users for item in items], np.float32),
            np.array([item.recent for item in items], np.float32),
            self.trained.trend,
            self.tuning,
        )
        return replace(self, new=new, new_ratings=ratings)

    @cached_property
    def _parts(self) -> list[ItemSet]:
        return [self.trained, self.new] if self.new else [self.trained]

    @cached_property
    def _indexes(self) -> dict[str, list[Index]]:
        return {}

    @cached_property
    def _scale(self) -> RatingScale | None:
        if self.rating is None:
            return None
        mean, deviation = self.rating.mean, self.rating.deviation
        return RatingScale(mean, deviation, max(mean - deviation, (mean + self.rating.low) / 2))

    def _top(
        self, kind: str, query: Query, links: SparseRows, n: int, allowed: Mask | None, exclude: Rows, diversity: float
    ) -> tuple[Rows, Floats]:
        if kind not in self._indexes:
            self._indexes[kind] = [part.index(kind) for part in self._parts]
        if allowed is not None and len(allowed) != self.n_rows:
            raise ValueError(f"allowed has {len(allowed)} entries, but the model has {self.n_rows} rows.")
        wanted = min(pool_size(n) if diversity else n, self.n_rows)
        rows, scores = best_rows(self._indexes[kind], links, query, wanted, allowed, exclude)
        if not diversity:
            return rows, scores
        positions = self.diversify(rows, scores, n, diversity)
        return rows[positions], scores[positions]

    def _vectors(self, rows: Rows) -> Floats:
        """Zeros for a row that the model does not have."""
        vectors = np.zeros((len(rows), self.trained.vectors.exact.shape[1]), np.float32)
        for part in self._parts:
            own = (rows >= part.first_row) & (rows < part.first_row + len(part.counts))
            vectors[own] = part.vectors.exact[rows[own] - part.first_row]
        return vectors

    def _rating_side(self, profile: Profile) -> tuple[RatingModel, RatingProfile]:
        if self.rating is None or profile.rating is None:
            raise ValueError(_NO_RATINGS)
        return self.rating, profile.rating

    def _embedding(self, rating: tuple[Floats, float] | None, reach: Floats) -> dict[str, Any]:
        parts = None
        if self.rating and rating:
            parts = {"factors": rating[0].tolist(), "bias": rating[1], "global_mean": self.rating.offset}
        return {"rating": parts, "reach": {"factors": reach.tolist()}}
