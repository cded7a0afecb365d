"""Small dense linear algebra, for other kernels to call.

A padded matrix is float32 and C-contiguous, with its columns made up to a multiple of `STRIP`.
"""

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.kernels import kernel
from foldin_core.kernels.simd import ONE_STRIP, STRIP, load, store, zero


@kernel
def dot(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for f in range(len(a)):
        total += a[f] * b[f]
    return total


@kernel
def add_scaled(target: Floats, scale: np.float32, source: Floats) -> None:
    """``target += scale * source``."""
    for f in range(len(target)):
        target[f] += scale * source[f]


@kernel
def upper_gram(rows: Floats) -> Floats:
    """``rowsᵀ rows`` of a padded matrix. Only the upper triangle is complete."""
    width = rows.shape[1]
    strips, gram = width // STRIP, np.zeros((width, width), np.float32)
    for four in range(0, width, 4):
        f, g, h, i = np.uint64(four), np.uint64(four + 1), np.uint64(four + 2), np.uint64(four + 3)
        for strip in range(four // STRIP, strips):
            a = b = c = d = zero(ONE_STRIP)
            for n in range(len(rows)):
                part = load(rows, n * strips + strip, ONE_STRIP)
                a, b, c, d = a + rows[n, f] * part, b + rows[n, g] * part, c + rows[n, h] * part, d + rows[n, i] * part
            first = four * strips + strip
            store(gram, first, a)
            store(gram, first + strips, b)
            store(gram, first + 2 * strips, c)
            store(gram, first + 3 * strips, d)
    return gram


@kernel
def cholesky(matrix: Floats) -> None:
    """Turn the upper triangle of a padded, positive definite matrix into ``U``, where ``Uᵀ U`` is the matrix.

    A pivot that rounding has wiped out is held at a millionth of its diagonal entry, so a nearly singular matrix still
    gives finite answers.
    """
    strips = matrix.shape[1] // STRIP
    for j in range(len(matrix)):
        least = np.float32(1e-6) * matrix[j, j]
        for strip in range(j // STRIP, strips):
            rest = load(matrix, j * strips + strip, ONE_STRIP)
            for k in range(j):
                rest -= matrix[k, j] * load(matrix, k * strips + strip, ONE_STRIP)
            store(matrix, j * strips + strip, rest)
        pivot = np.sqrt(max(matrix[j, j], least))
        for place in range(j * strips + j // STRIP, (j + 1) * strips):
            store(matrix, place, load(matrix, place, ONE_STRIP) * (np.float32(1) / pivot))
        matrix[j, j] = pivot


@kernel
def cholesky_solve(upper: Floats, vector: Floats) -> None:
    """Overwrite ``vector`` with the ``x`` of ``Uᵀ U x = vector``, given the result of `cholesky`."""
    size = len(vector)
    for i in range(size):
        rest = vector[i]
        for k in range(i):
            rest -= upper[k, i] * vector[k]
        vector[i] = rest / upper[i, i]
    for back in range(size):
        j = np.uint64(size - 1 - back)
        rest = vector[j]
        for k in range(j + np.uint64(1), np.uint64(size)):
            rest -= upper[j, k] * vector[k]
        vector[j] = rest / upper[j, j]
