"""Getting the serving kernels ready before the first request needs them."""

import numpy as np

from foldin_core.data.interactions import History
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.features import HIDDEN
from foldin_core.kernels.sequences import WIDTH
from foldin_core.model import Model
from foldin_core.ranking.item_set import ItemSet
from foldin_core.ranking.scorer import Scorer
from foldin_core.ranking.top_n import Vectors
from foldin_core.ratings.model import RatingModel
from foldin_core.signals.borrowing import Loans
from foldin_core.signals.content import Content, ContentIndex
from foldin_core.signals.factors import Factors
from foldin_core.signals.reach import Reach
from foldin_core.signals.signal import HALF_LIVES, Signal
from foldin_core.signals.successor import Successor
from foldin_core.signals.transitions import Transitions
from foldin_core.signals.trend import Trend
from foldin_core.tuning import Tuning


def warm_up() -> None:
    """Compile or load the kernels that a model answers one user with, by questioning one that needed no training."""
    model = _made_up_model()
    rows, ones = np.arange(2, dtype=np.int32), np.ones(2, np.float32)
    profile = model.fold_in(History.once(rows, ones, ones, np.zeros(2, np.uint32)))
    model.predict(profile, rows)
    model.explain(profile, *model.recommend(profile, 2)[:2])
    index = ContentIndex(model.reach.links, model.trained.counts)
    index.similar(0, 1, np.ones(model.n_items, np.bool_))
    model.with_new_items([], Loans(*index.lenders(rows)))


def _made_up_model() -> Model:
    size = 3
    square, ones = np.eye(size, dtype=np.float32), np.ones(size, np.float32)
    prior = np.ones((4, size), np.float32)
    rating = RatingModel(
        low=0.0,
        high=1.0,
        mean=0.5,
        deviation=1.0,
        offset=0.5,
        noise_precision=1.0,
        doubt=1.0,
        events_are_choices=False,
        item_vectors=square,
        item_variances=square,
        item_counts=ones,
        item_weights=ones,
        choice_effects=square,
        choice_saliences=ones,
        user_prior=prior,
        item_prior=prior,
    )
    links = SparseRows(np.arange(size + 1), np.arange(size, dtype=np.int32), ones)
    factors = Factors(square, ones, square, 1.0, 1.0)
    items = ItemSet(0, Vectors.coded(square), square, ones, ones, Trend(1.0, 1.0, 0, 1.0), Tuning())
    mix = np.zeros((len(HALF_LIVES) * WIDTH, WIDTH), np.float32)
    signals: dict[str, Signal] = {
        "content": Content(links),
        "transitions": Transitions(links, links),
        "successor": Successor(mix[:size], mix[:size], ones, mix, links.columns),
    }
    model = Model(Reach(factors, links, typical_strength=1.0, timed=True), items, rating, signals)
    features = model.pipeline.features
    shapes = (2, len(features)), (len(features) + 1, HIDDEN), (HIDDEN + len(features) + 1,)
    limits, first_layer, last_layer = (np.zeros(shape, np.float32) for shape in shapes)
    return model.with_scorer(Scorer(features, limits, first_layer, last_layer, follows_order=True))
