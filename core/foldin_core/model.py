"""A trained model: the item side of everything, and the fold-ins and lists that it answers."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import NO_FLOATS, NO_ROWS, Floats, Mask, Rows
from foldin_core.data.interactions import History
from foldin_core.data.recent import HISTORY_LIMIT, ending_in, recent_part
from foldin_core.kernels.scan import rate
from foldin_core.ranking.diversity import diversify, pool_size
from foldin_core.ranking.item_set import SHORTEST_VECTOR, ItemSet
from foldin_core.ranking.new_items import NewItem, NewRows, fold_in_item
from foldin_core.ranking.pipeline import Pipeline
from foldin_core.ranking.profile import Profile, blend
from foldin_core.ranking.reasons import Evidence, strongest_reasons
from foldin_core.ranking.scorer import Scorer
from foldin_core.ranking.similarity import similarity_query
from foldin_core.ranking.top_n import Index, Query, best_rows
from foldin_core.ratings.model import NewRatingItems, Predictions, RatingModel, RatingProfile
from foldin_core.signals.baskets import Baskets
from foldin_core.signals.borrowing import Loans
from foldin_core.signals.demand import Demand
from foldin_core.signals.liking import Liking
from foldin_core.signals.reach import RatingScale, Reach
from foldin_core.signals.repeats import Repeats
from foldin_core.signals.signal import Signal
from foldin_core.signals.trend import Fresh
from foldin_core.signals.visit import Visit
from foldin_core.tuning import Tuning

Strategy = Literal["best", "rating", "trending", "popular"]

_STRATEGIES = get_args(Strategy)
_NO_RATINGS = "This model was trained without ratings, so it cannot predict them."
_COMPARED = 200_000
"""Beyond this many, the items with the fewest users are similar to another only if a link leads to them."""
_BY_PRIOR = Query(prior_weight=1.0)


class Ranked(NamedTuple):
    rows: Rows
    scores: Floats
    ratings: Floats
    """Clipped predictions; NaN without a rating model."""
    personal: Mask
    """Whether the user's own feedback is the main cause of each."""


