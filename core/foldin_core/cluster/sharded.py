"""The cluster's `Histories` and `Matrix`.

The files are the master copy. Workers hold blocks of them, and whatever dies with a worker can be sent again.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from foldin_core.arrays import Floats, Mask, Offsets
from foldin_core.cluster.spool import Spool
from foldin_core.data.blocks import shard_blocks, shards
from foldin_core.data.interactions import History, Interactions
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import Block, row_blocks

if TYPE_CHECKING:
    from foldin_core.cluster.workers import Placement, Workers

_Result = TypeVar("_Result")
_SLABS = 16
_HISTORY_TYPES = "i4", "f4", "f4", "u4", "u4", "u4"


class ShardedHistories:
    """Takes in ranges of users, one after another. Users and items without a usable pair get no row."""

    def __init__(self, parts: Iterable[Interactions], n_items: int, workers: "Workers", folder: Path) -> None:
        self._workers, self._folder = workers, folder
        self._spool = Spool(folder, **dict(zip(History._fields, _HISTORY_TYPES, strict=True)))
        self.kept_items: Mask = np.zeros(n_items, np.bool_)
        ends, size = [np.zeros(1, np.int64)], 0
        for part in map(Interactions.usable, parts):
            self._spool.write(size, *part.pairs)
            self.kept_items[part.items] = True
            ends.append(size + np.unique(part.offsets)[1:])
            size += len(part)
        self.offsets: Offsets = np.concatenate(ends)
        self.n_items = int(np.count_nonzero(self.kept_items))
        self._item_rows = np.cumsum(self.kept_items, dtype=np.int32) - np.int32(1)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def usable(self) -> "ShardedHistories":
        return self

    def part(self, first: int, last: int) -> Interactions:
        offsets = self.offsets[first : last + 1]
        pairs = History(*self._spool.read(offsets[0], offsets[-1]))
        return Interactions(offsets - offsets[0], self._item_rows[pairs.items], *pairs[1:], self.n_items)

    def matrix(self, extract: Callable[[Interactions], SparseRows]) -> "ShardedMatrix":
        return ShardedMatrix(map(extract, shards(self)), self._workers, self._folder)


class ShardedMatrix:
    """Takes in ranges of rows, one after another."""

    def __init__(self, parts: Iterable[SparseRows], workers: "Workers", folder: Path) -> None:
        self._workers, self._folder = workers, folder
        self._spool = Spool(folder, column="i4", value="f4")
        self._placement: Placement = {}
        ends, size = [np.zeros(1, np.int64)], 0
        for part in parts:
            self._spool.write(size, part.columns, part.values)
            ends.append(size + part.offsets[1:])
            size += len(part.columns)
        self.offsets: Offsets = np.concatenate(ends)

    def part(self, first: int, last: int) -> SparseRows:
        offsets = self.offsets[first : last + 1]
        return SparseRows(offsets - offsets[0], *self._spool.read(offsets[0], offsets[-1]))

    def counts(self) -> Floats:
        return np.diff(self.offsets).astype(np.float32)

    def sums_of(self, amounts: Floats) -> Floats:
        return np.concatenate([part.sums_of(amounts) for _, part in self._shards()])

    def transposed(self, n_columns: int) -> "ShardedMatrix":
        """A distribution sort: each entry goes to the file's stretch for its block of columns, which is then sorted."""
        counts = np.zeros(n_columns, np.int64)
        for _, part in self._shards():
            np.add.at(counts, part.columns, 1)
        offsets = np.concatenate(([0], np.cumsum(counts)))
        blocks = shard_blocks(offsets)
        stretches = Spool(self._folder, column="i4", row="i4", value="f4")
        cursors = [offsets[first] for first, _ in blocks]
        for first_row, part in self._shards():
            turned = part.transposed(n_columns)
            for number, (first, last) in enumerate(blocks):
                piece = turned.part(first, last)
                columns = np.repeat(np.arange(first, last), np.diff(piece.offsets))
                stretches.write(cursors[number], columns, piece.columns + first_row, piece.values)
                cursors[number] += len(columns)

        def sorted_block(first: int, last: int) -> SparseRows:
            columns, rows, values = stretches.read(offsets[first], offsets[last])
            order = np.argsort(columns, kind="stable")
            return SparseRows(offsets[first : last + 1] - offsets[first], rows[order], values[order])

        return ShardedMatrix((sorted_block(*block) for block in blocks), self._workers, self._folder)

    def slabs(self, transpose: "ShardedMatrix") -> Iterator[SparseRows]:
        for first, last in row_blocks(transpose.offsets, min(len(shard_blocks(self.offsets)), _SLABS)):
            slab = transpose.part(first, last).transposed(len(self.offsets) - 1)
            yield slab._replace(columns=slab.columns + first)

    def map(
        self, pool: Executor, blocks: Sequence[Block], task: Callable[..., _Result], *arguments: Any
    ) -> list[_Result]:
        return self._workers.map(self.part, self._placement, blocks, task, arguments)

    def _shards(self) -> Iterator[tuple[int, SparseRows]]:
        return ((first, self.part(first, last)) for first, last in shard_blocks(self.offsets))
