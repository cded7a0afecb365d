"""Fitting the parts of a model to one set of interactions, and reusing those that a change of tuning leaves alone."""

from concurrent.futures import Executor
from functools import lru_cache

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.catalogue import Catalogue
from foldin_core.implicit_als import fit_factors
from foldin_core.interactions import HISTORY_LIMIT, Interactions, latest
from foldin_core.kernels.signals import pair_weights
from foldin_core.learned_neighbours import Overlaps, count_overlaps, learn_links
from foldin_core.model import Model
from foldin_core.rating_training import train_rating_model
from foldin_core.reach import Factors, Reach
from foldin_core.settings import Progress, TrainingSettings
from foldin_core.shelf import Vectors
from foldin_core.sparse_rows import SparseRows
from foldin_core.trend import Clock, Trend
from foldin_core.tuning import Tuning


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """Progress for a step that covers this part of the whole."""
    return lambda share: progress(start + (end - start) * share)


class Fitter:
    """Trains the rating model at once, and the rest when `model` asks. Every pair must have a rating or a strength."""

    def __init__(self, data: Interactions, settings: TrainingSettings, pool: Executor, progress: Progress) -> None:
        self.data, self._seed, self._pool = data, settings.seed, pool
        self.clock = Clock.of(data.times)
        self.rating, self.loss_curve = None, list[float]()
        if not np.isnan(data.ratings).all():
            self.rating, self.loss_curve = train_rating_model(data, settings, pool, progress)
        strengths = data.strengths[data.strengths > 0]
        self._typical_strength = float(np.exp(np.log(strengths).mean(dtype=np.float64))) if len(strengths) else 1.0
        self.weights_vary = bool(np.ptp(self._weights(data, 1.0)) > 0.01) if len(strengths) else False
        self._counts = np.bincount(data.items, minlength=data.n_items).astype(np.float32)
        self._progress = progress
        # A search compares a trial with the best so far, so it needs two or three of each.
        self._pairs = lru_cache(2)(self._pairs_for)
        self._factors = lru_cache(3)(self._factors_for)
        self._overlaps = lru_cache(2)(self._overlaps_for)
        self._links = lru_cache(3)(self._links_for)
        self._trend = lru_cache(3)(self._trend_for)

    def model(self, tuning: Tuning, progress: Progress) -> Model:
        power = tuning.event_power if self.weights_vary else 1.0
        self._progress = part_of(progress, 0, 0.6)
        factors, vectors = self._factors(power, tuning.unobserved, tuning.factor_ridge)
        reach = Reach(factors, self._links(power, tuning.link_ridge), self._typical_strength, self.clock.runs)
        trend, recent = self._trend(tuning.trend_half_life)
        rating_vectors = self.rating.item_vectors if self.rating else np.empty((self.data.n_items, 0), np.float32)
        progress(1)
        return Model(
            self.rating,
            reach,
            Catalogue(0, vectors, rating_vectors, self._counts, recent, trend, tuning),
        )

    def _weights(self, data: Interactions, power: float) -> Floats:
        return pair_weights(data.ratings, data.strengths, self._typical_strength, power)

    def _pairs_for(self, power: float) -> tuple[SparseRows, SparseRows]:
        """Users are cut to what a fold-in reads, which also bounds the cost of counting overlaps."""
        data = self.data
        if len(long_histories := np.flatnonzero(np.diff(data.offsets) > HISTORY_LIMIT)):
            keep = np.ones(len(data), np.bool_)
            for user in long_histories.tolist():
                own = keep[data.offsets[user] : data.offsets[user + 1]]
                kept = latest(data.history(user), own)
                own[:] = False
                own[kept] = True
            data = data.select(keep)
        by_user = SparseRows(data.offsets, data.items, self._weights(data, power))
        return by_user, by_user.transposed(data.n_items)

    def _factors_for(self, power: float, unobserved: float, ridge: float) -> tuple[Factors, Vectors]:
        factors = fit_factors(*self._pairs(power), unobserved, ridge, self._seed, self._pool, self._progress)
        return factors, Vectors.coded(factors.vectors)

    def _overlaps_for(self, power: float) -> Overlaps:
        return count_overlaps(*self._pairs(power), self._pool)

    def _links_for(self, power: float, ridge: float) -> SparseRows:
        return learn_links(self._overlaps(power), ridge, self._pool)

    def _trend_for(self, half_life: float) -> tuple[Trend, Floats]:
        return Trend.fit(self.data.items, self.data.times, self._counts, self.clock, half_life)
