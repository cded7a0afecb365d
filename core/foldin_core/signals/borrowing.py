"""An item with little feedback borrows from the trained items that its record resembles: its lenders."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import run_tasks
from foldin_core.kernels.content import add_borrowed
from foldin_core.kernels.features import LINKS_PER_ITEM
from foldin_core.signals.content import LENDERS, ContentIndex

MOST_BORROWERS = 50_000
_USERS_FOR_HALF, _MOST_USERS = 5, 50
_LINK_WEIGHT = 0.7
_LEAST_EXPLAINED = 0.2


class Loans(NamedTuple):
    """A row for each borrower, as `ContentIndex.lenders` gives them."""

    lenders: Rows
    shares: Floats

    @classmethod
    def none(cls, borrowers: int) -> "Loans":
        return cls(np.zeros((borrowers, LENDERS), np.int32), np.zeros((borrowers, LENDERS), np.float32))

    def repaid(self, users: Floats) -> "Loans":
        """The more users a borrower has, the less it borrows."""
        return self._replace(shares=np.divide(self.shares, 1 + users[:, None] / _USERS_FOR_HALF, dtype=np.float32))

    def owed(self, weight: float) -> SparseRows:
        """Links from each borrower to its lenders."""
        offsets = np.arange(len(self.lenders) + 1) * LENDERS
        owed = SparseRows(offsets, self.lenders.ravel(), self.shares.ravel() * np.float32(weight))
        return owed.select(owed.values > 0)

    def links(self, n_lenders: int, weight: float) -> SparseRows:
        """From each lender to the borrowers that owe it most."""
        return self.owed(weight).transposed(n_lenders).strongest(LINKS_PER_ITEM)

    def stand_ins(self) -> Rows:
        """The lender that is most like each borrower; -1 if its lenders explain too little of it."""
        return np.where(self.shares.sum(axis=1) >= _LEAST_EXPLAINED, self.lenders[:, 0], np.int32(-1))


def borrow(
    factors: Floats, links: SparseRows, content: SparseRows, users: Floats, recent: Floats, pool: Executor
) -> SparseRows:
    """Add to the factors of the trained items that have few users, and return the links with what they borrow.

    If there are too many such items, it takes those whose feedback is the most recent.
    """
    index = ContentIndex(content, users)
    borrowers = np.flatnonzero(index.has_terms & (users <= _MOST_USERS)).astype(np.int32)
    freshness = recent[borrowers] / users[borrowers].clip(1)
    borrowers = np.sort(borrowers[np.argsort(-freshness, kind="stable")[:MOST_BORROWERS]])
    found = run_tasks(pool, index.lenders, np.array_split(borrowers, 1 + len(borrowers) // 2000))
    loans = Loans(*map(np.concatenate, zip(*found, strict=True))).repaid(users[borrowers])
    # What stands in for an item's own factors and links is given up sooner than the links that lead to it.
    loans_of_few, vectors = loans.repaid(users[borrowers]), factors[borrowers]
    add_borrowed(factors, *loans_of_few, vectors)
    factors[borrowers] = vectors
    inward = loans.links(len(users), _LINK_WEIGHT)
    outward = loans_of_few.owed(_LINK_WEIGHT)
    sizes = np.zeros(len(users), np.int64)
    sizes[borrowers] = np.diff(outward.offsets)
    borrowed = inward._replace(columns=borrowers[inward.columns]).beside(
        outward._replace(offsets=np.append(0, sizes.cumsum()))
    )
    return links.beside(borrowed.strongest(LINKS_PER_ITEM))
