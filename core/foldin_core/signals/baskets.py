"""Baskets: what is bought in one order with an item."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foldin_core.arrays import NO_ROWS, Floats, Mask, Offsets, Rows, Seconds
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import for_row_blocks
from foldin_core.kernels.baskets import count_together
from foldin_core.kernels.content import link_cosines
from foldin_core.kernels.features import LINKS_PER_ITEM
from foldin_core.signals.signal import Candidates
from foldin_core.signals.trend import Clock

_LARGEST_ORDER = 500
_HALF_LIFE, _SHORT_HALF_LIFE = 0.45, 0.05
"""As shares of all feedback."""
_SIZE_POWER, _DEMAND, _LIKENESS = -0.5, 0.7, 2.0
_LEAST_SHARE = 0.1


class Orders(NamedTuple):
    """A line for each order and item."""

    orders: Offsets
    """Ascending."""
    items: Rows
    times: Seconds


@dataclass(frozen=True, eq=False)
class Baskets:
    """From ``i`` to ``j``: ``(together · √rise_j + demand_j)(1 + 2·cosine) / (orders_i + 1)``, if an order held both.

    An order counts for less the older and the larger it is. Rise is an item's recent share of orders over its usual
    one, demand is 0.7 for the best seller of late, and the cosine is that of the two items' content.
    """

    links: SparseRows

    @classmethod
    def fit(cls, lines: Orders, n_items: int, clock: Clock, content: SparseRows | None, pool: Executor) -> Self | None:
        """None if no order holds two items."""
        sizes = np.unique(lines.orders, return_counts=True)[1]
        usable = (sizes > 1) & (sizes <= _LARGEST_ORDER)
        if not usable.any():
            return None
        usual, recent = (clock.decay(half_life)(lines.times) for half_life in (_HALF_LIFE, _SHORT_HALF_LIFE))
        weights, fresh = (each * np.repeat(sizes**_SIZE_POWER, sizes).astype(np.float32) for each in (usual, recent))
        by_order = SparseRows(np.append(0, sizes.cumsum()), lines.items, weights).select(usable.repeat(sizes))
        orders, ever, lately = (np.bincount(lines.items, each, n_items) for each in (weights, usual, fresh))
        lately *= recent.sum() / lately.sum()  # in lines
        gains = np.sqrt((lately + 0.5) / (ever * (lately.sum() / ever.sum()) + 2)).astype(np.float32)
        by_item, demand = by_order.transposed(n_items), (_DEMAND * lately / lately.max()).astype(np.float32)
        most = by_item.sums_of(sizes.astype(np.float32) - 1).clip(max=LINKS_PER_ITEM).astype(np.int64)
        heaps = SparseRows.heaps(np.append(0, most.cumsum()))
        arguments = by_item[:], by_order[:], gains, demand, heaps[:]
        for_row_blocks(pool, by_item.offsets, lambda first, last: count_together(first, last, *arguments))
        links = heaps.select(heaps.columns >= 0)
        links.values[:] /= np.repeat(orders + 1, np.diff(links.offsets))
        if content:
            links.values[:] *= 1 + _LIKENESS * link_cosines(content[:], links.offsets, links.columns)
        return cls(links)

    def best(self, items: Rows, n: int, n_rows: int, allowed: Mask | None, exclude: Rows) -> tuple[Rows, Floats]:
        """The top ``n`` of what has been bought with any of the items, by the sum of its links from them."""
        sources = items[self._is_trained(items)]
        ones = np.ones((1, len(sources)), np.float32)
        with Candidates(n_rows, allowed, exclude, n) as candidates:
            candidates.add_linked(self.links, sources, ones[0], n)
            scores = np.empty((1, len(candidates.rows)), np.float32)
            candidates.sum_links(self.links, sources, ones, scores)
        return candidates.rows, scores[0]

    def shares(self, items: Rows, rows: Rows, n_rows: int) -> Floats:
        """For each row that `best` gave, what part of its score each item gave; 0 if under a tenth."""
        trained, links = self._is_trained(items), np.empty((len(items), len(rows)), np.float32)
        with Candidates(n_rows, None, NO_ROWS, len(rows)) as candidates:
            candidates.add_first(rows, len(rows))
            weights = np.eye(len(items), dtype=np.float32).compress(trained, axis=1)
            candidates.sum_links(self.links, items[trained], weights, links)
        shares = links.T / links.sum(axis=0)[:, None]
        return np.asarray(shares * (shares >= _LEAST_SHARE))

    def _is_trained(self, items: Rows) -> Mask:
        return (items >= 0) & (items < len(self.links.offsets) - 1)
