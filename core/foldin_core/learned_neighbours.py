"""Item-to-item links: each item is a non-negative ridge regression on its nearest items."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Floats, Mask, Offsets
from foldin_core.kernels.item_links import find_nearest, keep_strongest, learn_weights
from foldin_core.sparse_rows import SparseRows
from foldin_core.threads import for_row_blocks

NEAREST = 64
_RIDGE_PER_USER = 0.2


class Overlaps(NamedTuple):
    """What is kept of the items' Gram matrix; `foldin_core.kernels.item_links` explains the parts."""

    nearest: SparseRows
    roots: Floats
    cutoffs: Floats


def count_overlaps(by_user: SparseRows, by_item: SparseRows, pool: Executor) -> Overlaps:
    """Count the users that items share. A user counts for less the more items they have, by the square root."""
    activity, counts = by_user.counts(), np.diff(by_item.offsets)
    user_weights = (activity + 5) ** np.float32(-0.5)
    user_weights *= activity.sum(dtype=np.float64) / (user_weights * activity).sum(dtype=np.float64)
    weighted = by_item._replace(values=by_item.values * user_weights[by_item.columns])
    squares = np.zeros(len(counts), np.float32)
    squares[counts > 0] = np.add.reduceat(weighted.values * by_item.values, by_item.offsets[:-1][counts > 0])
    # An item with few users cannot tell many neighbours apart, and this keeps the work in proportion to the pairs.
    places = np.concatenate(([0], np.cumsum(np.minimum(10 * counts, NEAREST))))
    nearest, roots, cutoffs = _empty_lists(places), np.sqrt(squares), np.zeros_like(squares)
    arguments = weighted, by_user, roots, nearest, cutoffs
    for_row_blocks(pool, by_item.offsets, lambda first, last: find_nearest(first, last, *arguments))
    return Overlaps(nearest, roots, cutoffs)


def learn_links(overlaps: Overlaps, ridge: float, pool: Executor) -> SparseRows:
    """For each item, what having it adds to the score of others. Only its strongest links are kept."""
    nearest, roots, cutoffs = overlaps
    weights = np.zeros_like(nearest.values)
    arguments = nearest, roots, cutoffs, ridge + _RIDGE_PER_USER * roots**2, weights
    for_row_blocks(pool, nearest.offsets, lambda first, last: learn_weights(first, last, *arguments))
    links = _select(nearest._replace(values=weights), weights > 0).transposed(len(roots))
    kept = _empty_lists(nearest.offsets)
    for_row_blocks(pool, links.offsets, lambda first, last: keep_strongest(first, last, links, kept))
    return _select(kept, kept.columns >= 0)


def _empty_lists(places: Offsets) -> SparseRows:
    return SparseRows(places, np.full(places[-1], -1, np.int32), np.full(places[-1], -np.inf, np.float32))


def _select(lists: SparseRows, keep: Mask) -> SparseRows:
    kept = np.flatnonzero(keep)
    return SparseRows(kept.searchsorted(lists.offsets), lists.columns[kept], lists.values[kept])
