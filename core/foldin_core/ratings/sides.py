"""The users and the items of a rating model in training, which every trainer shares."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeVar

import numpy as np

from foldin_core.arrays import Doubles, Floats
from foldin_core.data.blocks import Matrix, Own
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import row_blocks, run_tasks
from foldin_core.kernels.rating_steps import solve_rows
from foldin_core.kernels.simd import Width, new_table, width_for
from foldin_core.ratings.model import FIRST_FACTOR

_Result = TypeVar("_Result")

# Handing a block to a thread costs about as much as a few thousand ratings.
_RATINGS_PER_BLOCK = 100_000
_MOST_BLOCKS = 64


def total_of(sums: list[Floats]) -> Doubles:
    """The blocks' sums, added up in their order."""
    return np.asarray(np.sum(sums, axis=0, dtype=np.float64))


class Side:
    """The users or the items: a vector for each, and the prior that it is drawn towards.

    Tables are padded to the kernels' width. Padding, like the constant 1 opposite the other side's bias, is a column
    that is not `free`.
    """

    def __init__(self, ratings: Matrix, factors: int, bias: int, pool: Executor) -> None:
        self.ratings = ratings
        self.counts = ratings.counts()
        self.n_ratings = int(ratings.offsets[-1])
        self.n_rated = int(np.count_nonzero(self.counts))
        self.bias = bias
        self.columns = FIRST_FACTOR + factors
        self.width: Width = width_for(self.columns)
        self.vectors, self.variances, self.means = (new_table(len(self.counts), self.width) for _ in range(3))
        self.weights = np.ones(len(self.counts), np.float32)
        self.prior = new_table(4, self.width)
        self.centre, self.precision, self.precision_per_rating, self.free = self.prior
        self.centre[1 - bias] = 1
        self.precision[:] = 1
        self.free[bias] = self.free[FIRST_FACTOR : self.columns] = 1
        self._pool = pool
        pairs_of_blocks = self.n_ratings // (2 * _RATINGS_PER_BLOCK)
        self._blocks = row_blocks(ratings.offsets, min(max(2 * pairs_of_blocks, 1), _MOST_BLOCKS))
        self._slices = [slice(*block) for block in self._blocks]

    def __len__(self) -> int:
        return len(self.counts)

    def start(self, rng: np.random.Generator, deviation: float | Floats) -> None:
        """Put each row at the centre, with rated rows' factors scattered around it."""
        self.means[:] = self.centre
        if np.any(deviation):
            rng.random(out=self.vectors, dtype=np.float32)
            self.vectors -= 0.5
            self.vectors *= self.free * deviation * np.float32(12**0.5)
            self.vectors[:, self.bias] = self.vectors[self.counts == 0] = 0
        self.vectors += self.centre

    def run(self, step: Callable[..., None], *arguments: Any) -> None:
        """Call a kernel on every block of rows."""
        run_tasks(self._pool, lambda block: step(*block, self.width, *arguments), self._blocks)

    def map(self, pairs: Matrix, task: Callable[..., _Result], *arguments: Any) -> list[_Result]:
        """`Matrix.map` for a matrix with this side's rows. The task's first argument after the block is the width."""
        return pairs.map(self._pool, self._blocks, task, self.width, *arguments)

    def add_up(self, step: Callable[..., None], count: int, *arguments: Any) -> Doubles:
        """Call a kernel that fills ``count`` rows of sums on every block, and add the blocks up in a fixed order."""

        def sums_of(block: tuple[int, int]) -> Floats:
            sums = np.empty((count, len(self.free)), np.float32)
            step(*block, self.width, sums, *arguments)
            return sums

        return total_of(run_tasks(self._pool, sums_of, self._blocks))

    def scatter(self) -> Doubles:
        """The sum, over the ratings, of the outer product of their row's distance from the centre."""

        def scatter_of(rows: slice) -> Floats:
            distances = (self.vectors[rows] - self.centre) * np.sqrt(self.counts[rows, None])
            return np.asarray(distances.T @ distances)

        return total_of(run_tasks(self._pool, scatter_of, self._slices))

    def transform(self, matrix: Floats, *tables: Floats) -> None:
        """Multiply tables that have this side's rows by a matrix, in place."""
        for table in tables:
            run_tasks(self._pool, lambda part: np.copyto(part, part @ matrix), [table[rows] for rows in self._slices])

    def solve(self, other: "Side", *, steps: int, doubt: float = 0) -> Floats:
        """Fit the rows to their ratings. Returns each row's squared error, and what the variances add to it."""
        misfits = self.map(
            self.ratings,
            _solve_block,
            *(Own(self.vectors, written=True), Own(self.variances, written=True), Own(self.weights), Own(self.means)),
            (other.vectors, other.variances, other.weights),
            (self.precision, self.precision_per_rating, self.free),
            np.float32(doubt),
            steps,
        )
        return np.concatenate(misfits, axis=1)


def _solve_block(
    ratings: SparseRows,
    width: Width,
    vectors: Floats,
    variances: Floats,
    weights: Floats,
    means: Floats,
    other: tuple[Floats, Floats, Floats],
    prior: tuple[Floats, Floats, Floats],
    doubt: np.float32,
    steps: int,
) -> Floats:
    misfit = np.empty((2, len(vectors)), np.float32)
    solve_rows(width, ratings[:], (vectors, variances, weights), other, (means, *prior), doubt, steps, misfit)
    return misfit
