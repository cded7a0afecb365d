"""Fold-in and prediction for the rating model."""

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Floats, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import cholesky, cholesky_solve, dot


@kernel
def gather_history(
    order: NDArray[np.intp],
    items: Rows,
    ratings: Floats,
    trained: tuple[Floats, Floats, Floats],
    choices: tuple[Floats, Floats],
    events_are_choices: bool,
    centre: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """A user's prior mean and, for their ratings of trained items, the inputs of `solve_posterior`.

    ``trained`` is the items' vectors, variances and weights, and ``choices`` their effects and saliences.
    """
    item_vectors, item_variances, item_weights = trained
    effects, saliences = choices
    size, count, squares = len(centre), 0, np.float32(0)
    mean, rated = np.zeros(size, np.float32), np.empty(len(order), np.intp)
    for n in order:
        row = np.uint32(items[n])
        if row >= len(item_weights):
            continue
        if len(effects) and (events_are_choices or ratings[n] == ratings[n]):
            salience = saliences[row]
            squares += salience * salience
            for f in range(size):
                mean[f] += salience * effects[row, f]
        if ratings[n] == ratings[n]:
            rated[count] = n
            count += 1
    for f in range(size):
        mean[f] = centre[f] + (mean[f] / np.sqrt(squares) if squares else 0)
    vectors, variances = np.empty((size, count), np.float32), np.empty((count, size), np.float32)
    values, weights = np.empty(count, np.float32), np.empty(count, np.float32)
    for m in range(count):
        row = np.uint32(items[rated[m]])
        values[m], weights[m] = ratings[rated[m]], item_weights[row]
        for f in range(size):
            vectors[f, m] = item_vectors[row, f]
        for f in range(size):
            variances[m, f] = item_variances[row, f]
    return mean, vectors, variances, values, weights


@kernel
def solve_posterior(
    vectors: Floats,
    variances: Floats,
    targets: Floats,
    weights: Floats,
    mean: Floats,
    precision: Floats,
    free: Floats,
    doubt: float,
    noise: tuple[float, float],
    rounds: int,
    x: Floats,
    lower: Floats,
) -> tuple[float, float]:
    """Set ``x`` to the exact minimum of the loss of `solve_rows`, and ``lower`` to the Cholesky factor of its matrix.

    ``vectors`` has one column for each rating. The row's weight ``w`` starts at ``noise[0]``, a belief that is worth
    ``noise[1]`` ratings, and each round estimates it anew from the expected squared error. Returns the weight that the
    last solve used, and the estimate that follows from it. ``vectors`` and ``targets`` are overwritten.
    """
    size, count = vectors.shape
    gram, slope, blur = np.empty((size, size), np.float32), np.empty(size, np.float32), np.zeros(size, np.float32)
    for n in range(count):
        for f in range(size):
            blur[f] += weights[n] * variances[n, f]
    for f in range(size):
        for n in range(count):
            vectors[f, n] *= np.sqrt(weights[n])
    for n in range(count):
        targets[n] *= np.sqrt(weights[n])
    for f in range(size):
        for n in range(count):
            targets[n] -= mean[f] * vectors[f, n]
    for f in range(size):
        slope[f] = dot(vectors[f], targets)
        for g in range(f + 1):
            gram[f, g] = gram[g, f] = free[f] * free[g] * dot(vectors[f], vectors[g])

    used = weight = noise[0]
    for _ in range(rounds):
        used = weight
        for f in range(size):
            for g in range(f + 1):
                lower[f, g] = used * gram[f, g]
            lower[f, f] += used * doubt * blur[f] + precision[f]
            x[f] = free[f] * used * (slope[f] - doubt * blur[f] * mean[f])
        error = 0.0
        for f in range(size):
            error += free[f] * (gram[f, f] + doubt * blur[f]) / lower[f, f]
        cholesky(lower)
        cholesky_solve(lower, x)
        misfit = float(dot(targets, targets) - 2.0 * dot(x, slope))
        for f in range(size):
            misfit += x[f] * dot(x, gram[f])
            error += blur[f] * (mean[f] + x[f]) * (mean[f] + x[f])
        weight = (noise[1] + count) / (noise[1] / noise[0] + error + max(misfit, 0.0))
    for f in range(size):
        x[f] += mean[f]
    return used, weight


@kernel
def predict_rows(
    rows: Rows,
    trained: tuple[Floats, Floats, Floats, Floats],
    new: tuple[Floats, Floats, Floats, Floats],
    unknown: tuple[Floats, Floats],
    user: tuple[Floats, Floats, Floats, float, int],
    free: Floats,
    scale: tuple[float, float, float, float],
    out: Floats,
    basis: NDArray[np.uint8],
) -> None:
    """Fill the three rows of ``out`` with each rating and the ends of its interval, and ``basis`` with its label.

    ``trained`` and ``new`` are item vectors, variances, counts and weights; a row in neither is ``unknown``. ``user``
    is a profile's vector, mean, Cholesky factor, noise and count. ``scale`` is the lowest, the highest and the mean
    rating, and the interval's margin for a standardised variance of 1.
    """
    vector, x, lower, noise, user_count = user
    low, high, mean, unit_margin = scale
    solved = np.empty(len(x), np.float32)
    for n in range(len(rows)):
        row = np.int64(rows[n])
        vectors, variances, counts, weights = trained
        if row >= len(counts):
            row -= len(counts)
            vectors, variances, counts, weights = new
        known = 0 <= row < len(counts)
        z, variance = (vectors[row], variances[row]) if known else unknown
        spread = noise / weights[row] if known else noise
        for f in range(len(x)):
            solved[f] = free[f] * (z[f] - dot(lower[f, :f], solved)) / lower[f, f]
            spread += solved[f] * solved[f] + x[f] * x[f] * variance[f]
        rating = min(max(float(dot(z, vector)), low), high) if known or user_count else mean
        margin = unit_margin * np.sqrt(spread)
        out[0, n], out[1, n], out[2, n] = rating, max(rating - margin, low), min(rating + margin, high)
        basis[n] = (user_count == 0) + 2 * (not known or counts[row] == 0)
