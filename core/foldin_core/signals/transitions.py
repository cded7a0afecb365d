"""Transitions: what people took just after an item, and just before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import for_row_blocks
from foldin_core.kernels.features import LINKS_PER_ITEM, take_roots
from foldin_core.kernels.sequences import count_transitions
from foldin_core.signals.signal import VIEWS, Candidates, Context
from foldin_core.signals.source import Source

_STEP_WEIGHTS = np.float32(0.7) ** np.arange(8, dtype=np.float32)
_SHRINK = 5
_SHORT = VIEWS.index("short")
_OFFERING_ITEMS, _OFFERED = 12, 40


@dataclass(frozen=True, eq=False)
class Transitions:
    """From ``i`` to ``j``: ``Σ 0.7^(steps - 1) / √((users_i + 5)(users_j + 5))``, over up to 8 steps."""

    forwards: SparseRows
    backwards: SparseRows

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        if source.sequences is None:
            return None
        users, items, n_items = source.sequences
        occurrences = SparseRows(np.arange(len(items) + 1), items, np.ones(len(items), np.float32)).transposed(n_items)
        counts, scales = np.diff(occurrences.offsets), (occurrences.counts() + _SHRINK) ** np.float32(-0.5)

        def table(direction: int) -> SparseRows:
            heaps = SparseRows.heaps(np.append(0, np.minimum(len(_STEP_WEIGHTS) * counts, LINKS_PER_ITEM).cumsum()))
            arguments = occurrences[:2], items, users, direction, _STEP_WEIGHTS, scales, heaps[:]
            for_row_blocks(
                source.pool, occurrences.offsets, lambda first, last: count_transitions(first, last, *arguments)
            )
            return heaps.select(heaps.columns >= 0)

        return cls(table(1), table(-1))

    def features(self, views: tuple[str, ...]) -> list[str]:
        return [f"{direction} {view}" for direction in ("forwards", "backwards") for view in views[1:]]

    def offer(self, context: Context, candidates: Candidates) -> None:
        latest = slice(-_OFFERING_ITEMS, None)
        candidates.add_linked(self.forwards, context.items[latest], context.views[_SHORT, latest], _OFFERED)

    def describe(self, context: Context, candidates: Candidates, out: Floats) -> None:
        items, views = context.items, context.views[1:]
        candidates.sum_links(self.forwards, items, views, out[: len(views)])
        candidates.sum_links(self.backwards, items, views, out[len(views) :])
        take_roots(out)
