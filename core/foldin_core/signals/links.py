"""Item-to-item links: each item is a non-negative ridge regression on its nearest items."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Floats, Offsets, Rows
from foldin_core.data.blocks import Matrix, Own
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import for_row_blocks, ranking_blocks
from foldin_core.kernels.features import LINKS_PER_ITEM
from foldin_core.kernels.links import find_nearest, finish_lists, keep_strongest, learn_weights

_RIDGE, _RIDGE_PER_USER = 10.0, 0.2


class Overlaps(NamedTuple):
    """What is kept of the items' Gram matrix; `foldin_core.kernels.links` explains the parts."""

    nearest: SparseRows
    roots: Floats
    cutoffs: Floats


def count_overlaps(by_user: Matrix, by_item: Matrix, pool: Executor) -> Overlaps:
    """Count the users that items share. A user counts for less the more items they have, by the square root."""
    activity, counts = by_user.counts(), np.diff(by_item.offsets)
    user_weights = (activity + 5) ** np.float32(-0.5)
    user_weights *= activity.sum(dtype=np.float64) / (user_weights * activity).sum(dtype=np.float64)
    blocks = ranking_blocks(by_item.offsets)
    roots = np.sqrt(np.concatenate(by_item.map(pool, blocks, _squares, user_weights)))
    # An item with few users cannot tell many neighbours apart, and this keeps the work in proportion to the pairs.
    places = np.concatenate(([0], np.cumsum(np.minimum(10 * counts, LINKS_PER_ITEM))))
    nearest, cutoffs = SparseRows.heaps(places), np.zeros_like(roots)
    own = Own(np.arange(len(counts))), Own(np.diff(places))
    heaps = [Own(table, written=True, places=places) for table in (nearest.columns, nearest.values)]
    for slab in by_user.slabs(by_item):
        by_item.map(pool, blocks, _offer_slab, *own, *heaps, slab, user_weights, roots)
    for_row_blocks(pool, places, lambda first, last: finish_lists(first, last, roots, nearest, cutoffs))
    return Overlaps(nearest, roots, cutoffs)


def learn_links(overlaps: Overlaps, pool: Executor) -> SparseRows:
    """For each item, what having it adds to the score of others. Only its strongest links are kept."""
    nearest, roots, cutoffs = overlaps
    weights = np.zeros_like(nearest.values)
    arguments = nearest, roots, cutoffs, _RIDGE + _RIDGE_PER_USER * roots**2, weights
    for_row_blocks(pool, nearest.offsets, lambda first, last: learn_weights(first, last, *arguments))
    links = nearest._replace(values=weights).select(weights > 0).transposed(len(roots))
    kept = SparseRows.heaps(nearest.offsets)
    for_row_blocks(pool, links.offsets, lambda first, last: keep_strongest(first, last, links, kept))
    return kept.select(kept.columns >= 0)


def _squares(items: SparseRows, user_weights: Floats) -> Floats:
    """These items' part of the Gram matrix's diagonal."""
    return items._replace(values=items.values * user_weights.take(items.columns) * items.values).totals()


def _offer_slab(
    items: SparseRows,
    item_rows: Offsets,
    sizes: Offsets,
    near_rows: Rows,
    similarities: Floats,
    slab: SparseRows,
    user_weights: Floats,
    roots: Floats,
) -> None:
    heaps = SparseRows(np.concatenate(([0], np.cumsum(sizes))), near_rows, similarities)
    find_nearest(item_rows[0], items, user_weights, slab, roots, heaps)
