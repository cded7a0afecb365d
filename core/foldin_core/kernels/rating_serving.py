"""Fold-in and prediction for the rating model."""

import numpy as np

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
    work: Floats,
) -> tuple[float, float]:
    """Set ``x`` to the exact minimum of the loss of `solve_rows`, and ``lower`` to the Cholesky factor of its matrix.

    ``vectors`` has one column for each rating. The row's weight ``w`` starts at ``noise[0]``, a belief that is worth
    ``noise[1]`` ratings, and each round estimates it anew from the expected squared error. Returns the weight that the
    last solve used, and the estimate that follows from it. ``targets`` is overwritten, and ``work`` is scratch space
    of ``len(x) + 2`` rows that are as long as ``x`` and ``targets``.
    """
    size, count = vectors.shape
    gram, slope, blur = work[:size], work[size], work[size + 1]
    for f in range(size):
        blur[f] = 0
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
    vector: Floats,
    x: Floats,
    lower: Floats,
    free: Floats,
    noise: float,
    out: Floats,
    work: Floats,
) -> None:
    """Fill the rows of ``out`` with the unclipped rating, its standardised variance and the item's count of ratings.

    ``trained`` and ``new`` are item vectors, variances, counts and weights; a row in neither is ``unknown``.
    """
    for n in range(len(rows)):
        row = np.int64(rows[n])
        vectors, variances, counts, weights = trained
        if row >= len(counts):
            row -= len(counts)
            vectors, variances, counts, weights = new
        z, variance = unknown
        out[2, n], spread = 0, noise
        if 0 <= row < len(counts):
            z, variance = vectors[row], variances[row]
            out[2, n], spread = counts[row], noise / weights[row]
        out[0, n] = dot(z, vector)
        for f in range(len(x)):
            work[f] = free[f] * (z[f] - dot(lower[f, :f], work)) / lower[f, f]
            spread += work[f] * work[f] + x[f] * x[f] * variance[f]
        out[1, n] = spread
