"""Content: how much an item's record reads like those of others. Items with little feedback borrow by it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldin_core.arrays import Floats, Mask, Rows
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.content import find_lenders, nearest, term_dots
from foldin_core.kernels.features import take_roots
from foldin_core.signals.signal import Candidates, Context
from foldin_core.signals.source import Source

LENDERS = 32
_RARITY_POWER, _LONE_TERM = 0.85, 0.5
_FAME_POWER = 0.05
_READ_ITEMS = 100
_USERS_FOR_TRUST = 20


def content_vectors(terms: SparseRows) -> SparseRows:
    """TF-IDF, of length 1, less the terms that only one item has."""
    _, columns, holders = np.unique(terms.columns, return_inverse=True, return_counts=True)
    rarity = (1 + np.log((1 + np.count_nonzero(terms.counts())) / (1 + holders))) ** _RARITY_POWER
    values = terms.values * np.where(holders > 1, rarity, rarity * _LONE_TERM).astype(np.float32)[columns]
    values /= np.sqrt(terms._replace(values=values**2).totals()).repeat(np.diff(terms.offsets))
    shared = np.cumsum(holders > 1, dtype=np.int32) - np.int32(1)
    return SparseRows(terms.offsets, shared[columns], values).select((holders > 1)[columns])


@dataclass(frozen=True, eq=False)
class Content:
    vectors: SparseRows

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        return cls(source.content) if source.content else None

    def features(self, views: tuple[str, ...]) -> list[str]:
        return [f"content {view}" for view in views]

    def offer(self, context: Context, candidates: Candidates) -> None:
        """The base score has offered what borrows from the history."""

    def describe(self, context: Context, candidates: Candidates, out: Floats) -> None:
        items, views = context.items[-_READ_ITEMS:], np.ascontiguousarray(context.views[:, -_READ_ITEMS:])
        out[:] = term_dots(self.vectors[:], items, views, candidates.rows).T
        take_roots(out)


class ContentIndex:
    """Finds items by their content. Of those that share only common terms, it prefers the ones with more users."""

    def __init__(self, vectors: SparseRows, users: Floats) -> None:
        self.users, self._vectors = users, vectors[:]
        order = np.argsort(-users, kind="stable").astype(np.int32)
        postings = vectors.take(order).transposed(vectors.columns.max(initial=0) + 1)
        self._postings = postings.offsets, order[postings.columns], postings.values
        self._can_lend, self._fame = users > 0, users ** np.float32(_FAME_POWER)
        self._ones: Floats = np.ones_like(users)
        self._doubts: Floats = np.subtract(
            1, np.sqrt(users.clip(max=_USERS_FOR_TRUST) / _USERS_FOR_TRUST), dtype=np.float32
        )
        self.has_terms: Mask = np.diff(vectors.offsets) > 0

    def nearest(self, items: Rows, weights: Floats, allowed: Mask) -> tuple[Rows, Floats]:
        """Up to 200 allowed items, best first, by the weighted sum of their cosines with ``items``."""
        return self._nearest(items, weights, allowed, self._ones)

    def similar(self, item: int, users: float, allowed: Mask) -> tuple[Rows, Floats, float]:
        """`nearest` to an item with that many users, and what to multiply its scores by audience by.

        Content counts for as much as feedback leaves in doubt, so for nothing between two well-known items.
        """
        trust, own = min(users / _USERS_FOR_TRUST, 1) ** 0.5, np.array([item], np.int32)
        scales = self._doubts if trust == 1 else self._ones
        rows, scores = self._nearest(own, self._ones[:1], allowed, scales)
        scores = np.minimum(scores / scales[rows], 1) * (1 - np.float32(trust) * (1 - self._doubts[rows]))
        return rows, scores, (1 + trust) / 2

    def lenders(self, items: Rows) -> tuple[Rows, Floats]:
        """For each item, the `LENDERS` most like it that have users, and what share of it each explains; 0 for none."""
        lenders, shares = np.zeros((len(items), LENDERS), np.int32), np.zeros((len(items), LENDERS), np.float32)
        find_lenders(self._vectors, self._postings, items, self._can_lend, self._fame, lenders, shares)
        return lenders, shares

    def _nearest(self, items: Rows, weights: Floats, allowed: Mask, scales: Floats) -> tuple[Rows, Floats]:
        known = items < len(self.users)
        sums = np.zeros(len(self.users), np.float32)
        return nearest(self._vectors, self._postings, items[known], weights[None, known], allowed, scales, sums)
