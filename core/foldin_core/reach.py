"""Reach: will the user go for an item? The sum of a factor term and the links from their history."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Floats, Rows
from foldin_core.interactions import History, latest
from foldin_core.kernels.implicit import solve_row
from foldin_core.sparse_rows import SparseRows
from foldin_core.tuning import Tuning

_LOWEST_WEIGHT, _HIGHEST_WEIGHT = 0.2, 4.0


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


def ridge_for(unit: float, counts: Floats | int) -> Floats:
    """The penalty on a row with this many pairs."""
    return np.asarray(unit * np.sqrt(counts + 1), np.float32)


def pair_weights(ratings: Floats, strengths: Floats, typical_strength: float, power: float) -> Floats:
    """The weight of each pair that has feedback. A rating counts as much as typical events do, and adds to them."""
    evidence = strengths * np.float32(1 / typical_strength) + (ratings == ratings)
    return np.asarray(np.minimum(np.maximum(evidence ** np.float32(power), _LOWEST_WEIGHT), _HIGHEST_WEIGHT))


@dataclass(frozen=True, eq=False)
class Reach:
    factors: Factors
    links: SparseRows
    typical_strength: float
    timed: bool
    """Whether the times in the training data told anything. If not, a history's times are not trusted either."""

    def fold_in(self, history: History, tuning: Tuning, approval: tuple[float, float] | None) -> Taste:
        """Solve for the user's factors, with the items fixed.

        ``approval`` is the rating below which an item is disliked, and the one above which it is liked.
        """
        items, ratings, strengths, times = self._usable(history)
        signals = weights = pair_weights(ratings, strengths, self.typical_strength, tuning.event_power)
        if self.timed and tuning.recency and len(items) and times[0] != times[-1]:
            # Items with equal times share the middle of their places.
            later = len(times) - (times.searchsorted(times, "left") + times.searchsorted(times, "right")) / 2
            fading = 0.5 ** (later / tuning.recency_half_life)
            signals = weights * (1 - tuning.recency + fading * (tuning.recency * len(times) / fading.sum())).astype(
                np.float32
            )
        if approval and np.count_nonzero(disliked := ratings < approval[0]):
            # People who like much also go for more of what they disliked. Someone who only dislikes does not.
            content = 1 - np.count_nonzero(ratings <= approval[1]) / len(items)
            signals = np.where(disliked, signals * np.float32(min(2 * content - 0.5, 1)), signals)
        return Taste(
            items, weights, signals, self._solve(items, weights, signals @ self.factors.vectors.take(items, axis=0))
        )

    def fold_in_item(self, tastes: list[Taste], weights: Floats, users: int) -> Floats:
        """The mirror of `fold_in`, from a sample of an item's ``users``."""
        size = len(self.factors.item_gram)
        vectors = np.array([taste.factors for taste in tastes], np.float64).reshape(len(tastes), size)
        weighted = vectors.T * (weights * (users / max(len(tastes), 1)))
        system = self.factors.user_gram + weighted @ vectors + ridge_for(self.factors.item_ridge, users) * np.eye(size)
        return np.linalg.solve(system, weighted.sum(axis=1)).astype(np.float32)

    def contributions(self, taste: Taste, rows: Rows, vectors: Floats) -> tuple[Floats, Floats]:
        """What each item of the taste adds to each row's factor term, and to its link term."""
        responses = np.array([self._solve(taste.items, taste.weights, vector) for vector in vectors], np.float32)
        through_factors = responses.reshape(vectors.shape) @ self.factors.vectors[taste.items].T
        distinct, positions = np.unique(rows, return_inverse=True)
        through_links = np.zeros((len(distinct), len(taste.items)), np.float32)
        offsets, targets, values = self.links.take(taste.items)
        found = np.flatnonzero(np.isin(targets, distinct))
        through_links[distinct.searchsorted(targets[found]), offsets.searchsorted(found, "right") - 1] = values[found]
        return through_factors * taste.signals, through_links[positions] * taste.signals

    def _usable(self, history: History) -> History:
        """The latest feedback on trained items, oldest first."""
        keep: NDArray[np.bool_] = history.items.view(np.uint32) < len(self.factors.vectors)
        keep &= (history.ratings == history.ratings) | (history.strengths > 0)
        return history.take(latest(history, keep))

    def _solve(self, items: Rows, weights: Floats, pull: Floats) -> Floats:
        ridge = np.float32(ridge_for(self.factors.user_ridge, len(items)))
        return solve_row(self.factors.vectors, items, weights, self.factors.item_gram, ridge, pull)
