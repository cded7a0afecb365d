"""Exact top-N that scores few items: those that a bound cannot rule out."""

import numpy as np

from foldin_core.arrays import Codes, Floats, Mask, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import dot
from foldin_core.kernels.codes import CODE_WIDTH, coded_dot
from foldin_core.kernels.heap import offer
from foldin_core.kernels.prefetch import prefetch

_DONE = np.float32(-np.inf)
_STRONG = np.float32(0.5)
_ROUNDING = np.float32(1e-5)


@kernel
def add_links(
    offsets: Offsets, targets: Rows, values: Floats, sources: Rows, preferences: Floats, linked: Floats
) -> tuple[Rows, np.uint64]:
    """Add the sources' links up in ``linked``. Returns the rows reached, with room for as many more, and a count."""
    links = 0
    for source in sources:
        links += offsets[source + 1] - offsets[source]
    reached, count = np.empty(2 * links + 1, np.int32), np.uint64(0)
    for n in range(len(sources)):
        preference, later = preferences[n], offsets[sources[min(n + 2, len(sources) - 1)]]
        prefetch(targets, later, 4)
        prefetch(values, later, 4)
        for m in range(np.uint64(offsets[sources[n]]), np.uint64(offsets[sources[n] + 1])):
            target = np.uint32(targets[m])
            before = linked[target]
            linked[target] = before + preference * values[m]
            reached[count] = target
            count += np.uint64(before == 0)
    return reached, count


@kernel
def _under_exp(x: np.float32) -> np.float32:
    """``(1 + x/4)⁴``, which is never above ``eˣ``, and is far quicker."""
    root = max(np.float32(1) + x * np.float32(0.25), np.float32(0))
    return np.float32((root * root) * (root * root))


@kernel
def scan(
    first_row: int,
    vectors: Floats,
    codes: Codes,
    steps: Floats,
    rating_vectors: Floats,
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
    preferences: Floats,
    rating_vector: Floats,
    like_slope: float,
    like_pivot: float,
    allowed: Mask,
    exclude: Rows,
    most: int,
    linked: Floats,
    scores: Floats,
    rows: Rows,
) -> None:
    """Offer an index's items to the heap ``(scores, rows)``; `ranking.top_n` describes its bounds and the score.

    Linked items go first, as they tend to score highest. The others follow in ``order`` until ``limits`` shows that
    none can enter the heap, or the heap is full and the ``most`` allowed ones have been seen. An empty ``limits``
    never stops early, and an empty ``allowed`` allows everything.
    ``linked`` is a zero for each item, to work in, and is left so.
    """
    # The rows to visit before those of ``order``, last first.
    queue, count = add_links(link_offsets, link_rows, link_values, sources, preferences, linked[: len(table)])
    for row in exclude:
        if 0 <= row - first_row < len(table):
            linked[row - first_row] = _DONE
    # Meeting the strongest links first raises the bar early.
    strongest = np.float32(0)
    for place in range(count):
        if linked[np.uint32(queue[place])] > _STRONG * strongest:
            strongest = max(strongest, linked[np.uint32(queue[place])])
            queue[count] = queue[place]
            count += np.uint64(1)

    weight, length, middle, largest = np.float32(prior_weight), np.float32(0), dot(query, frame[0]), np.float32(1e-30)
    for f in range(len(query)):
        length += (query[f] * frame[1, f]) ** 2
        largest = max(largest, abs(query[f]))
    length = np.sqrt(length)
    has_codes, coded, unit = (
        len(codes) > 0 and len(query) > 0,
        np.zeros(CODE_WIDTH, np.int16),
        largest / np.float32(32_000),
    )
    for f in range(len(query) if has_codes else 0):
        coded[f] = np.int16(np.rint(query[f] / unit))
    # The most that rounding a vector's codes and the query's can have taken from their product, in steps.
    lost = np.float32(0.501 * np.sqrt(len(query) * dot(query, query)) + 64 * len(query) * unit)

    bar = scores[0] - _ROUNDING * abs(scores[0])
    for turn in range(-np.int64(count), len(order)):
        if turn < 0:
            j = np.uint32(queue[np.uint64(-1 - turn)])
        elif len(limits) and (
            middle + length * limits[turn, 0] + weight * limits[turn, 1] < bar or (most <= 0 and rows[0] >= 0)
        ):
            break
        else:
            j = np.uint32(order[turn])
            most -= len(allowed) == 0 or allowed[first_row + j]
            upcoming = order[np.uint64(min(turn + 12, len(order) - 1))]
            if has_codes:
                prefetch(codes, upcoming, 2)
            else:
                prefetch(vectors, upcoming, 2)
            prefetch(table, upcoming, 1)
            prefetch(steps, upcoming, 1)
            prefetch(linked, upcoming, 1)
        scale, link = table[j, 0], linked[j]
        if turn < 0:
            linked[j] = _DONE
        rest = scale * link + weight * table[j, 2]
        ceiling = rest + middle + length * table[j, 1]
        if ceiling < bar or link == _DONE or (len(allowed) and not allowed[first_row + j]):
            continue
        if has_codes:
            ceiling = rest + scale * steps[j] * (unit * np.float32(coded_dot(coded, codes, j)) + lost)
            if ceiling < bar:
                continue
        odds_against = np.float32(0)
        if like_slope:
            exponent = np.float32(min(like_slope * (like_pivot - float(dot(rating_vectors[j], rating_vector))), 30.0))
            if 0 < ceiling < bar * (np.float32(1) + _under_exp(exponent)):
                continue
            odds_against = np.exp(exponent)
        score = rest + scale * dot(query, vectors[j])
        offer(scores, rows, score / (np.float32(1) + odds_against) if score > 0 else score, np.int32(first_row + j))
        bar = scores[0] - _ROUNDING * abs(scores[0])

    for place in range(count):
        linked[np.uint32(queue[place])] = 0
    for row in exclude:
        if 0 <= row - first_row < len(table):
            linked[row - first_row] = 0


@kernel
def rate(
    first_row: int, vectors: Floats, rating_vector: Floats, low: float, high: float, rows: Rows, ratings: Floats
) -> None:
    """Write the clipped rating of each row that ``vectors`` holds."""
    for n in range(len(rows)):
        if 0 <= rows[n] - first_row < len(vectors):
            ratings[n] = min(max(float(dot(vectors[rows[n] - first_row], rating_vector)), low), high)
