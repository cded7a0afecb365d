"""Reach: will the user go for an item? The sum of a factor term and the links from their history."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import NO_FLOATS, Floats, Rows
from foldin_core.data.interactions import History
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.features import dots, take_roots, vector_sums
from foldin_core.kernels.implicit import solve_row
from foldin_core.kernels.preferences import fade, grade, pair_weights
from foldin_core.ratings.model import RatingModel
from foldin_core.signals.factors import Factors, ridge_for
from foldin_core.signals.signal import Candidates, Context
from foldin_core.tuning import Tuning

_DISLIKE = 1.0
"""What a lone dislike takes, in likes. Several share it, or they would cancel a long history's taste."""


class ReachProfile(NamedTuple):
    """A history as reach reads it, and the user's factors that follow from it."""

    items: Rows
    weights: Floats
    likes: Floats
    """The weights, graded by rating; 0 for a dislike."""
    preferences: Floats
    """How strongly each item asks for more of its kind, the more the later it came; negative for a dislike."""
    factors: Floats


class RatingScale(NamedTuple):
    mean: float
    deviation: float
    dislike: float
    """A rating below this is a dislike."""
    like: float
    """A rating from this up is a like."""

    @classmethod
    def of(cls, model: RatingModel) -> "RatingScale":
        dislike = max(model.mean - model.deviation, (model.mean + model.low) / 2)
        like = min(model.mean, model.low + 0.65 * (model.high - model.low))
        return cls(model.mean, model.deviation, dislike, max(dislike, like))


@dataclass(frozen=True, eq=False)
class Reach:
    factors: Factors
    links: SparseRows
    typical_strength: float
    timed: bool
    """Whether the times in the training data told anything. If not, a history's times are not trusted either."""
    usual_ties: Floats = field(default_factory=NO_FLOATS.copy)
    """For each item, its reach from one item of an average history. Models of 0.1.0 have none."""

    def with_usual_ties(self, counts: Floats, factor_weight: float) -> "Reach":
        (offsets, targets, values), vectors = self.links, self.factors.vectors
        shares = counts / counts.sum()
        linked = np.bincount(targets, values * np.repeat(shares, np.diff(offsets)), len(counts))
        pulled = vectors @ (shares @ vectors * self._inverse_gram)
        return replace(self, usual_ties=(linked + factor_weight * pulled).astype(np.float32))

    def weights(self, ratings: Floats, strengths: Floats, tuning: Tuning) -> Floats:
        return pair_weights(ratings, strengths, self.typical_strength, tuning.event_power)

    def fold_in(self, history: History, tuning: Tuning, scale: RatingScale | None) -> ReachProfile:
        """Solve for the user's factors, with the items fixed. ``history`` holds trained items only, oldest first."""
        items, ratings, strengths, times = history[:4]
        weights = self.weights(ratings, strengths, tuning)
        likes = weights.copy()
        if scale:
            grade(ratings, *scale[:3], likes)
        preferences = likes.copy()
        if self.timed and tuning.recency:
            fade(times, tuning.recency, tuning.recency_half_life, preferences)
        if dislikes := len(likes) - np.count_nonzero(likes):
            preferences[likes == 0] = -_DISLIKE / dislikes**0.5
        ridge = ridge_for(self.factors.user_ridge, len(items))
        factors = solve_row(self.factors.vectors, items, weights, self.factors.item_gram, ridge, preferences)
        return ReachProfile(items, weights, likes, preferences, factors)

    def fold_in_item(self, profiles: list[ReachProfile], weights: Floats, users: int) -> Floats:
        """The mirror of `fold_in`, from a sample of an item's ``users``."""
        size = len(self.factors.item_gram)
        vectors = np.array([profile.factors for profile in profiles], np.float64).reshape(len(profiles), size)
        weighted = vectors.T * (weights * (users / max(len(profiles), 1)))
        system = self.factors.user_gram + weighted @ vectors + ridge_for(self.factors.item_ridge, users) * np.eye(size)
        return np.linalg.solve(system, weighted.sum(axis=1)).astype(np.float32)

    def features(self, views: tuple[str, ...]) -> list[str]:
        return [*(f"{term} {view}" for term in ("links", "factors") for view in views), "factors solved"]

    def offer(self, context: Context, candidates: Candidates) -> None:
        """The base score has offered its best already."""

    def describe(self, context: Context, candidates: Candidates, out: Floats) -> None:
        items, views = context.items, context.views
        candidates.sum_links(self.links, items, views, out[: len(views)])
        dots(self.pulls(items, views), self.factors.vectors, candidates.rows, out[len(views) : -1])
        dots(context.factors[None], self.factors.vectors, candidates.rows, out[-1:])
        take_roots(out)

    def pulls(self, items: Rows, weights: Floats) -> Floats:
        """For each row of weights, about the factors that a fold-in would give: the first step of its solve."""
        return vector_sums(self.factors.vectors, items, weights) * self._inverse_gram

    @cached_property
    def _inverse_gram(self) -> Floats:
        return np.asarray(1 / (self.factors.item_gram + np.float32(ridge_for(self.factors.user_ridge, 3))))
