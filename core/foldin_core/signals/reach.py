"""Reach: will the user go for an item? The sum of a factor term and the links from their history."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

import numpy as np

from foldin_core.arrays import NO_FLOATS, Floats, Rows
from foldin_core.data.interactions import History
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.implicit import solve_row
from foldin_core.kernels.preferences import fade, grade, pair_weights
from foldin_core.tuning import Tuning

_Counts = TypeVar("_Counts", float, Floats)


class Factors(NamedTuple):
    """The items of implicit ALS, and what a fold-in on either side needs. The items' Gram matrix is diagonal."""

    vectors: Floats
    item_gram: Floats
    """That diagonal, times the weight of unobserved pairs."""
    user_gram: Floats
    """The users' whole Gram matrix, times the same weight."""
    user_ridge: float
    item_ridge: float


class Taste(NamedTuple):
    """A history as reach reads it, and the user's factors that follow from it."""

    items: Rows
    weights: Floats
    signals: Floats
    """How strongly each item asks for more of its kind; negative if it asks for less."""
    factors: Floats


class RatingScale(NamedTuple):
    mean: float
    deviation: float
    dislike: float
    """A rating below this is a dislike."""


def ridge_for(unit: float, counts: _Counts) -> _Counts:
    """The penalty on a row with this many pairs."""
    return cast(_Counts, unit * (counts + 1) ** 0.5)


@dataclass(frozen=True, eq=False)
class Reach:
    factors: Factors
    links: SparseRows
    typical_strength: float
    timed: bool
    """Whether the times in the training data told anything. If not, a history's times are not trusted either."""

    def weights(self, ratings: Floats, strengths: Floats, tuning: Tuning) -> Floats:
        return pair_weights(ratings, strengths, self.typical_strength, tuning.event_power)

    def fold_in(self, history: History, tuning: Tuning, scale: RatingScale | None) -> Taste:
        """Solve for the user's factors, with the items fixed. ``history`` holds trained items only, oldest first."""
        items, ratings, strengths, times = history
        weights = self.weights(ratings, strengths, tuning)
        signals = weights.copy()
        if self.timed and tuning.recency:
            fade(times, tuning.recency, tuning.recency_half_life, signals)
        if scale:
            grade(ratings, *scale, signals)
        return Taste(items, weights, signals, self._solve(items, weights, signals, self._no_pull))

    def fold_in_item(self, tastes: list[Taste], weights: Floats, users: int) -> Floats:
        """The mirror of `fold_in`, from a sample of an item's ``users``."""
        size = len(self.factors.item_gram)
        vectors = np.array([taste.factors for taste in tastes], np.float64).reshape(len(tastes), size)
        weighted = vectors.T * (weights * (users / max(len(tastes), 1)))
        system = self.factors.user_gram + weighted @ vectors + ridge_for(self.factors.item_ridge, users) * np.eye(size)
        return np.linalg.solve(system, weighted.sum(axis=1)).astype(np.float32)

    def contributions(self, taste: Taste, rows: Rows, vectors: Floats) -> tuple[Floats, Floats]:
        """What each item of the taste adds to each row's factor term, and to its link term."""
        responses = np.array(
            [self._solve(taste.items, taste.weights, NO_FLOATS, vector) for vector in vectors], np.float32
        )
        through_factors = responses.reshape(vectors.shape) @ self.factors.vectors[taste.items].T
        distinct, positions = np.unique(rows, return_inverse=True)
        through_links = np.zeros((len(distinct), len(taste.items)), np.float32)
        offsets, targets, values = self.links.take(taste.items)
        found = np.flatnonzero(np.isin(targets, distinct))
        through_links[distinct.searchsorted(targets[found]), offsets.searchsorted(found, "right") - 1] = values[found]
        return through_factors * taste.signals, through_links[positions] * taste.signals

    @cached_property
    def _no_pull(self) -> Floats:
        return np.zeros_like(self.factors.item_gram)

    def _solve(self, items: Rows, weights: Floats, signals: Floats, pull: Floats) -> Floats:
        """The user's system, with the right-hand side ``pull + Σ signal·vector``."""
        ridge = ridge_for(self.factors.user_ridge, len(items))
        return solve_row(self.factors.vectors, items, weights, self.factors.item_gram, ridge, signals, pull)
