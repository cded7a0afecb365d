"""The successor model: vectors that predict the next item from the latest few.

The query is a learned linear mix of three decayed means of the history's input vectors. An item's logit is the query
times its output vector, plus its bias.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.kernels.features import vector_sums
from foldin_core.kernels.sequences import successor_logits
from foldin_core.signals.signal import HALF_LIVES, Candidates, Context
from foldin_core.signals.source import Source
from foldin_core.signals.successor_learning import learn_successor

_SEARCHED, _OFFERED = 4096, 40


@dataclass(frozen=True, eq=False)
class Successor:
    inputs: Floats
    outputs: Floats
    biases: Floats
    mix: Floats
    searched: Rows
    """The items that it can offer: the most taken. Transitions find the rare ones."""

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        if source.sequences is None:
            return None
        counts = np.bincount(source.sequences.items, minlength=source.sequences.n_items)
        inputs, outputs, biases, mix = learn_successor(
            source.sequences, counts, source.seed, source.pool, source.progress
        )
        return cls(
            inputs, outputs, biases, mix, np.sort(np.argsort(-counts, kind="stable")[:_SEARCHED]).astype(np.int32)
        )

    def features(self, views: tuple[str, ...]) -> list[str]:
        return ["successor"]

    def offer(self, context: Context, candidates: Candidates) -> None:
        candidates.add_best(self.searched, self._logits(context, self.searched), _OFFERED)

    def describe(self, context: Context, candidates: Candidates, out: Floats) -> None:
        out[0] = self._logits(context, candidates.rows)

    def _logits(self, context: Context, rows: Rows) -> Floats:
        means = vector_sums(self.inputs, context.items, context.views[1 : 1 + len(HALF_LIVES)])
        return successor_logits(means, self.mix, self.outputs, self.biases, rows)
