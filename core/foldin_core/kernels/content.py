"""Comparing items by their terms. ``vectors`` and ``postings`` are the arrays of `SparseRows`, by item and by term."""

import numpy as np

from foldin_core.arrays import Floats, Mask, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import add_scaled
from foldin_core.kernels.heap import offer, sort_best_first

Sparse = tuple[Offsets, Rows, Floats]

_ITEMS_PER_TERM = 600
_SHORTLIST = 200
_RIDGE, _SWEEPS = np.float32(1), 30
_FAINT = np.float32(1e-3)


@kernel
def _slot(table: Rows, term: np.int32) -> np.uint64:
    """Where a hash table holds the term, or would."""
    last = np.uint64(len(table) - 1)
    slot = (np.uint64(term) * np.uint64(2_654_435_761) >> np.uint64(12)) & last
    while table[slot] != term and table[slot] >= 0:
        slot = (slot + np.uint64(1)) & last
    return np.uint64(slot)


@kernel
def _summed(vectors: Sparse, sources: Rows, weights: Floats) -> tuple[Rows, Rows, Floats]:
    """A hash table of the sources' terms, each one's place in the sums, and those for each row of ``weights``."""
    (offsets, terms, values), entries, size, count = vectors, 0, 16, 0
    for source in sources:
        entries += offsets[source + 1] - offsets[source]
    while size < 3 * entries:
        size *= 2
    table, places = np.full(size, -1, np.int32), np.empty(size, np.int32)
    sums = np.zeros((entries, len(weights)), np.float32)
    for n in range(len(sources)):
        for m in range(offsets[sources[n]], offsets[sources[n] + 1]):
            slot = _slot(table, terms[m])
            if table[slot] < 0:
                table[slot], places[slot] = terms[m], count
                count += 1
            for k in range(len(weights)):
                sums[places[slot], k] += weights[k, n] * values[m]
    return table, places, sums


@kernel
def term_dots(vectors: Sparse, sources: Rows, weights: Floats, rows: Rows) -> Floats:
    """``vectors[rows] @ (weights @ vectors[sources]).T``."""
    (offsets, terms, values), (table, places, sums) = vectors, _summed(vectors, sources, weights)
    dots = np.zeros((len(rows), len(weights)), np.float32)
    for n in range(len(rows)):
        for m in range(offsets[rows[n]], offsets[rows[n] + 1]):
            slot = _slot(table, terms[m])
            if table[slot] >= 0:
                for k in range(len(weights)):
                    dots[n, k] += sums[places[slot], k] * values[m]
    return dots


@kernel
def _best(rows: Rows, scores: Floats, scales: Floats, count: int) -> tuple[Rows, Floats]:
    best, best_scores = np.full(count, -1, np.int32), np.full(count, -np.inf, np.float32)
    for n in range(len(rows)):
        score = scores[n] * scales[rows[n]]
        if score >= best_scores[0] and score > _FAINT:
            offer(best_scores, best, score, rows[n])
    found = sort_best_first(best_scores, best)
    return best[:found], best_scores[:found]


@kernel
def nearest(
    vectors: Sparse, postings: Sparse, sources: Rows, weights: Floats, allowed: Mask, scales: Floats, sums: Floats
) -> tuple[Rows, Floats]:
    """Up to 200 allowed rows, not the sources, with the highest ``scales · vectors @ (weights @ vectors[sources]).T``.

    Only the first few hundred allowed items of a common term are looked at. ``sums`` is zeros, and is left so.
    """
    (offsets, items, values), (table, places, query) = postings, _summed(vectors, sources, weights)
    reached, count = np.empty(len(query) * _ITEMS_PER_TERM + 1, np.int32), 0
    for source in sources:
        sums[source] = -np.inf
    for slot in range(len(table)):
        if table[slot] < 0 or query[places[slot], 0] <= 0:
            continue
        weight, left = query[places[slot], 0], _ITEMS_PER_TERM
        for m in range(offsets[table[slot]], offsets[table[slot] + 1]):
            if allowed[items[m]]:
                reached[count] = items[m]
                count += sums[items[m]] == 0
                sums[items[m]] += weight * values[m]
                left -= 1
                if left == 0:
                    break
    rough = np.empty(count, np.float32)
    for n in range(count):
        rough[n], sums[reached[n]] = sums[reached[n]], 0
    for source in sources:
        sums[source] = 0
    shortlist, _ = _best(reached[:count], rough, scales, _SHORTLIST)
    return _best(shortlist, term_dots(vectors, sources, weights, shortlist).ravel(), scales, _SHORTLIST)


@kernel
def find_lenders(
    vectors: Sparse, postings: Sparse, items: Rows, allowed: Mask, scales: Floats, lenders: Rows, shares: Floats
) -> None:
    """For each item, its `nearest` and their shares in a non-negative ridge regression of its vector on theirs."""
    sums, one = np.zeros(len(allowed), np.float32), np.ones((1, 1), np.float32)
    for n in range(len(items)):
        rows, scores = nearest(vectors, postings, items[n : n + 1], one, allowed, scales, sums)
        size = min(len(rows), lenders.shape[1])
        gram, own = term_dots(vectors, rows[:size], np.eye(size, dtype=np.float32), rows[:size]), shares[n]
        for _ in range(_SWEEPS):
            for k in range(size):
                lenders[n, k], own[k], rest = rows[k], 0, scores[k] / scales[rows[k]]
                for other in range(size):
                    rest -= gram[k, other] * own[other]
                own[k] = max(rest, np.float32(0)) / (np.float32(1) + _RIDGE)


@kernel
def link_cosines(vectors: Sparse, offsets: Offsets, targets: Rows) -> Floats:
    """For each link, the cosine of its two ends."""
    cosines, one = np.empty(len(targets), np.float32), np.ones((1, 1), np.float32)
    for source in range(len(offsets) - 1):
        dots = term_dots(vectors, np.full(1, source, np.int32), one, targets[offsets[source] : offsets[source + 1]])
        for n in range(len(dots)):
            cosines[offsets[source] + n] = dots[n, 0]
    return cosines


@kernel
def add_borrowed(lent: Floats, lenders: Rows, shares: Floats, vectors: Floats) -> None:
    for n in range(len(vectors)):
        for k in range(lenders.shape[1]):
            if shares[n, k] > 0:
                add_scaled(vectors[n], shares[n, k], lent[lenders[n, k]])
