"""Fitting the parts of a model to one set of interactions."""

from concurrent.futures import Executor

import numpy as np

from foldin_core.data.blocks import Histories, shards
from foldin_core.data.interactions import Interactions
from foldin_core.data.recent import HISTORY_LIMIT, oldest_first
from foldin_core.data.sequences import Sequences
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.preferences import pair_weights
from foldin_core.model import Model
from foldin_core.progress import Progress, part_of
from foldin_core.ranking.item_set import ItemSet
from foldin_core.ranking.top_n import Vectors
from foldin_core.ratings.training import train_rating_model
from foldin_core.settings import TrainingSettings
from foldin_core.signals.borrowing import borrow
from foldin_core.signals.factors import fit_factors
from foldin_core.signals.fitted import FITTED_SIGNALS
from foldin_core.signals.links import count_overlaps, learn_links
from foldin_core.signals.reach import Reach
from foldin_core.signals.signal import Signal
from foldin_core.signals.source import Source
from foldin_core.signals.trend import Clock, Trend
from foldin_core.tuning import Tuning


def fit_base(
    data: Histories, content: SparseRows | None, settings: TrainingSettings, pool: Executor, progress: Progress
) -> Model:
    """A model that predicts, and ranks by the base score. Every pair must have a rating or a strength."""
    counts, n_ratings, touched, logarithms = np.zeros(data.n_items, np.int64), 0, 0, 0.0
    for shard in shards(data):
        np.add.at(counts, shard.items, 1)
        n_ratings += int(np.count_nonzero(~np.isnan(shard.ratings)))
        strengths = shard.strengths[shard.strengths > 0]
        touched += len(strengths)
        logarithms += float(np.log(strengths).sum(dtype=np.float64))
    rating, loss_curve = None, list[float]()
    if n_ratings:
        rating, loss_curve = train_rating_model(data, settings, pool, part_of(progress, 0, 0.5))

    tuning, clock, typical_strength = Tuning(), Clock.of(data), float(np.exp(logarithms / max(touched, 1)))
    by_user = data.matrix(lambda part: _weighted(part, typical_strength, tuning.event_power))
    by_item = by_user.transposed(data.n_items)
    factors = fit_factors(by_user, by_item, settings.seed, pool, part_of(progress, 0.5, 0.7))
    overlaps = count_overlaps(by_user, by_item, pool)
    progress(0.9)
    users, links = counts.astype(np.float32), learn_links(overlaps, pool)
    trend, recent = Trend.fit(data, users, clock, tuning.trend_half_life)
    if content:
        links = borrow(factors.vectors, links, content, users, recent, pool)
    reach = Reach(factors, links, typical_strength, clock.runs).with_usual_ties(users, tuning.factor_weight)
    progress(1)
    rating_vectors = rating.item_vectors if rating else np.empty((data.n_items, 0), np.float32)
    items = ItemSet(0, Vectors.coded(factors.vectors), rating_vectors, users, recent, trend, tuning)
    n_users, n_items = (int(np.count_nonzero(side)) for side in (np.diff(data.offsets), counts))
    sizes = {"users": n_users, "items": n_items, "pairs": len(data), "ratings": n_ratings}
    return Model(reach, items, rating, report={"sizes": sizes, "loss_curve": loss_curve})


def fit_signals(
    data: Histories, content: SparseRows | None, follow_order: bool, seed: int, pool: Executor, progress: Progress
) -> dict[str, Signal]:
    """The further signals that a scorer reads."""
    sequences = Sequences.of(data, seed) if follow_order else None
    source = Source(data, Clock.of(data), sequences, content, seed, pool, progress)
    return {name: signal for name, kind in FITTED_SIGNALS.items() if (signal := kind.fit(source))}


def _weighted(data: Interactions, typical_strength: float, power: float) -> SparseRows:
    """Users are cut to what a fold-in reads, which also bounds the cost of counting overlaps."""
    if len(long_histories := np.flatnonzero(np.diff(data.offsets) > HISTORY_LIMIT)):
        keep = np.ones(len(data), np.bool_)
        for user in long_histories.tolist():
            keep[data.offsets[user] + oldest_first(data.history(user))[:-HISTORY_LIMIT]] = False
        data = data.select(keep)
    return SparseRows(data.offsets, data.items, pair_weights(data.ratings, data.strengths, typical_strength, power))
