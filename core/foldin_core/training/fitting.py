"""Fitting the parts of a model to one set of interactions, and reusing those that a change of tuning leaves alone."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from typing import Any, TypeVar

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.data.blocks import Histories, Matrix, shards
from foldin_core.data.interactions import Interactions
from foldin_core.data.recent import HISTORY_LIMIT, oldest_first
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.preferences import pair_weights
from foldin_core.model import Model
from foldin_core.progress import Progress, part_of
from foldin_core.ranking.item_set import ItemSet
from foldin_core.ranking.top_n import Vectors
from foldin_core.ratings.training import train_rating_model
from foldin_core.settings import TrainingSettings
from foldin_core.signals.factors import fit_factors
from foldin_core.signals.links import count_overlaps, learn_links
from foldin_core.signals.reach import Reach
from foldin_core.signals.trend import Clock, Trend
from foldin_core.tuning import Tuning

_Part = TypeVar("_Part")
_KEPT_PARTS = 3


class Fitter:
    """Trains the rating model at once, and the rest when `model` asks. Every pair must have a rating or a strength."""

    def __init__(self, data: Histories, settings: TrainingSettings, pool: Executor, progress: Progress) -> None:
        self.data, self._seed, self._pool = data, settings.seed, pool
        self.clock = Clock.of(data)
        counts, self.n_ratings, touched, logarithms = np.zeros(data.n_items, np.int64), 0, 0, 0.0
        for shard in shards(data):
            np.add.at(counts, shard.items, 1)
            self.n_ratings += int(np.count_nonzero(~np.isnan(shard.ratings)))
            strengths = shard.strengths[shard.strengths > 0]
            touched += len(strengths)
            logarithms += float(np.log(strengths).sum(dtype=np.float64))
        self._counts = counts.astype(np.float32)
        self._typical_strength = float(np.exp(logarithms / max(touched, 1)))
        self.weights_vary = touched > 0 and self._range_of_weights() > 0.01
        self.rating, self.loss_curve = None, list[float]()
        if self.n_ratings:
            self.rating, self.loss_curve = train_rating_model(data, settings, pool, progress)
        self._parts: defaultdict[str, dict[Hashable, Any]] = defaultdict(dict)

    def model(self, tuning: Tuning, progress: Progress) -> Model:
        power, pool = tuning.event_power if self.weights_vary else 1.0, self._pool
        pairs = self._reuse("pairs", power, lambda: self._pairs(power))
        loss = tuning.unobserved, tuning.factor_ridge
        factors = self._reuse(
            "factors", (power, loss), lambda: fit_factors(*pairs, *loss, self._seed, pool, part_of(progress, 0, 0.4))
        )
        vectors = self._reuse("vectors", (power, loss), lambda: Vectors.coded(factors.vectors))
        overlaps = self._reuse("overlaps", power, lambda: count_overlaps(*pairs, pool))
        progress(0.75)
        links = self._reuse("links", (power, tuning.link_ridge), lambda: learn_links(overlaps, tuning.link_ridge, pool))
        half_life = tuning.trend_half_life
        trend, recent = self._reuse(
            "trend", half_life, lambda: Trend.fit(self.data, self._counts, self.clock, half_life)
        )
        progress(1)
        rating_vectors = self.rating.item_vectors if self.rating else np.empty((self.data.n_items, 0), np.float32)
        items = ItemSet(0, vectors, rating_vectors, self._counts, recent, trend, tuning)
        return Model(Reach(factors, links, self._typical_strength, self.clock.runs), items, self.rating)

    def _reuse(self, name: str, settings: Hashable, build: Callable[[], _Part]) -> _Part:
        """Keeps the few that were used last, as a search goes back to its best after a step or two that fail."""
        kept = self._parts[name]
        part = kept[settings] = kept.pop(settings) if settings in kept else build()
        if len(kept) > _KEPT_PARTS:
            del kept[next(iter(kept))]
        return part

    def _weights(self, data: Interactions, power: float) -> Floats:
        return pair_weights(data.ratings, data.strengths, self._typical_strength, power)

    def _range_of_weights(self) -> float:
        weights = (self._weights(shard, 1.0) for shard in shards(self.data) if len(shard))
        return float(np.ptp([(each.min(), each.max()) for each in weights]))

    def _pairs(self, power: float) -> tuple[Matrix, Matrix]:
        by_user = self.data.matrix(lambda data: self._weighted(data, power))
        return by_user, by_user.transposed(self.data.n_items)

    def _weighted(self, data: Interactions, power: float) -> SparseRows:
        """Users are cut to what a fold-in reads, which also bounds the cost of counting overlaps."""
        if len(long_histories := np.flatnonzero(np.diff(data.offsets) > HISTORY_LIMIT)):
            keep = np.ones(len(data), np.bool_)
            for user in long_histories.tolist():
                keep[data.offsets[user] + oldest_first(data.history(user))[:-HISTORY_LIMIT]] = False
            data = data.select(keep)
        return SparseRows(data.offsets, data.items, self._weights(data, power))
