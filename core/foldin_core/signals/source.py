"""What a signal is fitted to."""

from concurrent.futures import Executor
from dataclasses import dataclass

from foldin_core.data.blocks import Histories
from foldin_core.data.sequences import Sequences
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.progress import Progress
from foldin_core.signals.trend import Clock


@dataclass(frozen=True)
class Source:
    data: Histories
    clock: Clock
    sequences: Sequences | None
    """None if order tells nothing."""
    content: SparseRows | None
    """Each item's `content_vectors`, if there are any."""
    seed: int
    pool: Executor
    progress: Progress
