"""Exact top-N that scores few items: those that a bound cannot rule out."""

import numpy as np

from foldin_core.arrays import Floats, Mask, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import dot
from foldin_core.kernels.heap import offer

_DONE = np.float32(-np.inf)
_ROUNDING = np.float32(1e-5)


@kernel
def scan(
    first_row: int,
    vectors: Floats,
    table: Floats,
    frame: Floats,
    order: Rows,
    limits: Floats,
    query: Floats,
    prior_weight: float,
    link_offsets: Offsets,
    link_rows: Rows,
    link_values: Floats,
    sources: Rows,
    signals: Floats,
    rating_vectors: Floats,
    rater: Floats,
    like_slope: float,
    like_pivot: float,
    allowed: Mask,
    exclude: Rows,
    scores: Floats,
    rows: Rows,
) -> None:
    """Offer a shelf's items to the heap ``(scores, rows)``; `foldin_core.shelf` describes the shelf and the score.

    Linked items go first, as they tend to score highest. The others follow in ``order`` until ``limits`` shows that
    none can enter the heap. An empty ``limits`` never stops early, and an empty ``allowed`` allows everything.
    """
    linked = np.zeros(len(table), np.float32)
    room = 1
    for source in sources:
        room += link_offsets[source + 1] - link_offsets[source]
    touched = np.empty(room, np.int32)
    count = np.uint64(0)
    for n in range(len(sources)):
        signal = signals[n]
        for m in range(np.uint64(link_offsets[sources[n]]), np.uint64(link_offsets[sources[n] + 1])):
            target = np.uint32(link_rows[m])
            touched[count] = target
            count += np.uint64(linked[target] == 0)
            linked[target] += signal * link_values[m]
    for row in exclude:
        if 0 <= row - first_row < len(table):
            linked[row - first_row] = _DONE

    weight, length, middle = np.float32(prior_weight), np.float32(0), dot(query, frame[0])
    for f in range(len(query)):
        length += (query[f] * frame[1, f]) ** 2
    length = np.sqrt(length)
    bar = scores[0] - _ROUNDING * abs(scores[0])
    for turn in range(-np.int64(count), len(order)):
        if turn < 0:
            j = np.uint32(touched[turn + np.int64(count)])
        elif len(limits) and middle + length * limits[turn, 0] + weight * limits[turn, 1] < bar:
            break
        else:
            j = np.uint32(order[turn])
        scale, link = table[j, 0], linked[j]
        rest = scale * link + weight * table[j, 2]
        if rest + middle + length * table[j, 1] < bar or link == _DONE or (len(allowed) and not allowed[first_row + j]):
            continue
        linked[j] = _DONE
        score = rest + scale * dot(query, vectors[j])
        if score < bar:
            continue
        if like_slope and score > 0:
            score /= np.float32(1 + np.exp(min(like_slope * (like_pivot - float(dot(rating_vectors[j], rater))), 30.0)))
        offer(scores, rows, score, np.int32(first_row + j))
        bar = scores[0] - _ROUNDING * abs(scores[0])


@kernel
def rate(first_row: int, vectors: Floats, rater: Floats, low: float, high: float, rows: Rows, ratings: Floats) -> None:
    """Write the clipped rating of each row that ``vectors`` holds."""
    for n in range(len(rows)):
        if 0 <= rows[n] - first_row < len(vectors):
            ratings[n] = min(max(float(dot(vectors[rows[n] - first_row], rater)), low), high)
