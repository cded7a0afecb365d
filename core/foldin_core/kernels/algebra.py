"""Small dense linear algebra, for other kernels to call. Square matrices are float32 and C-contiguous."""

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.kernels import kernel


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
def cholesky(matrix: Floats) -> None:
    """Overwrite the lower triangle of a positive definite matrix with ``L``, where ``L Lᵀ`` is the matrix.

    The upper triangle is neither read nor written. A pivot that rounding has wiped out is held at a millionth of
    its diagonal entry, so a nearly singular matrix still gives finite answers.
    """
    for j in range(len(matrix)):
        row = matrix[j, :j]
        pivot = np.sqrt(max(matrix[j, j] - dot(row, row), np.float32(1e-6) * matrix[j, j]))
        matrix[j, j] = pivot
        for i in range(j + 1, len(matrix)):
            matrix[i, j] = (matrix[i, j] - dot(matrix[i, :j], row)) / pivot


@kernel
def cholesky_solve(lower: Floats, vector: Floats) -> None:
    """Overwrite ``vector`` with the ``x`` of ``L Lᵀ x = vector``, given the result of `cholesky`."""
    for i in range(len(vector)):
        vector[i] = (vector[i] - dot(lower[i, :i], vector)) / lower[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= lower[i, i]
        add_scaled(vector[:i], -vector[i], lower[i])
