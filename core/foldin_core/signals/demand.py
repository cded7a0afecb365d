"""Demand: how many people want an item, over all time and lately."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.data.blocks import shards
from foldin_core.signals.signal import Candidates, Context
from foldin_core.signals.source import Source
from foldin_core.signals.trend import Fresh

_HALF_LIVES = (np.inf, 0.1, 0.02, 0.004)
"""As shares of all feedback."""
_OFFERED_BY, _OFFERED = 2, 30


@dataclass(frozen=True, eq=False)
class Demand:
    users: Floats
    """Each item's users, decayed by each half-life."""
    logarithms: Floats
    """The features, by item. They are shares, so that a scorer learned on a sample suits the whole."""
    most_wanted: Rows

    @classmethod
    def of(cls, users: Floats) -> Self:
        logarithms = np.ascontiguousarray(np.log((users + 0.3) / users[0].sum()).T)
        return cls(users, logarithms, np.argsort(-users[_OFFERED_BY], kind="stable").astype(np.int32))

    @classmethod
    def fit(cls, source: Source) -> Self:
        decays = [source.clock.decay(half_life) for half_life in _HALF_LIVES]
        users = np.zeros((len(decays), source.data.n_items))
        for shard in shards(source.data):
            for row, decay in zip(users, decays, strict=True):
                np.add.at(row, shard.items, decay(shard.times).astype(np.float64))
        return cls.of(users.astype(np.float32))

    def advanced(self, fresh: Fresh) -> Self:
        return self.of(np.array([fresh.added_to(*each) for each in zip(self.users, _HALF_LIVES, strict=True)]))

    def features(self, views: tuple[str, ...]) -> list[str]:
        return [f"users by half-life {half_life}" for half_life in _HALF_LIVES[: None if len(views) > 1 else 1]]

    def offer(self, context: Context, candidates: Candidates) -> None:
        candidates.add_first(self.most_wanted, _OFFERED)

    def describe(self, context: Context, candidates: Candidates, out: Floats) -> None:
        out[:] = self.logarithms.take(candidates.rows, axis=0).T[: len(out)]
