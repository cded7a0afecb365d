"""Learning from the order of feedback. ``items`` holds one user's items after another's, each in their order."""

import numpy as np

from foldin_core.arrays import Floats, Mask, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import add_scaled, dot
from foldin_core.kernels.heap import offer
from foldin_core.kernels.prefetch import prefetch
from foldin_core.kernels.simd import load, total, width_for, zero

WIDTH = 64
"""Of the successor model's vectors."""
_LANES = width_for(WIDTH)


@kernel
def count_transitions(
    first: int,
    last: int,
    occurrences: tuple[Offsets, Rows],
    items: Rows,
    users: Rows,
    direction: int,
    step_weights: Floats,
    scales: Floats,
    heaps: tuple[Offsets, Rows, Floats],
) -> None:
    """Offer the heap of each item in a range those that the same users took a few steps later (1) or earlier (-1).

    ``occurrences`` has each item's places in ``items``. A sum is multiplied by both items' ``scales``.
    """
    (offsets, places), (ends, rows, scores) = occurrences, heaps
    sums, touched = np.zeros(len(scales), np.float32), np.empty(len(scales) + 1, np.int32)
    for item in range(first, last):
        count = 0
        for n in range(offsets[item], offsets[item + 1]):
            place, upcoming = places[n], places[min(n + 4, len(places) - 1)]
            prefetch(items, upcoming, 1)
            prefetch(users, upcoming, 1)
            for step in range(len(step_weights)):
                other = place + direction * (step + 1)
                if 0 <= other < len(items) and users[other] == users[place]:
                    touched[count] = items[other]
                    count += sums[items[other]] == 0
                    sums[items[other]] += step_weights[step]
        heap_scores, heap_rows = scores[ends[item] : ends[item + 1]], rows[ends[item] : ends[item + 1]]
        for row in touched[:count]:
            offer(heap_scores, heap_rows, sums[row] * scales[row] * scales[item], row)
            sums[row] = 0


@kernel
def decayed_means(vectors: Floats, starts: Mask, keeps: Floats) -> tuple[Floats, Floats]:
    """At each place, for each share that a step ``keeps``, the decayed mean of the vectors since the last start.

    Also gives the totals of the weights.
    """
    means = np.empty((len(vectors), len(keeps), vectors.shape[1]), np.float32)
    totals = np.empty((len(vectors), len(keeps)), np.float32)
    for n in range(len(vectors)):
        for k in range(len(keeps)):
            if starts[n]:
                totals[n, k] = 1
                for f in range(vectors.shape[1]):
                    means[n, k, f] = vectors[n, f]
            else:
                totals[n, k] = 1 + keeps[k] * totals[n - 1, k]
                share = np.float32(1) / totals[n, k]
                for f in range(vectors.shape[1]):
                    means[n, k, f] = means[n - 1, k, f] + share * (vectors[n, f] - means[n - 1, k, f])
    return means, totals


@kernel
def decayed_means_gradient(gradients: Floats, totals: Floats, starts: Mask, keeps: Floats) -> Floats:
    """From the gradients of `decayed_means` to those of its vectors."""
    out = np.zeros((len(gradients), gradients.shape[2]), np.float32)
    carried = np.zeros((len(keeps), gradients.shape[2]), np.float32)
    for n in range(len(gradients) - 1, -1, -1):
        for k in range(len(keeps)):
            share, keep = np.float32(1) / totals[n, k], keeps[k] * np.float32(not starts[n])
            for f in range(out.shape[1]):
                whole = carried[k, f] + share * gradients[n, k, f]
                out[n, f] += whole
                carried[k, f] = keep * whole
    return out


@kernel
def successor_logits(means: Floats, mix: Floats, outputs: Floats, biases: Floats, rows: Rows) -> Floats:
    query, logits = zero(_LANES), np.empty(len(rows), np.float32)
    for k in range(len(means)):
        for f in range(WIDTH):
            query += means[k, f] * load(mix, k * WIDTH + f, _LANES)
    for n in range(len(rows)):
        logits[n] = total(query * load(outputs, rows[n], _LANES)) + biases[np.uint32(rows[n])]
    return logits


@kernel
def adagrad_rows(table: Floats, squares: Floats, rows: Rows, gradients: Floats, rate: float) -> None:
    """A step for each of ``rows`` in turn. ``squares`` sums each row's squared gradients."""
    for n in range(len(rows)):
        prefetch(table, rows[min(n + 4, len(rows) - 1)], 4)
        squares[rows[n]] += dot(gradients[n], gradients[n])
        add_scaled(table[rows[n]], np.float32(-rate / np.sqrt(squares[rows[n]])), gradients[n])
