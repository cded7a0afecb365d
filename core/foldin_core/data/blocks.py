"""What training asks of its data, so that one algorithm serves feedback in memory and feedback on a cluster.

Training keeps its per-user and per-item tables to itself, and reaches the pairs only a block of rows at a time. Blocks
are cut by the data alone and their results are combined in order, so where they run does not change the model.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from numpy.typing import NDArray

from foldin_core.arrays import Floats, Offsets
from foldin_core.data.threads import Block, row_blocks

if TYPE_CHECKING:
    from foldin_core.data.interactions import Interactions
    from foldin_core.data.sparse_rows import SparseRows

_Result = TypeVar("_Result")
_PAIRS_PER_SHARD = 200_000
_MOST_SHARDS = 256


class Own(NamedTuple):
    """An argument of `Matrix.map` of which each block gets only its own rows."""

    table: NDArray[Any]
    written: bool = False
    """Whether the task changes them."""
    places: Offsets | None = None
    """Where each row starts, if the rows differ in length."""

    def part(self, first: int, last: int) -> NDArray[Any]:
        return self.table[first:last] if self.places is None else self.table[self.places[first] : self.places[last]]


class Matrix(Protocol):
    """A value for each pair, by user or by item. `SparseRows` is the one in memory."""

    @property
    def offsets(self) -> Offsets: ...

    def counts(self) -> Floats: ...

    def sums_of(self, amounts: Floats) -> Floats: ...

    def transposed(self, n_columns: int) -> "Matrix": ...

    def slabs(self, transpose: Any) -> Iterator["SparseRows"]:
        """Matrices of this shape that each hold some of the columns, and are small enough to give to every block."""

    def map(
        self, pool: Executor, blocks: Sequence[Block], task: Callable[..., _Result], *arguments: Any
    ) -> list[_Result]:
        """``task(rows, *arguments)`` for the `SparseRows` of each block, in order.

        The task is a module's function. It may write only to arguments that are `Own` and ``written``.
        """


class Histories(Protocol):
    """Every user's history. `Interactions` is the one in memory."""

    @property
    def offsets(self) -> Offsets: ...

    @property
    def n_items(self) -> int: ...

    def __len__(self) -> int: ...

    def usable(self) -> "Histories":
        """Without the pairs that have neither a rating nor a strength."""

    def part(self, first: int, last: int) -> "Interactions":
        """A range of users."""

    def matrix(self, extract: Callable[["Interactions"], "SparseRows"]) -> Matrix:
        """What ``extract`` makes of the feedback. It may be given any range of users at a time."""


def shard_blocks(offsets: Offsets) -> list[Block]:
    return row_blocks(offsets, min(1 + int(offsets[-1]) // _PAIRS_PER_SHARD, _MOST_SHARDS))


def shards(data: Histories) -> Iterator["Interactions"]:
    """All the feedback, a range of users at a time."""
    return (data.part(*block) for block in shard_blocks(data.offsets))
