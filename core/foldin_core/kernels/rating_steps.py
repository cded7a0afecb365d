"""Steps that fit one side's vectors to the ratings. Each reads the other side and writes only its own rows."""

import numpy as np

from foldin_core.arrays import Floats, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.simd import Width, load, prefetch, store, total, zero
from foldin_core.kernels.sparse import column_ahead

# In deviations of the ratings. A full step towards a far outlier would overshoot, and the next one further still.
_LARGEST_ERROR = np.float32(6)


@kernel
def solve_rows(
    width: Width,
    ratings: tuple[Offsets, Rows, Floats],
    own: tuple[Floats, Floats, Floats],
    other: tuple[Floats, Floats, Floats],
    prior: tuple[Floats, Floats, Floats, Floats],
    doubt: np.float32,
    steps: int,
    misfit: Floats,
) -> None:
    """Move each row ``x`` towards the minimum of its loss by preconditioned conjugate-gradient steps.

    The loss is ``w Σ_j w_j ((y_j - x·z_j)² + doubt · x²·v_j) + λ·(x - m)²``. ``own`` and ``other`` are each the
    vectors, their variances and their weights. ``prior`` is the means ``m``, ``λ`` as a constant and an amount for
    each rating, and a mask of the columns that may move. A row's variances become the inverse of the loss's diagonal.
    ``misfit`` gets the row's ``w_j``-weighted squared error, and what the variances of both sides add to that.
    """
    offsets, columns, targets = ratings
    vectors, variances, weights = own
    other_vectors, other_variances, other_weights = other
    means, constant, per_rating, free = prior
    for row in range(len(vectors)):
        first, last = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        x = load(vectors, row, width)
        slope = squares = blur = zero(width)
        error = np.float32(0)
        for n in range(first, last):
            ahead = column_ahead(columns, n)
            prefetch(other_vectors, ahead, width)
            prefetch(other_variances, ahead, width)
            j = np.uint32(columns[n])
            z = load(other_vectors, j, width)
            e = targets[n] - total(x * z)
            weighted = other_weights[j] * z
            slope += e * weighted
            squares += weighted * z
            blur += other_weights[j] * load(other_variances, j, width)
            error += other_weights[j] * e * e

        w = weights[row]
        precision = load(constant, 0, width) + load(per_rating, 0, width) * (last - first)
        ridge = precision + w * doubt * blur
        variance = load(free, 0, width) / (ridge + w * squares)
        residual = w * slope - ridge * x + precision * load(means, row, width)
        direction = variance * residual
        size = total(direction * residual)
        for _ in range(steps):
            if not size > 1e-20:
                break
            bend = zero(width)
            for n in range(first, last):
                prefetch(other_vectors, column_ahead(columns, n), width)
                j = np.uint32(columns[n])
                z = load(other_vectors, j, width)
                bend += other_weights[j] * total(direction * z) * z
            product = w * bend + ridge * direction
            length = size / total(direction * product)
            x += length * direction
            error -= length * total(direction * (2 * slope - length * bend))
            slope -= length * bend
            residual -= length * product
            previous, size = size, total(variance * residual * residual)
            direction = variance * residual + size / previous * direction

        store(vectors, row, x)
        store(variances, row, variance)
        misfit[0, row] = max(error, np.float32(0))
        misfit[1, row] = total(blur * x * x + squares * variance + doubt * blur * variance)


@kernel
def descend_cell(
    users: Rows,
    first_item: int,
    last_item: int,
    width: Width,
    ratings: tuple[Offsets, Rows, Floats],
    user_side: tuple[Floats, Floats, Floats, Floats, Floats],
    item_side: tuple[Floats, Floats, Floats, Floats, Floats],
    item_shares: Floats,
) -> float:
    """One step of stochastic gradient descent for each rating of ``users`` on a range of items.

    With ``e = y - p·q``, ``p += rate·(e·q - λ(p - m))`` and its mirror for ``q``, both from the old values. A side is
    its vectors, its means ``m`` (one for all items), ``λ`` as a constant to share among a row's ratings and an amount
    for each rating, and the rate by column. ``item_shares`` is one over each item's count.
    Returns the sum of ``e²``.
    """
    offsets, columns, targets = ratings
    user_vectors, user_means, user_constant, user_per_rating, user_rate = user_side
    item_vectors, item_mean, item_constant, item_per_rating, item_rate = item_side
    error = 0.0
    for user in users:
        first, last = offsets[user], offsets[user + 1]
        p, m = load(user_vectors, user, width), load(user_means, user, width)
        shrink = load(user_per_rating, 0, width) + load(user_constant, 0, width) / (last - first)
        for n in range(first + np.searchsorted(columns[first:last], first_item), last):
            item = columns[n]
            if item >= last_item:
                break
            q = load(item_vectors, item, width)
            e = targets[n] - total(p * q)
            error += e * e
            e = min(max(e, -_LARGEST_ERROR), _LARGEST_ERROR)
            item_shrink = load(item_per_rating, 0, width) + load(item_constant, 0, width) * item_shares[item]
            item_step = e * p - item_shrink * (q - load(item_mean, 0, width))
            store(item_vectors, item, q + load(item_rate, 0, width) * item_step)
            p += load(user_rate, 0, width) * (e * q - shrink * (p - m))
        store(user_vectors, user, p)
    return error
