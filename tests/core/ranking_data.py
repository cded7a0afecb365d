"""Small trained models, and a plain full scoring to hold their lists to."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from benchmarks.datasets import generate
from foldin_core.data.interactions import History, Interactions
from foldin_core.data.raw_feedback import Columns, aggregate
from foldin_core.training import train
from tests.support.shop import ITEMS, shop_rows

TASTES = 6
DAY = 86_400
START = 1_700_000_000


@cache
def planted(rated=True, trending=False):
    """Item ``i`` belongs to taste ``i % TASTES``."""
    return generate(12_000, 500, 240, rated=rated, trending=trending, tastes=TASTES).interactions()


@cache
def planted_model(rated=True, trending=False):
    return train(planted(rated, trending), tune=False, threads=1)


@cache
def shop(rated=False):
    """`shop_rows`. If rated, each user dislikes one range and likes the others."""
    users, items, times = np.array(shop_rows(repeats=not rated), np.int32).T
    ratings = np.where(items // 10 % 5 == users % 5, 1, 4 + (users + items) % 2) if rated else None
    return aggregate(users, items, Columns.checked(len(users), ratings, None, times), (users.max() + 1, ITEMS))


@cache
def shop_model(rated=False):
    return train(shop(rated), threads=1)


def history(items, ratings=np.nan, strengths=None, times=0):
    """Scalars stand for every item. Without ratings or strengths, each item has one event."""
    ratings = np.broadcast_to(ratings, len(items))
    strengths = np.isnan(ratings) if strengths is None else strengths
    columns = zip((items, ratings, strengths, times), (np.int32, np.float32, np.float32, np.uint32), strict=True)
    return History.once(*(np.array(np.broadcast_to(values, len(items)), kind) for values, kind in columns))


def from_histories(histories, n_items):
    users = np.repeat(np.arange(len(histories), dtype=np.int32), [len(each.items) for each in histories])
    return Interactions.from_rows(users, History.joined(histories), (len(histories), n_items))


def with_times(data, times):
    times = np.array(np.broadcast_to(times, len(data)), np.uint32)
    return replace(data, times=times, first_times=times)


def dense(rows, n_columns):
    offsets, columns, values = rows
    return csr_array((values, columns, offsets), (len(offsets) - 1, n_columns)).toarray().astype(np.float64)


def with_copies(model, data, items):
    """The model with a new item for each of ``items``, folded in from that item's own feedback."""
    new = []
    for item in items:
        pairs = np.flatnonzero(data.items == item)
        profiles = [model.fold_in(data.history(user)) for user in data.users()[pairs]]
        new.append(model.fold_in_item(profiles, data.pairs.take(pairs), len(pairs)))
    return model.with_new_items(new)


def plain_scores(model, profile, strategy="best"):
    """Every row's score in float64, with no bounds, codes or heap."""
    parts = [model.trained, model.new.items] if model.new else [model.trained]
    if strategy in ("popular", "trending"):
        return np.concatenate([part.counts if strategy == "popular" else part.recent for part in parts])
    rating_vectors = np.concatenate([part.rating_vectors for part in parts]).astype(np.float64)
    if strategy == "rating":
        return rating_vectors @ profile.rating.vector
    query, reach = profile.query, np.zeros(model.n_rows)
    reach[: model.n_items] = query.preferences @ dense(model.reach.links, model.n_items)[query.sources]
    if profile.personal:
        gains = np.where(np.arange(model.n_rows) < model.n_items, 1, query.unlinked_gain)
        reach += gains * (np.concatenate([part.vectors.exact for part in parts]).astype(np.float64) @ query.vector)
    scales, _, priors = np.concatenate([part.index("best").bounds.table for part in parts]).T
    scores = scales * reach + query.prior_weight * priors
    if model.rating is None:
        return scores
    likes = 1 / (1 + np.exp(query.like_slope * (query.like_pivot - rating_vectors @ profile.rating.vector)))
    return np.where(scores > 0, scores * likes, scores)


def listed(model, history, n=10, **options):
    return model.recommend(model.fold_in(history), n, exclude=history.items, **options).rows.tolist()