@dataclass(frozen=True, eq=False)
class Model:
    """Immutable, and safe to call from several threads. Items are rows; ties go to the lower one."""

    reach: Reach
    trained: ItemSet
    rating: RatingModel | None = None
    signals: Mapping[str, Signal] = field(default_factory=dict)
    """Those of `FITTED_SIGNALS` that it has."""
    scorer: Scorer | None = None
    baskets: Baskets | None = None
    report: dict[str, Any] = field(default_factory=dict)
    new: NewRows | None = None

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

    def fold_in(self, history: History, items: Rows = NO_ROWS, at: int | None = None) -> Profile:
        """A pure function of the latest 1,000 items, and the latest 1,000 ratings.

        A new item counts as its stand-in, if it has one, and ``items``, the context of a list for the moment ``at``,
        as the latest feedback. Neither counts for predictions.
        """
        recent, new = recent_part(history, self.n_items), self.new
        rating = self.rating.solve_user(recent) if self.rating else None
        if new and history.items.max(initial=0) >= self.n_items:
            recent = recent_part(new.readable(history), self.n_rows)
        if len(items):
            longer = ending_in(recent, items, self.reach.typical_strength, int(time.time()) if at is None else at)
            recent = recent_part(new.readable(longer) if new else longer, self.n_rows)
        latest = recent.take(slice(-HISTORY_LIMIT, None)) if len(recent.items) > HISTORY_LIMIT else recent
        if new:
            latest = latest._replace(items=new.stand_ins.take(latest.items))
        reach = self.reach.fold_in(latest, self.tuning, self._scale)
        return blend(recent, reach, rating, self.tuning, self.trained.trend, self._scale)

    def predict(self, profile: Profile, rows: Rows) -> Predictions:
        """Ratings with 90% intervals. Row -1 is an unknown item."""
        rating, rating_profile = self._rating_side(profile)
        return rating.predict(rating_profile, rows, self.new_ratings)

    def rank(
        self,
        profile: Profile,
        n: int,
        *,
        at: int | None = None,
        strategy: Strategy = "best",
        allowed: Mask | None = None,
        exclude: Rows = NO_ROWS,
        diversity: float = 0.0,
    ) -> tuple[Rows, Floats]:
        """The top ``n`` of the rows that are allowed and not excluded, for the Unix time ``at`` or for now.

        A longer list extends a shorter one. Items of the history are not left out unless ``exclude`` holds them.
        """
        if strategy not in _STRATEGIES:
            raise ValueError(f"strategy must be one of {', '.join(_STRATEGIES)}, not {strategy!r}.")
        at, depth = int(time.time()) if at is None else at, self._depth(n, allowed, diversity)
        if strategy == "best":
            rows, scores = self.pipeline.best(profile, at, depth, allowed, exclude)
        else:
            query = Query(self._rating_side(profile)[1].vector) if strategy == "rating" else _BY_PRIOR
            rows, scores = best_rows(self._indexes(strategy), self.reach.links, query, depth, allowed, exclude)
        return self._varied(rows, scores, n, diversity)

    def recommend(
        self, profile: Profile, n: int, *, at: int | None = None, strategy: Strategy = "best", **options: Any
    ) -> Ranked:
        """`rank`, with what a list shows beside each row."""
        at = int(time.time()) if at is None else at
        rows, scores = self.rank(profile, n, at=at, strategy=strategy, **options)
        ratings = np.full(len(rows), np.nan, np.float32)
        if (rating := self.rating) and profile.rating:
            for part in self._parts:
                rate(part.first_row, part.rating_vectors, profile.rating.vector, rating.low, rating.high, rows, ratings)
        if strategy == "best" and profile.latest >= 0:
            return Ranked(rows, scores, ratings, self._evidence(profile, at, rows).personal())
        is_rated = strategy == "rating" and self._rating_side(profile)[1].rated > 0
        return Ranked(rows, scores, ratings, np.full(len(rows), is_rated))

    def diversify(self, rows: Rows, n: int, diversity: float) -> NDArray[np.intp]:
        """The positions of a varied list among ``rows``, which come best first: give `pool_size` of them, or all."""
        return diversify(self._vectors(rows[: pool_size(n)]), n, diversity)

    def explain(
        self,
        profile: Profile,
        rows: Rows,
        scores: Floats,
        *,
        at: int | None = None,
        strategy: Strategy = "best",
        allowed: Mask | None = None,
        count: int = 3,
    ) -> list[tuple[Rows, Floats]]:
        """For each of a list's distinct rows, the allowed items that gave most of its score, and how much each gave.

        Only an item that the user liked, or did not rate, is a reason.
        """
        if strategy == "best" and profile.latest >= 0:
            evidence = self._evidence(profile, int(time.time()) if at is None else at, rows)
            items, weights = profile.history.items[-len(evidence.items) :], evidence.shares() * scores[:, None]
        elif strategy == "rating":
            rating, rating_profile = self._rating_side(profile)
            history = profile.history.take(profile.history.items < self.n_items)
            items, weights = history.items, rating.contributions(history, rating_profile, rows, self.new_ratings)
        else:
            items, weights = NO_ROWS, np.empty((len(rows), 0), np.float32)
        if self._scale:
            weights[:, np.isin(items, profile.history.items[profile.history.ratings < self._scale.like])] = 0
        return strongest_reasons(rows, items, weights, allowed, count)

    def similar_items(
        self, row: int, n: int, *, allowed: Mask | None = None, exclude: Rows = NO_ROWS, diversity: float = 0.0
    ) -> tuple[Rows, Floats]:
        """The nearest items, with scores from -1 to 1; never the item itself, and none for an item without a vector."""
        part = next((part for part in self._parts if 0 <= row - part.first_row < len(part.counts)), None)
        if part is None or part.vectors.norms[row - part.first_row] < SHORTEST_VECTOR:
            return NO_ROWS, NO_FLOATS
        query, links = similarity_query(row, part, self.trained, self.reach.links)
        depth, exclude = self._depth(n, allowed, diversity), np.append(exclude, np.int32(row))
        rows, scores = best_rows(self._indexes("similar"), links, query, depth, allowed, exclude, _COMPARED)
        rows, scores = self._varied(rows, scores, n, diversity)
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
        return fold_in_item(self.trained, self.reach, self.rating, profiles, pairs, users)

    def with_new_items(self, items: Sequence[NewItem], loans: Loans | None = None) -> "Model":
        """A view in which these items, and no earlier new ones, follow the trained rows.

        ``loans`` has a row for each of them, and then one for each further item, which has no feedback.
        """
        loans = loans or Loans.none(len(items))
        return replace(self, new=NewRows.of(self.trained, self.rating, items, loans) if len(loans.lenders) else None)

    def with_scorer(self, scorer: Scorer | None) -> "Model":
        """Unless the scorer was learned from other features, on other data or by another release."""
        model = replace(self, scorer=scorer)
        return model if scorer and scorer.features == model.pipeline.features else replace(self, scorer=None)

    def advanced(self, users: Rows, pairs: History) -> "Model":
        """A view whose trends take in those of these users' pairs that came after training and are no dislikes."""
        until = self.trained.trend.until
        counts = (pairs.times > until) & (pairs.items >= 0) & (pairs.items < self.n_items)
        if self._scale:
            counts &= ~(pairs.ratings < self._scale.dislike)
        fresh = Fresh.of(users[counts], pairs.items[counts], pairs.times[counts], self.trained.counts.sum(), until)
        if not len(fresh.items):
            return self
        signals = {name: s.advanced(fresh) if isinstance(s, Demand) else s for name, s in self.signals.items()}
        return replace(self, trained=self.trained.advanced(fresh), signals=signals)

    def with_trends_of(self, other: "Model") -> "Model":
        """``other`` is a view of the same trained model."""
        new = self.new and self.new._replace(items=replace(self.new.items, trend=other.trained.trend, bounds={}))
        return replace(self, trained=other.trained, signals=other.signals, new=new)

    @cached_property
    def pipeline(self) -> Pipeline:
        # Repeats come first, so that the others offer only what the user has not had.
        signals: list[Signal] = [Repeats(), self.reach, Visit(), *([Liking(self.rating)] if self.rating else [])]
        follows_order = "transitions" in self.signals
        parts = self._indexes("best"), self.trained, self.reach, [*signals, *self.signals.values()]
        return Pipeline(*parts, follows_order, self.scorer, self.new and self.new.links)

    @cached_property
    def _parts(self) -> list[ItemSet]:
        return [self.trained, self.new.items] if self.new else [self.trained]

    @property
    def new_ratings(self) -> NewRatingItems | None:
        return self.new.ratings if self.new else None

    @cached_property
    def _indexes(self) -> Callable[[str], list[Index]]:
        parts = self._parts
        return cache(lambda kind: [part.index(kind) for part in parts])

    @cached_property
    def _scale(self) -> RatingScale | None:
        return RatingScale.of(self.rating) if self.rating else None

    def _depth(self, n: int, allowed: Mask | None, diversity: float) -> int:
        if allowed is not None and len(allowed) != self.n_rows:
            raise ValueError(f"allowed has {len(allowed)} entries, but the model has {self.n_rows} rows.")
        return min(pool_size(n) if diversity else n, self.n_rows)

    def _varied(self, rows: Rows, scores: Floats, n: int, diversity: float) -> tuple[Rows, Floats]:
        if not diversity:
            return rows, scores
        positions = self.diversify(rows, n, diversity)
        return rows[positions], scores[positions]

    def _evidence(self, profile: Profile, at: int, rows: Rows) -> Evidence:
        return Evidence.of(self.pipeline, profile, at, rows, self._vectors(rows))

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
