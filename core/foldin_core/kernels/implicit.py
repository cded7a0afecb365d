"""The least-squares step of implicit ALS, in a basis where the other side's Gram matrix is diagonal.

A row's system is ``(diag(d) + Σ w q qᵀ) x = b``, summed over the vectors ``q`` of its pairs. Conjugate gradients with
``d`` as the preconditioner solve it without forming the matrix: one warm step a sweep in training, and to the
precision of float32 in a fold-in.
"""

import numpy as np

from foldin_core.arrays import Floats, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import add_scaled, dot
from foldin_core.kernels.prefetch import prefetch

_NOTHING, _ROUNDING = np.float32(1e-30), np.float32(1e-10)
_FETCHED_AHEAD = 8


@kernel
def _four_dots(
    vectors: Floats, a: np.int32, b: np.int32, c: np.int32, d: np.int32, x: Floats
) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Four vectors share one pass over ``x``."""
    sa = sb = sc = sd = np.float32(0)
    for f in range(len(x)):
        sa += vectors[a, f] * x[f]
        sb += vectors[b, f] * x[f]
        sc += vectors[c, f] * x[f]
        sd += vectors[d, f] * x[f]
    return sa, sb, sc, sd


@kernel
def _pull(vectors: Floats, rows: Rows, weights: Floats, target: np.float32, x: Floats, out: Floats) -> None:
    """``out += Σ w (target - q·x) q``."""
    for n in range(0, len(rows) - 3, 4):
        for ahead in range(n + 8, min(n + 12, len(rows))):
            prefetch(vectors, rows[ahead], 8)
        a, b, c, d = rows[n], rows[n + 1], rows[n + 2], rows[n + 3]
        sa, sb, sc, sd = _four_dots(vectors, a, b, c, d, x)
        sa, sb = weights[n] * (target - sa), weights[n + 1] * (target - sb)
        sc, sd = weights[n + 2] * (target - sc), weights[n + 3] * (target - sd)
        for f in range(len(x)):
            out[f] += sa * vectors[a, f] + sb * vectors[b, f] + sc * vectors[c, f] + sd * vectors[d, f]
    for n in range(len(rows) - len(rows) % 4, len(rows)):
        add_scaled(out, weights[n] * (target - dot(x, vectors[rows[n]])), vectors[rows[n]])


@kernel
def _curvature(vectors: Floats, rows: Rows, weights: Floats, x: Floats, upcoming: Rows) -> np.float32:
    """``Σ w (q·x)²``. The vectors are in the cache by now, which leaves time to fetch the ``upcoming`` ones."""
    total = np.float32(0)
    for n in range(0, len(rows) - 3, 4):
        for ahead in range(n, min(n + 4, len(upcoming), _FETCHED_AHEAD)):
            prefetch(vectors, upcoming[ahead], 8)
        sa, sb, sc, sd = _four_dots(vectors, rows[n], rows[n + 1], rows[n + 2], rows[n + 3], x)
        total += weights[n] * sa * sa + weights[n + 1] * sb * sb + weights[n + 2] * sc * sc + weights[n + 3] * sd * sd
    for n in range(len(rows) - len(rows) % 4, len(rows)):
        total += weights[n] * dot(x, vectors[rows[n]]) ** 2
    return total


@kernel
def improve_rows(
    offsets: Offsets, rows: Rows, weights: Floats, vectors: Floats, gram: Floats, ridges: Floats, out: Floats
) -> None:
    """Take one step for each row of ``out``, whose pairs lie between two neighbouring ``offsets``; ``b = Σ w q``."""
    residual, direction = np.empty(len(gram), np.float32), np.empty(len(gram), np.float32)
    for row in range(len(out)):
        start, end, x, ridge = offsets[row], offsets[row + 1], out[row], ridges[row]
        for f in range(len(x)):
            residual[f] = -(gram[f] + ridge) * x[f]
        _pull(vectors, rows[start:end], weights[start:end], np.float32(1), x, residual)
        size = np.float32(0)
        for f in range(len(x)):
            direction[f] = residual[f] / (gram[f] + ridge)
            size += residual[f] * direction[f]
        if size > _NOTHING:
            bend = _curvature(vectors, rows[start:end], weights[start:end], direction, rows[end:])
            add_scaled(x, size / (size + bend), direction)


@kernel
def solve_row(vectors: Floats, rows: Rows, weights: Floats, gram: Floats, ridge: float, preferences: Floats) -> Floats:
    """The solution for ``b = Σ preference·q``."""
    work = np.zeros((4, len(gram)), np.float32)
    x, residual, direction, bent, diagonal = np.zeros(len(gram), np.float32), work[0], work[1], work[2], work[3]
    for f in range(len(x)):
        diagonal[f] = gram[f] + ridge
    _pull(vectors, rows, preferences, np.float32(1), x, residual)
    previous, floor = np.float32(1), _NOTHING
    for _ in range(2 * len(x)):
        size = np.float32(0)
        for f in range(len(x)):
            bent[f] = residual[f] / diagonal[f]
            size += residual[f] * bent[f]
        if not size > floor:
            break
        floor = max(floor, _ROUNDING * size)
        for f in range(len(x)):
            direction[f] = bent[f] + size / previous * direction[f]
            bent[f] = -diagonal[f] * direction[f]
        _pull(vectors, rows, weights, np.float32(0), direction, bent)
        length = -size / dot(direction, bent)
        add_scaled(x, length, direction)
        add_scaled(residual, length, bent)
        previous = size
    return x
