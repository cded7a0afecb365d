"""Fold-in and prediction for the rating model."""

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Floats, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import cholesky, cholesky_solve, dot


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
