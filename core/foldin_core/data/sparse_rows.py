"""A value for each pair, by user or by item."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from foldin_core.arrays import Floats, Mask, Offsets, Rows
from foldin_core.data.blocks import Own
from foldin_core.data.interactions import Interactions
from foldin_core.data.threads import Block, run_tasks
from foldin_core.kernels.links import keep_strongest
from foldin_core.kernels.sparse import sum_columns, transpose

_Result = TypeVar("_Result")


def spans(starts: Offsets | Rows, lengths: Offsets | Rows) -> Offsets:
    """``range(start, start + length)`` for each pair, end to end."""
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths))


class SparseRows(NamedTuple):
    """Row ``r`` holds ``columns[offsets[r]:offsets[r + 1]]`` and their values."""

    offsets: Offsets
    columns: Rows
    values: Floats

    @classmethod
    def of_ratings(cls, interactions: Interactions) -> "SparseRows":
        """Each user's rated items."""
        unrated = np.isnan(interactions.ratings)
        rated = interactions.select(~unrated) if unrated.any() else interactions
        return cls(rated.offsets, rated.items, rated.ratings)

    @classmethod
    def joined(cls, parts: Sequence["SparseRows"]) -> "SparseRows":
        """The rows of each part in turn."""
        offsets, columns, values = zip(*parts, strict=True)
        return cls(
            np.concatenate([[0], *map(np.diff, offsets)]).cumsum(), np.concatenate(columns), np.concatenate(values)
        )

    @classmethod
    def heaps(cls, offsets: Offsets) -> "SparseRows":
        """An empty heap for each row, as `foldin_core.kernels.heap` has them."""
        return cls(offsets, np.full(offsets[-1], -1, np.int32), np.full(offsets[-1], -np.inf, np.float32))

    def select(self, keep: Mask) -> "SparseRows":
        kept = np.flatnonzero(keep)
        return SparseRows(kept.searchsorted(self.offsets), self.columns[kept], self.values[kept])

    def equals(self, other: "SparseRows") -> bool:
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in self._fields)

    def counts(self) -> Floats:
        return np.diff(self.offsets).astype(np.float32)

    def totals(self) -> Floats:
        """The sum of each row's values."""
        filled = np.diff(self.offsets) > 0
        totals = np.zeros(len(filled), np.float32)
        totals[filled] = np.add.reduceat(self.values, self.offsets[:-1][filled])
        return totals

    def part(self, first: int, last: int) -> "SparseRows":
        """A view of a range of rows."""
        span = slice(self.offsets[first], self.offsets[last])
        return SparseRows(self.offsets[first : last + 1] - span.start, self.columns[span], self.values[span])

    def take(self, rows: Rows | Offsets, most: int = 2**31) -> "SparseRows":
        """The given rows, each cut to its first ``most`` entries."""
        counts = (self.offsets[rows + 1] - self.offsets[rows]).clip(max=most)
        places = spans(self.offsets[rows], counts)
        return SparseRows(np.concatenate(([0], np.cumsum(counts))), self.columns[places], self.values[places])

    def strongest(self, most: int) -> "SparseRows":
        """Each row's highest values, in no order."""
        kept = SparseRows.heaps(np.append(0, np.diff(self.offsets).clip(max=most).cumsum()))
        keep_strongest(0, len(self.offsets) - 1, self, kept)
        return kept

    def beside(self, other: "SparseRows") -> "SparseRows":
        """Each row followed by the other's. A column may then be in a row twice."""
        places = self.offsets[1:].repeat(np.diff(other.offsets))
        columns, values = np.insert(self.columns, places, other.columns), np.insert(self.values, places, other.values)
        return SparseRows(self.offsets + other.offsets, columns, values)

    def sums_of(self, amounts: Floats) -> Floats:
        """For each row, the sum of ``amounts`` over its columns."""
        sums = np.empty(len(self.offsets) - 1, np.float32)
        sum_columns(self.offsets, self.columns, amounts, sums)
        return sums

    def transposed(self, n_columns: int) -> "SparseRows":
        offsets = np.zeros(n_columns + 2, np.int64)
        rows, values = np.empty_like(self.columns), np.empty_like(self.values)
        transpose(*self, offsets, rows, values)
        return SparseRows(offsets[:-1], rows, values)

    def slabs(self, _transpose: "SparseRows") -> Iterator["SparseRows"]:
        """`Matrix.slabs`. Threads share their memory, so one will do."""
        yield self

    def map(
        self, pool: Executor, blocks: Sequence[Block], task: Callable[..., _Result], *arguments: Any
    ) -> list[_Result]:
        """`Matrix.map`, on threads and in place."""

        def run(block: Block) -> _Result:
            parts = (argument.part(*block) if isinstance(argument, Own) else argument for argument in arguments)
            return task(self.part(*block), *parts)

        return run_tasks(pool, run, blocks)
