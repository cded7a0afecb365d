"""Gathering a list's candidates, and what the signals say of each.

``places`` has an entry for every item: 0, or one more than its place among the candidates, or -1 if it is excluded.
Tables of features have a row for each feature and a column for each candidate.
"""

import numpy as np

from foldin_core.arrays import Floats, Mask, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import add_scaled, dot
from foldin_core.kernels.heap import offer, sort_best_first
from foldin_core.kernels.prefetch import prefetch
from foldin_core.kernels.scan import add_links
from foldin_core.kernels.simd import load, store, width_for

_FAINT, _LARGEST_LOGIT = np.float32(1e-3), np.float32(40)
LINKS_PER_ITEM = 64
HIDDEN = 32
_HIDDEN_WIDTH = width_for(HIDDEN)


@kernel
def admit_first(rows: Rows, count: int, allowed: Mask, places: Rows, candidates: Rows, size: int) -> int:
    """Append the first rows that are allowed, not excluded and not candidates yet. Returns the new size."""
    end = min(size + count, len(candidates))
    for row in rows:
        if size == end:
            break
        if places[row] == 0 and (len(allowed) == 0 or allowed[row]):
            candidates[size] = row
            size += 1
            places[row] = size
    return size


@kernel
def admit_best(rows: Rows, scores: Floats, count: int, allowed: Mask, places: Rows, candidates: Rows, size: int) -> int:
    """`admit_first`, by score."""
    best_scores, best = np.empty(count, np.float32), np.empty(count, np.int32)
    for n in range(count):
        best_scores[n], best[n] = -np.inf, -1
    for n in range(len(rows)):
        if scores[n] >= best_scores[0] and places[rows[n]] == 0 and (len(allowed) == 0 or allowed[rows[n]]):
            offer(best_scores, best, scores[n], rows[n])
    return admit_first(best[: sort_best_first(best_scores, best)], count, allowed, places, candidates, size)


@kernel
def linked_rows(
    offsets: Offsets, targets: Rows, values: Floats, sources: Rows, weights: Floats, sums: Floats
) -> tuple[Rows, Floats]:
    """The rows that links from the sources lead to, and their weighted sums. ``sums`` is zeros, and is left so."""
    reached, found = add_links(offsets, targets, values, sources, weights, sums)
    scores = np.empty(found, np.float32)
    for n in range(found):
        scores[n] = sums[reached[n]] if sums[reached[n]] > 0 else -np.inf
        sums[reached[n]] = 0
    return reached[:found], scores


@kernel
def link_sums(
    offsets: Offsets, targets: Rows, values: Floats, sources: Rows, weights: Floats, places: Rows, out: Floats
) -> None:
    """For each row of ``weights``, the weighted sum of the links from the sources to each candidate."""
    for k in range(len(out)):
        for place in range(out.shape[1]):
            out[k, place] = 0
    hits = np.empty(2 * LINKS_PER_ITEM, np.uint64)  # learned and borrowed
    for n in range(len(sources)):
        heaviest, count = np.float32(0), np.uint64(0)
        for k in range(len(weights)):
            heaviest = max(heaviest, weights[k, n])
        if heaviest < _FAINT:
            continue
        later = offsets[sources[min(n + 2, len(sources) - 1)]]
        prefetch(targets, later, 4)
        prefetch(values, later, 4)
        # Which links lead to a candidate cannot be predicted, so they are listed without a branch.
        for m in range(np.uint64(offsets[sources[n]]), np.uint64(offsets[sources[n] + 1])):
            hits[count] = m
            count += np.uint64(places[np.uint32(targets[m])] > 0)
        for k in range(len(weights)):
            weight = weights[k, n]
            for hit in range(count if weight >= _FAINT else np.uint64(0)):
                out[k, np.uint32(places[np.uint32(targets[hits[hit]])] - 1)] += weight * values[hits[hit]]


@kernel
def vector_sums(vectors: Floats, rows: Rows, weights: Floats) -> Floats:
    """``weights @ vectors[rows]``."""
    sums = np.zeros((len(weights), vectors.shape[1]), np.float32)
    for n in range(len(rows)):
        for k in range(len(weights)):
            if weights[k, n] >= _FAINT:
                add_scaled(sums[k], weights[k, n], vectors[rows[n]])
    return sums


@kernel
def dots(queries: Floats, vectors: Floats, rows: Rows, out: Floats) -> None:
    """``out = queries @ vectors[rows].T``."""
    for n in range(len(rows)):
        prefetch(vectors, rows[min(n + 4, len(rows) - 1)], 8)
        vector = vectors[rows[n]]
        for k in range(len(queries)):
            out[k, n] = dot(queries[k], vector)


@kernel
def take_roots(sums: Floats) -> None:
    """Replace each by its signed square root, which spreads small sums out and tames large ones."""
    for k in range(len(sums)):
        for n in range(sums.shape[1]):
            sums[k, n] = np.copysign(np.sqrt(abs(sums[k, n])), sums[k, n])


@kernel
def score_features(features: Floats, limits: Floats, first_layer: Floats, last_layer: Floats) -> Floats:
    """The logits of `foldin_core.ranking.scorer.Scorer`."""
    size = len(features)
    logits = np.full(features.shape[1], last_layer[HIDDEN + size], np.float32)
    for f in range(size):
        for n in range(len(logits)):
            features[f, n] = min(max(features[f, n], limits[0, f]), limits[1, f])
            logits[n] += last_layer[HIDDEN + f] * features[f, n]
    units = np.empty((1, HIDDEN), np.float32)
    for n in range(len(logits)):
        sums = load(first_layer, size, _HIDDEN_WIDTH)
        for f in range(size):
            sums += features[f, n] * load(first_layer, f, _HIDDEN_WIDTH)
        store(units, 0, sums)
        total = np.float32(0)
        for unit in range(HIDDEN):
            total += max(units[0, unit], np.float32(0)) * last_layer[unit]
        logits[n] = min(max(logits[n] + total, -_LARGEST_LOGIT), _LARGEST_LOGIT)
    return logits
