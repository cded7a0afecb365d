"""The top-N index: items arranged so that the best few for a query are found without scoring them all.

Every kind of list has a score of one form::

    scale_j · (query·vector_j + Σ_sources preference·link_j) + prior_weight · prior_j

times, if it is positive and the query has a rating vector, the chance that the user likes the item.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import EVERY_ROW, NO_FLOATS, NO_ROWS, Codes, Floats, Mask, Rows
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.codes import CODE_WIDTH
from foldin_core.kernels.heap import sort_best_first
from foldin_core.kernels.scan import scan
from foldin_core.kernels.simd import new_table, width_for

_ALL = 2**31
_NO_LIMITS = np.empty((0, 2), np.float32)
_SAFETY = np.float32(1.0001)
_LARGE, _SAMPLE_STEP = 20_000, 251
_BLOCK = 2048
_this_thread = threading.local()


class Query(NamedTuple):
    vector: Floats = NO_FLOATS
    """Empty for no factor term."""
    prior_weight: float = 0.0
    sources: Rows = NO_ROWS
    preferences: Floats = NO_FLOATS
    rating_vector: Floats = NO_FLOATS
    like_slope: float = 0.0
    """The chance of a like is the logistic function of this times the predicted rating less the pivot. 0 is none."""
    like_pivot: float = 0.0
    unlinked_gain: float = 1.0
    """What the vector is multiplied by for new items, to which no learned link leads."""


class Bounds(NamedTuple):
    """The bounds for one kind of list: ``query·vector ≤ query·centre + ‖query∘spread‖ ‖(vector - centre)/spread‖``."""

    table: Floats
    """For each item: its scale, that norm times the scale, and its prior."""
    frame: Floats
    """The centre and the spread."""
    order: Rows
    """The items, most promising first, or roughly so."""
    limits: Floats
    """For each place in that order, the highest scaled norm and the highest prior from there on."""

    @classmethod
    def of(cls, norms: Floats, scales: Floats, priors: Floats, frame: Floats) -> "Bounds":
        table = np.column_stack((scales, _SAFETY * norms * scales, priors))
        bounds = table[:, 1:]
        order = np.argsort(-(bounds / bounds.max(axis=0, initial=1e-30)).max(axis=1)).astype(np.int32)
        return cls(table, frame, order, np.maximum.accumulate(bounds[order[::-1]])[::-1].copy())

    @classmethod
    def scaled(cls, vectors: "Vectors", scales: Floats, priors: Floats) -> "Bounds":
        """For vectors around the origin."""
        spread = np.ones(vectors.exact.shape[1], np.float32)
        return cls.of(vectors.norms, scales, priors, np.stack((0 * spread, spread)))

    @classmethod
    def by_prior(cls, priors: Floats) -> "Bounds":
        return cls.of(0 * priors, 0 * priors, priors, np.empty((2, 0), np.float32))

    @classmethod
    def by_dot(cls, vectors: Floats) -> "Bounds":
        """For the plain dot product with vectors that share a large common part."""
        centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        offsets = vectors - centre
        spread = np.maximum(np.abs(offsets).max(axis=0), np.float32(1e-12))
        # The floor covers the rounding of the common part, which the bound adds up in another order.
        norms = np.maximum(row_norms(offsets / spread), np.float32(0.01))
        return cls.of(norms, np.ones_like(norms), np.zeros_like(norms), np.stack((centre, spread)))


class Vectors(NamedTuple):
    """Vectors with a copy a quarter the size, ``exact ≈ steps·codes``, that rules most items out."""

    exact: Floats
    norms: Floats
    codes: Codes
    """No rows if there is no such copy."""
    steps: Floats

    @classmethod
    def coded(cls, exact: Floats) -> "Vectors":
        codes = new_table(len(exact), width_for(CODE_WIDTH // 4)).view(np.int8)  # a row fills two cache lines
        steps = np.empty(len(exact), np.float32)
        for start in range(0, len(exact), _BLOCK):
            block = slice(start, start + _BLOCK)
            steps[block] = np.maximum(np.abs(exact[block]).max(axis=1) / 127, 1e-30)
            codes[block, : exact.shape[1]] = np.rint(exact[block] / steps[block, None])
        return cls(exact, row_norms(exact), codes, steps)

    @classmethod
    def plain(cls, exact: Floats) -> "Vectors":
        return cls(exact, NO_FLOATS, np.empty((0, 0), np.int8), NO_FLOATS)


class Index(NamedTuple):
    """The bounds of consecutive rows, with the arrays that their scores read."""

    first_row: int
    bounds: Bounds
    vectors: Vectors
    rating_vectors: Floats
    links: SparseRows | None = None
    """Those that lead here, unless it starts at row 0."""


def row_norms(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))


def best_rows(
    indexes: Sequence[Index],
    links: SparseRows,
    query: Query,
    n: int,
    allowed: Mask | None,
    exclude: Rows,
    most: int = _ALL,
) -> tuple[Rows, Floats]:
    """The top ``n`` rows and their scores, with ties by row. ``links`` lead to the index that starts at row 0.

    They are chosen from the linked items, and the ``most`` promising of the others.
    """
    if n <= 0:
        return NO_ROWS, NO_FLOATS
    scores, rows = np.empty(n, np.float32), np.empty(n, np.int32)
    scores.fill(-np.inf)
    rows.fill(-1)
    vector, prior_weight, sources, preferences, rating_vector, like_slope, like_pivot, unlinked_gain = query
    for first_row, (table, frame, order, limits), (vectors, _, codes, steps), rating_vectors, own_links in indexes:
        if first_row:
            vector, links, sources = query.vector * unlinked_gain, own_links or links, sources if own_links else NO_ROWS
        if allowed is not None and len(order) > _LARGE:
            own = allowed[first_row : first_row + len(order)]
            if np.count_nonzero(own[::_SAMPLE_STEP]) < len(order) // (32 * _SAMPLE_STEP):
                order, limits = own.nonzero()[0].astype(np.int32), _NO_LIMITS
        items = first_row, vectors, codes, steps, rating_vectors, table, frame, order, limits
        asked = vector, prior_weight, *links, sources, preferences, rating_vector, like_slope, like_pivot
        eligible = EVERY_ROW if allowed is None else allowed, exclude, most
        scan(*(*items, *asked, *eligible, _zeros(len(table)), scores, rows))
    count = sort_best_first(scores, rows)
    return rows[:count], scores[:count]


def _zeros(size: int) -> Floats:
    """At least this many, for a scan to borrow. Making them anew would cost more than most scans do."""
    zeros: Floats = getattr(_this_thread, "zeros", NO_FLOATS)
    if len(zeros) < size:
        zeros = _this_thread.zeros = np.zeros(size, np.float32)
    return zeros
