"""How old feedback is, and which items are rising."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Doubles, Floats, Rows, Seconds
from foldin_core.data.blocks import Histories, shards

TICK = 600
_SHORTEST_SPAN = 7 * 86_400
_LEAST_AGE = 0.02
_LEAST_PSEUDO_COUNT = 0.5
_FRESH_PAIRS_PER_USER = 50


class Clock(NamedTuple):
    """Age in the data's own time: the share of all feedback that came later.

    So an old import has a present of its own, and a stray or fresh timestamp hardly moves the rest. Age also never runs
    faster than the whole data in a week, so rows that were stamped within minutes of each other are equally old,
    whatever their order. Rows without a time are as old as the oldest.
    """

    first_tick: int
    ages: Doubles
    """For every ten minutes from ``first_tick`` on; all 0 if the times tell nothing."""
    latest: int

    @classmethod
    def of(cls, data: Histories) -> "Clock":
        latest = max(int(shard.times.max(initial=0)) for shard in shards(data))
        earliest = min(int(shard.times.min(where=shard.times > 0, initial=latest)) for shard in shards(data))
        # The tick before the first real one holds the untimed rows.
        first_tick = earliest // TICK - 1
        counts = np.zeros(latest // TICK - first_tick + 1, np.int64)
        for shard in shards(data):
            np.add.at(counts, _ticks(shard.times, first_tick), 1)
        used = np.flatnonzero(counts)
        gaps = np.diff(used) * (TICK / _SHORTEST_SPAN)
        steps = np.zeros(len(counts))
        steps[used[:-1]] = np.minimum(counts[used[1:]] / len(data), gaps)
        ages = np.cumsum(steps[::-1])[::-1]
        return cls(first_tick, ages if ages[0] >= _LEAST_AGE else np.zeros_like(ages), latest)

    @property
    def runs(self) -> bool:
        return bool(self.ages[0] > 0)

    def decay(self, half_life: float) -> Callable[[Seconds], Floats]:
        """From times to the weight of their feedback: 1 now, and half as much for each half-life before."""
        weights = (0.5 ** (self.ages / half_life)).astype(np.float32)
        return lambda times: weights.take(_ticks(times, self.first_tick), mode="clip")

    def time_at(self, age: float) -> int:
        """The earliest time that is no older than this; 0 if none is."""
        tick = int(np.argmax(self.ages <= age))
        return (self.first_tick + tick) * TICK if tick else 0


def _ticks(times: Seconds, first_tick: int) -> Rows:
    return np.asarray(np.maximum((times // TICK).view(np.int32) - np.int32(first_tick), 0))


class Fresh(NamedTuple):
    """Feedback that is later than all that a model was trained on, with the ages that `Clock` would give it."""

    items: Rows
    weights: Doubles
    ages: Doubles
    trained_age: float

    @classmethod
    def of(cls, users: Rows, items: Rows, times: Seconds, trained_pairs: float, trained_until: int) -> "Fresh":
        """From distinct pairs. So that one visitor moves nothing, an item's first pair does not count.

        Nor does a user weigh more than 50 pairs in all.
        """
        order = np.lexsort((items, times))
        _, owners, sizes = np.unique(users[order], return_inverse=True, return_counts=True)
        weights = np.minimum(_FRESH_PAIRS_PER_USER / sizes, 1)[owners]
        weights[np.unique(items[order], return_index=True)[1]] = 0
        order, weights = order[weights > 0], weights[weights > 0]
        moments, places = np.unique(times[order], return_inverse=True)
        gaps = np.diff(moments.astype(np.int64), prepend=trained_until) / _SHORTEST_SPAN
        steps = np.minimum(np.bincount(places, weights) / trained_pairs, gaps)
        return cls(items[order], weights, (steps.sum() - steps.cumsum())[places], float(steps.sum()))

    def added_to(self, users: Floats, half_life: float) -> Floats:
        """Each item's decayed count of users, brought up to date."""
        gained = np.bincount(self.items, self.weights * 0.5 ** (self.ages / half_life), len(users))
        return np.asarray(users * 0.5 ** (self.trained_age / half_life) + gained, np.float32)


class Trend(NamedTuple):
    """What turns an item's count of users, and its decayed count, into its trend."""

    recent_share: float
    """The decayed count of an item that neither rises nor falls, for each of its users."""
    pseudo_count: float
    horizon: int
    """The time one half-life ago."""
    peak: float
    """The highest `demand` of a trained item."""
    until: int = 2**32 - 1
    """The latest time in the training data. Models of 0.1.0 lack it, so to them no feedback is `Fresh`."""

    @classmethod
    def fit(cls, data: Histories, counts: Floats, clock: Clock, half_life: float) -> tuple["Trend", Floats]:
        """The trend, and each item's decayed count of users.

        The pseudo-count is one over the variance of the items' trends, less what chance explains, so data in which
        nothing really rises or falls gets trends of 1.
        """
        decay, recent, squares = clock.decay(half_life), np.zeros(len(counts)), 0.0
        for shard in shards(data):
            weights = decay(shard.times)
            np.add.at(recent, shard.items, weights.astype(np.float64))
            squares += float((weights**2).sum(dtype=np.float64))
        share = recent.sum() / len(data)
        expected = counts * share
        chance = squares - len(data) * share**2
        variance = (((recent - expected) ** 2).sum() - chance) / (expected**2).sum()
        pseudo_count = max(1 / max(float(variance), 1e-6), _LEAST_PSEUDO_COUNT)
        trend = cls(float(share), pseudo_count, clock.time_at(half_life), 1.0, clock.latest)
        decayed = recent.astype(np.float32)
        return trend.with_peak_of(counts, decayed), decayed

    def with_peak_of(self, counts: Floats, recent: Floats) -> "Trend":
        return self._replace(peak=self.peak * float(self.demand(counts, recent).max()))

    @property
    def liveliness(self) -> float:
        """From 0, where nothing rises or falls, to 1."""
        return min(3 / (1 + self.pseudo_count), 1)

    def rise(self, counts: Floats, recent: Floats) -> Floats:
        """An item's recent share of users over its all-time share."""
        return np.asarray((recent + self.pseudo_count) / (counts * self.recent_share + self.pseudo_count))

    def demand(self, counts: Floats, recent: Floats) -> Floats:
        """How much an item is wanted now; 1 for the most wanted."""
        return np.asarray(counts * self.rise(counts, recent) / self.peak)
