"""Neighbourhood collaborative filtering for one asker at a time, with no similarity matrix."""

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Doubles, Floats, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.heap import offer

COSINE, PEARSON, EUCLIDEAN = 0, 1, 2

# Of the values a and b that two rows share: the count, and the sums of a, b, a², b² and ab.
_MOMENTS = 6

Ratings = tuple[Offsets, Rows, Floats, Floats, Floats]
"""The ratings by item, then each user's bias and each item's baseline."""
Overlap = tuple[Rows, Rows, Rows, Floats]
"""Each user's count of history items and the end of their list; then the lists: history positions and residuals."""


@kernel
def _observe(moments: Doubles, row: np.uint32, a: np.float64, b: np.float64) -> None:
    moments[row, 0] += 1
    moments[row, 1] += a
    moments[row, 2] += b
    moments[row, 3] += a * a
    moments[row, 4] += b * b
    moments[row, 5] += a * b


@kernel
def _take_similarity(moments: Doubles, row: np.uint32, measure: int, shrinkage: float, deviation: float) -> np.float32:
    """The similarity, or 0 where it is undefined or negative. Clears the moments for their next use."""
    count, a, b = moments[row, 0], moments[row, 1], moments[row, 2]
    aa, bb, ab = moments[row, 3], moments[row, 4], moments[row, 5]
    for moment in range(_MOMENTS):
        moments[row, moment] = 0
    if measure == EUCLIDEAN:
        squares = max(aa + bb - 2 * ab, 0.0)
        # Shrinkage rewards sharing many ratings, which a distance that grew with their number would undo.
        similarity = 1 / (1 + (np.sqrt(squares / count) / deviation if shrinkage else np.sqrt(squares)))
    else:
        rounding = 1e-12 * (aa + bb)
        if measure == PEARSON:
            aa, bb, ab = aa - a * a / count, bb - b * b / count, ab - a * b / count
        similarity = ab / np.sqrt(aa * bb) if min(aa, bb, ab) > rounding else 0.0
    return np.float32(similarity * count / (count + shrinkage))


@kernel
def read_history(
    offsets: Offsets, item_baselines: Floats, items: Rows, ratings: Floats, order: Offsets
) -> tuple[int, float]:
    """Pack ``order`` with the places that hold ratings of rated items. Returns their count and excess over baseline."""
    count, excess = 0, 0.0
    for place in order:
        item = items[place]
        if 0 <= item < len(item_baselines) and offsets[item] < offsets[item + 1] and not np.isnan(ratings[place]):
            order[count] = place
            count += 1
            excess += ratings[place] - item_baselines[item]
    return count, excess


@kernel
def group_by_rater(ratings: Ratings, history: Rows, asker: int, centred: bool) -> Overlap:
    """List each other user's residuals on the history's items."""
    offsets, raters, values, user_biases, item_baselines = ratings
    counts, ends = np.zeros(len(user_biases), np.int32), np.empty(len(user_biases), np.int32)
    size = 0
    for item in history:
        size += offsets[item + 1] - offsets[item]
        for n in range(offsets[item], offsets[item + 1]):
            counts[raters[n]] += raters[n] != asker
            ends[raters[n]] = -1
    positions, residuals = np.empty(size, np.int32), np.empty(size, np.float32)
    used = 0
    for position in range(len(history)):
        item = history[position]
        for n in range(offsets[item], offsets[item + 1]):
            user = np.uint32(raters[n])
            if user == asker:
                continue
            fresh = ends[user] < 0
            end = np.uint32(used if fresh else ends[user])
            used += fresh * counts[user]
            positions[end] = position
            residuals[end] = values[n] - centred * (user_biases[user] + item_baselines[item])
            ends[user] = end + 1
    return counts, ends, positions, residuals


