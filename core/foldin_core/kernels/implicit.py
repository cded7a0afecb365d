"""The least-squares step of implicit ALS, in a basis where the other side's Gram matrix is diagonal.

A row's system is ``(diag(d) + Σ w q qᵀ) x = b``, summed over the vectors ``q`` of its pairs. Conjugate gradients with
``d`` as the preconditioner solve it without forming the matrix: a couple of warm steps in training, and to the
precision of float32 in a fold-in.
"""

import numpy as np

from foldin_core.arrays import Floats, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import dot


@kernel
def _pull(vectors: Floats, rows: Rows, weights: Floats, target: np.float32, x: Floats, out: Floats) -> None:
    """``out += Σ w (target - q·x) q``. Four vectors share each pass over ``x`` and ``out``."""
    whole = len(rows) - len(rows) % 4
    for n in range(0, whole, 4):
        a, b, c, d = rows[n], rows[n + 1], rows[n + 2], rows[n + 3]
        sa = sb = sc = sd = np.float32(0)
        for f in range(len(x)):
            sa += vectors[a, f] * x[f]
            sb += vectors[b, f] * x[f]
            sc += vectors[c, f] * x[f]
            sd += vectors[d, f] * x[f]
        sa, sb = weights[n] * (target - sa), weights[n + 1] * (target - sb)
        sc, sd = weights[n + 2] * (target - sc), weights[n + 3] * (target - sd)
        for f in range(len(x)):
            out[f] += sa * vectors[a, f] + sb * vectors[b, f] + sc * vectors[c, f] + sd * vectors[d, f]
    for n in range(whole, len(rows)):
        a = rows[n]
        sa = np.float32(0)
        for f in range(len(x)):
            sa += vectors[a, f] * x[f]
        sa = weights[n] * (target - sa)
        for f in range(len(x)):
            out[f] += sa * vectors[a, f]


@kernel
def _improve(
    vectors: Floats,
    rows: Rows,
    weights: Floats,
    gram: Floats,
    ridge: np.float32,
    target: np.float32,
    steps: int,
    x: Floats,
    work: Floats,
) -> None:
    """Move ``x`` towards the solution for ``d = gram + ridge`` and ``b = work[0] + target·Σ w q``.

    ``work`` has three rows, and is overwritten. The steps end early once the residual is down to rounding.
    """
    residual, direction, bent = work[0], work[1], work[2]
    for f in range(len(x)):
        residual[f] -= (gram[f] + ridge) * x[f]
        direction[f] = 0
    _pull(vectors, rows, weights, target, x, residual)
    previous, floor = np.float32(1), np.float32(1e-30)
    for step in range(steps):
        size = np.float32(0)
        for f in range(len(x)):
            bent[f] = residual[f] / (gram[f] + ridge)
            size += residual[f] * bent[f]
        if not size > floor:
            break
        if step == 0:
            floor = max(floor, np.float32(1e-10) * size)
        keep = size / previous
        for f in range(len(x)):
            direction[f] = bent[f] + keep * direction[f]
            bent[f] = -(gram[f] + ridge) * direction[f]
        _pull(vectors, rows, weights, np.float32(0), direction, bent)
        length = -size / dot(direction, bent)
        for f in range(len(x)):
            x[f] += length * direction[f]
            residual[f] += length * bent[f]
        previous = size


@kernel
def improve_rows(
    offsets: Offsets,
    rows: Rows,
    weights: Floats,
    vectors: Floats,
    gram: Floats,
    ridges: Floats,
    steps: int,
    out: Floats,
) -> None:
    """Improve each row of ``out``, whose pairs lie between two neighbouring ``offsets``."""
    work = np.empty((3, len(gram)), np.float32)
    for row in range(len(out)):
        start, end = offsets[row], offsets[row + 1]
        for f in range(len(gram)):
            work[0, f] = 0
            if start == end:
                out[row, f] = 0
        _improve(vectors, rows[start:end], weights[start:end], gram, ridges[row], np.float32(1), steps, out[row], work)


@kernel
def solve_row(
    vectors: Floats, rows: Rows, weights: Floats, gram: Floats, ridge: float, signals: Floats, pull: Floats
) -> Floats:
    """The solution for ``b = pull + Σ signal·q``. There may be no signals."""
    x, work = np.zeros(len(gram), np.float32), np.empty((3, len(gram)), np.float32)
    for f in range(len(gram)):
        work[0, f] = pull[f]
    _pull(vectors, rows[: len(signals)], signals, np.float32(1), x, work[0])
    _improve(vectors, rows, weights, gram, np.float32(ridge), np.float32(0), 2 * len(gram), x, work)
    return x
