"""Reach: will the user go for an item? The sum of a factor term and the links from their history."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import NO_FLOATS, Floats, Rows
from foldin_core.data.interactions import History
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.implicit import solve_row
from foldin_core.kernels.preferences import fade, grade, pair_weights
from foldin_core.signals.factors import Factors, ridge_for
from foldin_core.tuning import Tuning


class ReachProfile(NamedTuple):
    """A history as reach reads it, and the user's factors that follow from it."""

    items: Rows
    weights: Floats
    preferences: Floats
    """How strongly each item asks for more of its kind; negative if it asks for less."""
    factors: Floats


class RatingScale(NamedTuple):
    mean: float
    deviation: float
    dislike: float
    """A rating below this is a dislike."""


@dataclass(frozen=True, eq=False)
class Reach:
    factors: Factors
    links: SparseRows
    typical_strength: float
    timed: bool
    """Whether the times in the training data told anything. If not, a history's times are not trusted either."""

    def weights(self, ratings: Floats, strengths: Floats, tuning: Tuning) -> Floats:
        return pair_weights(ratings, strengths, self.typical_strength, tuning.event_power)

    def fold_in(self, history: History, tuning: Tuning, scale: RatingScale | None) -> ReachProfile:
        """Solve for the user's factors, with the items fixed. ``history`` holds trained items only, oldest first."""
        items, ratings, strengths, times = history[:4]
        weights = self.weights(ratings, strengths, tuning)
        preferences = weights.copy()
        if self.timed and tuning.recency:
            fade(times, tuning.recency, tuning.recency_half_life, preferences)
        if scale:
            grade(ratings, *scale, preferences)
        return ReachProfile(items, weights, preferences, self._solve(items, weights, preferences, self._no_pull))

    def fold_in_item(self, profiles: list[ReachProfile], weights: Floats, users: int) -> Floats:
        """The mirror of `fold_in`, from a sample of an item's ``users``."""
        size = len(self.factors.item_gram)
        vectors = np.array([profile.factors for profile in profiles], np.float64).reshape(len(profiles), size)
        weighted = vectors.T * (weights * (users / max(len(profiles), 1)))
        system = self.factors.user_gram + weighted @ vectors + ridge_for(self.factors.item_ridge, users) * np.eye(size)
        return np.linalg.solve(system, weighted.sum(axis=1)).astype(np.float32)

    def contributions(self, profile: ReachProfile, rows: Rows, vectors: Floats) -> tuple[Floats, Floats]:
        """What each item of the profile adds to each row's factor term, and to its link term."""
        responses = np.array(
            [self._solve(profile.items, profile.weights, NO_FLOATS, vector) for vector in vectors], np.float32
        )
        through_factors = responses.reshape(vectors.shape) @ self.factors.vectors[profile.items].T
        distinct, positions = np.unique(rows, return_inverse=True)
        through_links = np.zeros((len(distinct), len(profile.items)), np.float32)
        offsets, targets, values = self.links.take(profile.items)
        found = np.flatnonzero(np.isin(targets, distinct))
        through_links[distinct.searchsorted(targets[found]), offsets.searchsorted(found, "right") - 1] = values[found]
        return through_factors * profile.preferences, through_links[positions] * profile.preferences

    @cached_property
    def _no_pull(self) -> Floats:
        return np.zeros_like(self.factors.item_gram)

    def _solve(self, items: Rows, weights: Floats, preferences: Floats, pull: Floats) -> Floats:
        """The user's system, with the right-hand side ``pull + Σ preference·vector``."""
        ridge = ridge_for(self.factors.user_ridge, len(items))
        return solve_row(self.factors.vectors, items, weights, self.factors.item_gram, ridge, preferences, pull)
