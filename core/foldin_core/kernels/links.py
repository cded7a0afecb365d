"""Finding each item's nearest items, and learning their weights.

``G`` is the items' weighted Gram matrix, ``roots`` the root of its diagonal, and the similarity of two items is
``G_ij / (roots_i·roots_j + 5)``. In lists of items, item ``j`` owns the places from ``places[j]`` up to
``places[j + 1]``, and row -1 marks a place that is not used.
"""

from typing import TYPE_CHECKING

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.kernels import kernel
from foldin_core.kernels.heap import offer, sort_best_first
from foldin_core.kernels.prefetch import prefetch

if TYPE_CHECKING:
    from foldin_core.data.sparse_rows import SparseRows

_SHRINK = np.float32(5)
_UNLISTED_SHARE = np.float32(0.8)
_JUST_UNDER = np.float32(1 - 1e-6)
_PASSES = 5
_MOST_USERS = 2000


@kernel
def find_nearest(
    first: int, by_item: "SparseRows", user_weights: Floats, by_user: "SparseRows", roots: Floats, heaps: "SparseRows"
) -> None:
    """Offer the items of ``by_user`` to the heaps of the items ``j`` of ``by_item``, which start at row ``first``.

    ``G = by_item @ diag(user_weights) @ by_user``. The columns of ``by_user`` may come over several calls, with the
    same outcome. The overlaps of an item with over 2,000 users are estimated from that many, evenly spaced.
    """
    (item_offsets, users, item_values), (user_offsets, items, user_values) = by_item, by_user
    places, near_rows, similarities = heaps
    shared = np.zeros(len(roots), np.float32)
    touched, everything = np.empty(len(roots) + 1, np.int32), np.empty(len(roots), np.int32)
    room = np.uint64(len(roots))
    for item in range(len(roots)):
        everything[item] = item
    for j in range(len(item_offsets) - 1):
        count, total = np.uint64(0), item_offsets[j + 1] - item_offsets[j]
        if total == 0:
            continue
        sampled = min(total, _MOST_USERS)
        for turn in range(sampled):
            n = item_offsets[j] + turn * total // sampled
            upcoming = users[min(n + 2 * total // sampled, len(users) - 1)]
            later = user_offsets[upcoming]
            prefetch(user_weights, upcoming, 1)
            prefetch(items, later, 4)
            prefetch(user_values, later, 4)
            value = item_values[n] * user_weights[users[n]] * np.float32(total / sampled)
            for m in range(np.uint64(user_offsets[users[n]]), np.uint64(user_offsets[users[n] + 1])):
                touched[min(count, room)] = items[m]
                count += np.uint64(1)
                shared[np.uint32(items[m])] += value * user_values[m]
        # Repeats are left in, because sorting them out costs more than meeting them again.
        candidates = touched[:count] if count < room else everything
        shared[first + j] = 0
        scores, rows = similarities[places[j] : places[j + 1]], near_rows[places[j] : places[j + 1]]
        # The bar lets ties through to the heap, which settles them by row and not by the order in which they came.
        root, bar = roots[first + j], max(scores[0] * _JUST_UNDER, np.float32(0))
        for item in candidates:
            i = np.uint32(item)
            overlap, size = shared[i], roots[i] * root + _SHRINK
            shared[i] = 0
            if overlap > bar * size:
                offer(scores, rows, overlap / size, np.int32(item))
                bar = max(scores[0] * _JUST_UNDER, np.float32(0))


@kernel
def finish_lists(first: int, last: int, roots: Floats, nearest: "SparseRows", cutoffs: Floats) -> None:
    """Turn the heaps of the items ``j`` in a range into lists of the most similar ``i``, with their ``G_ij``.

    ``cutoffs[j]`` becomes the lowest similarity on a full list, and 0 if the list has room for more.
    """
    places, near_rows, near_shared = nearest
    for j in range(first, last):
        scores, rows = near_shared[places[j] : places[j + 1]], near_rows[places[j] : places[j + 1]]
        if len(scores):
            cutoffs[j] = max(scores[0], np.float32(0))
        for n in range(sort_best_first(scores, rows)):
            scores[n] *= roots[rows[n]] * roots[j] + _SHRINK


@kernel
def learn_weights(
    first: int, last: int, nearest: "SparseRows", roots: Floats, cutoffs: Floats, ridges: Floats, weights: Floats
) -> None:
    """For items ``j`` in a range, minimise ``wᵀ(G_NN + ridges) w - 2 wᵀ G_Nj`` over ``w ≥ 0`` by coordinate descent.

    ``G`` is never held whole. ``G_ab`` is exact if ``a`` lists ``b`` or ``b`` lists ``a``. Otherwise their similarity
    is below both cutoffs and, as both are near ``j``, not far below: it is taken as four fifths of the lower one.
    """
    places, near_rows, near_shared = nearest
    widest = 0
    for j in range(first, last):
        widest = max(widest, places[j + 1] - places[j])
    # The last row and column take the entries of items outside N, which spares a branch.
    gram = np.empty((widest + 1, widest + 1), np.float32)
    position = np.full(len(roots) + 1, widest, np.uint8)
    slope, root, unlisted = np.empty(widest, np.float32), np.empty(widest, np.float32), np.empty(widest, np.float32)
    for j in range(first, last):
        rows, shared, w = near_rows[places[j] :], near_shared[places[j] :], weights[places[j] :]
        size = 0
        while size < places[j + 1] - places[j] and rows[size] >= 0:
            position[rows[size]] = size
            prefetch(near_rows, places[rows[size]], 4)
            prefetch(near_shared, places[rows[size]], 4)
            slope[size], root[size], unlisted[size] = shared[size], roots[rows[size]], cutoffs[rows[size]]
            size += 1
        for a in range(size):
            for b in range(size):
                gram[a, b] = _UNLISTED_SHARE * min(unlisted[a], unlisted[b]) * (root[a] * root[b] + _SHRINK)
        for a in range(size):
            for n in range(np.uint64(places[rows[a]]), np.uint64(places[rows[a] + 1])):
                other = position[near_rows[n]]
                gram[a, other] = gram[other, a] = near_shared[n]
        for a in range(size):
            gram[a, a] = root[a] * root[a] + ridges[rows[a]]
            position[rows[a]] = widest
        for _ in range(_PASSES):
            for a in range(size):
                change = max(slope[a] / gram[a, a], -w[a])
                if change != 0:
                    w[a] += change
                    for b in range(size):
                        slope[b] -= change * gram[a, b]


@kernel
def keep_strongest(first: int, last: int, links: "SparseRows", strongest: "SparseRows") -> None:
    """Offer the links of the items in a range to their heaps in ``strongest``."""
    (offsets, targets, weights), (places, rows, scores) = links, strongest
    for i in range(first, last):
        heap_scores, heap_rows = scores[places[i] : places[i + 1]], rows[places[i] : places[i + 1]]
        for n in range(offsets[i], offsets[i + 1]):
            offer(heap_scores, heap_rows, weights[n], targets[n])