@kernel
def poll_neighbours(
    ratings: Ratings,
    overlap: Overlap,
    items: Rows,
    own: Floats,
    targets: Rows,
    rule: tuple[bool, int, float, float],
    chosen_similarities: Floats,
    chosen_places: Rows,
    sums: Floats,
) -> None:
    """Find each target's most similar neighbours, and fill ``sums`` with ``Σ similarity``, ``Σ similarity·residual``.

    ``own`` is the asker's residuals on ``items``. ``rule`` is whether the neighbours are users, the measure, the
    shrinkage (0 for the plain form, which compares raw ratings) and the ratings' deviation. The ``chosen`` arrays have
    a row for each target, or one for all, and get each neighbour's place among the target's raters or in the history.
    """
    offsets, raters, values, user_biases, item_baselines = ratings
    counts, ends, positions, residuals = overlap
    by_users, measure, shrinkage, deviation = rule
    centred = shrinkage > 0
    moments = np.zeros((len(items), _MOMENTS))
    touched = np.empty(len(items) + 1, np.int32)
    user_similarities = np.zeros(len(user_biases) * by_users, np.float32)
    for t in range(len(targets)):
        target = targets[t]
        if not 0 <= target < len(item_baselines) or offsets[target] == offsets[target + 1]:
            continue
        slots = min(t, len(chosen_places) - 1)
        similarities, places = chosen_similarities[slots], chosen_places[slots]
        for slot in range(len(places)):
            similarities[slot], places[slot] = 0, -1
        n_touched = 0
        for n in range(offsets[target], offsets[target + 1]):
            user = np.uint32(raters[n])
            if not counts[user]:
                continue
            shared = range(np.uint32(ends[user] - counts[user]), np.uint32(ends[user]))
            if by_users:
                if user_similarities[user] == 0:
                    for m in shared:
                        _observe(moments, np.uint32(0), np.float64(own[positions[m]]), np.float64(residuals[m]))
                    similarity = _take_similarity(moments, np.uint32(0), measure, shrinkage, deviation)
                    user_similarities[user] = similarity if similarity else -1
                if user_similarities[user] > similarities[0]:
                    offer(similarities, places, user_similarities[user], np.int32(n - offsets[target]))
                continue
            residual = np.float32(values[n] - centred * (user_biases[user] + item_baselines[target]))
            for m in shared:
                position = np.uint32(positions[m])
                touched[n_touched] = position
                n_touched += moments[position, 0] == 0
                _observe(moments, position, np.float64(residual), np.float64(residuals[m]))
        for m in range(n_touched):
            similarity = _take_similarity(moments, np.uint32(touched[m]), measure, shrinkage, deviation)
            if similarity > 0 and similarity >= similarities[0] and items[touched[m]] != target:
                offer(similarities, places, similarity, touched[m])

        support = vote = 0.0
        for slot in range(len(places)):
            if places[slot] < 0:
                continue
            if by_users:
                n = offsets[target] + places[slot]
                residual = np.float32(values[n] - centred * (user_biases[raters[n]] + item_baselines[target]))
            else:
                residual = own[places[slot]]
            support += similarities[slot]
            vote += np.float64(similarities[slot]) * residual
        sums[0, t], sums[1, t] = support, vote


@kernel
def conclude(
    offsets: Offsets,
    item_baselines: Floats,
    targets: Rows,
    sums: Floats,
    mean: float,
    bias: float,
    informed: bool,
    damping: float,
    basis: NDArray[np.uint8],
) -> None:
    """Turn each vote in ``sums`` into a rating. A ``damping`` of 0 is the plain form.

    ``basis`` indexes `foldin_core.ratings.model.BASES`; ``informed`` says whether ``bias`` rests on any rating.
    """
    for t in range(len(targets)):
        target, support, vote = targets[t], sums[0, t], sums[1, t]
        if not 0 <= target < len(item_baselines) or offsets[target] == offsets[target + 1]:
            sums[1, t], basis[t] = mean + bias, 2 + (not informed)
        elif support == 0:
            sums[1, t], basis[t] = item_baselines[target] + bias, 1
        else:
            sums[1, t] = (item_baselines[target] + bias) * (damping > 0) + vote / (support + damping)
            basis[t] = 0


@kernel
def fit_biases(
    offsets: Offsets,
    columns: Rows,
    ratings: Floats,
    mean: float,
    damping: float,
    rounds: int,
    users: Floats,
    items: Floats,
) -> float:
    """Make each item's bias, then each user's, the damped mean of what the other leaves. Returns the ratings' variance.

    One pass settles the users of a round and gathers for the items of the next. The biases start as zeros.
    """
    sums, squares = np.zeros((len(items), 2)), 0.0
    for done in range(rounds + 1):
        for item in range(len(items) if done else 0):
            items[item], sums[item, 0], sums[item, 1] = sums[item, 0] / (sums[item, 1] + damping), 0, 0
        for user in range(len(users)):
            first, last, excess = np.uint64(offsets[user]), np.uint64(offsets[user + 1]), 0.0
            for n in range(first, last if done else first):
                excess += ratings[n] - mean - items[np.uint32(columns[n])]
            bias = users[user] = excess / (last - first + damping)
            for n in range(first, last if done < rounds else first):
                sums[np.uint32(columns[n]), 0] += ratings[n] - mean - bias
                sums[np.uint32(columns[n]), 1] += 1
                squares += (ratings[n] - mean) ** 2
    return squares / max(rounds * len(ratings), 1)
