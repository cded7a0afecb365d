"""Implicit ALS: factors whose dot product is near 1 for the pairs that exist and near 0 for all others.

The loss is ``Σ_pairs w (p·q - 1)² + unobserved·Σ_all (p·q)² + Σ_rows ridge·√(count + 1)·‖row‖²``.
"""

from concurrent.futures import Executor
from typing import NamedTuple, TypeVar, cast

import numpy as np

from foldin_core.arrays import Doubles, Floats
from foldin_core.data.blocks import Matrix, Own
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import for_row_blocks, ranking_blocks
from foldin_core.kernels.codes import CODE_WIDTH
from foldin_core.kernels.implicit import improve_rows
from foldin_core.kernels.simd import new_table, width_for
from foldin_core.progress import Progress

FACTORS = CODE_WIDTH
SWEEPS = 4

_Counts = TypeVar("_Counts", float, Floats)


class Factors(NamedTuple):
    """The items of implicit ALS, and what a fold-in on either side needs. The items' Gram matrix is diagonal."""

    vectors: Floats
    item_gram: Floats
    """That diagonal, times the weight of unobserved pairs."""
    user_gram: Floats
    """The users' whole Gram matrix, times the same weight."""
    user_ridge: float
    item_ridge: float


def ridge_for(unit: float, counts: _Counts) -> _Counts:
    """The penalty on a row with this many pairs."""
    return cast(_Counts, unit * (counts + 1) ** 0.5)


def fit_factors(
    by_user: Matrix,
    by_item: Matrix,
    seed: int,
    pool: Executor,
    progress: Progress,
    unobserved: float = 0.3,
    ridge: float = 0.7,
    sweeps: int = SWEEPS,
) -> Factors:
    """Alternate between users and items. The values of the pairs are their weights ``w``.

    ``ridge`` is measured against the largest singular value that random pairs would give, and the penalty is that
    much for the row of an average pair. So one setting suits data of any size and density.
    """
    counts = by_user.counts(), by_item.counts()
    filled = [int(np.count_nonzero(side)) for side in counts]
    pairs = int(by_user.offsets[-1])
    noise = sum((pairs / rows) ** 0.5 for rows in filled)
    user_ridge, item_ridge = (
        float(ridge * noise / np.sqrt((side**2).sum(dtype=np.float64) / pairs + 1)) for side in counts
    )
    user_ridges, item_ridges = ridge_for(user_ridge, counts[0]), ridge_for(item_ridge, counts[1])

    width = width_for(min(FACTORS, *filled))
    users, items = new_table(len(user_ridges), width), new_table(len(item_ridges), width)
    np.random.default_rng(seed).random(dtype=np.float32, out=items)
    items -= 0.5
    items *= (np.sqrt(counts[1] / pairs) * np.float32(3))[:, None]
    item_gram = (items.T @ items).astype(np.float64)
    for sweep in range(sweeps):
        user_gram = _half_step(by_user, users, user_ridges, items, by_item, unobserved * item_gram, pool)
        item_gram = _half_step(by_item, items, item_ridges, users, by_user, unobserved * user_gram, pool)
        progress((sweep + 1) / sweeps)

    user_diagonal, _ = _diagonalise(unobserved * user_gram)
    item_diagonal, rotation = _diagonalise(unobserved * item_gram)
    _rotate(items, by_item, rotation, pool)
    return Factors(items, item_diagonal, (rotation.T * user_diagonal) @ rotation, user_ridge, item_ridge)


def _improve_block(
    block: SparseRows, vectors: Floats, ridges: Floats, others: Floats, diagonal: Floats, rotation: Floats
) -> Doubles:
    """Turn one block of rows to the basis of ``others``, improve it in place, and return its Gram matrix."""
    vectors[:] = vectors @ rotation
    improve_rows(*block, others, diagonal, ridges, vectors)
    return (vectors.T @ vectors).astype(np.float64)


def _half_step(
    pairs: Matrix,
    vectors: Floats,
    ridges: Floats,
    others: Floats,
    mirror: Matrix,
    gram: Doubles,
    pool: Executor,
) -> Doubles:
    diagonal, rotation = _diagonalise(gram)
    _rotate(others, mirror, rotation, pool)
    arguments = Own(vectors, written=True), Own(ridges), others, diagonal, rotation
    return np.asarray(np.sum(pairs.map(pool, ranking_blocks(pairs.offsets), _improve_block, *arguments), axis=0))


def _diagonalise(gram: Doubles) -> tuple[Floats, Floats]:
    """Eigenvalues, largest first, and the rotation to their basis."""
    values, vectors = np.linalg.eigh(gram)
    return np.maximum(values[::-1], 0).astype(np.float32), np.ascontiguousarray(vectors[:, ::-1], np.float32)


def _rotate(vectors: Floats, pairs: Matrix, rotation: Floats, pool: Executor) -> None:
    def rotate(first: int, last: int) -> None:
        vectors[first:last] = vectors[first:last] @ rotation

    for_row_blocks(pool, pairs.offsets, rotate)
