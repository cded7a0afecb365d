"""Holdout splits, and how lists and predictions are scored against them."""

import numpy as np

from foldin_core.arrays import Doubles, Floats, Mask, Rows
from foldin_core.data.interactions import Interactions


def random_split(interactions: Interactions, share: float = 0.2, seed: int = 0) -> Mask:
    """Which pairs are held out: about this share, at random."""
    return np.random.default_rng(seed).random(len(interactions), np.float32) < share


def time_split(interactions: Interactions, share: float = 0.1) -> Mask:
    """Which pairs are held out: the latest, at most this share. None are if all have one time."""
    return np.asarray(interactions.times > np.quantile(interactions.times, 1 - share, method="higher"))


def relevant_pairs(training: Interactions, held: Interactions) -> tuple[Interactions, Rows]:
    """The held-out pairs that a list should find, and the users who have both such a pair and a history.

    A pair is relevant if it is rated above the training mean, or is not rated but touched.
    """
    ratings = training.ratings[~np.isnan(training.ratings)]
    mean = ratings.mean(dtype=np.float64) if len(ratings) else -np.inf
    # Where everyone gives one rating, it can only mean a like.
    liked = held.ratings > mean if len(ratings) and ratings.min() < ratings.max() else held.ratings >= mean
    relevant = held.select(liked | np.isnan(held.ratings))
    return relevant, np.flatnonzero((np.diff(relevant.offsets) > 0) & (np.diff(training.offsets) > 0)).astype(np.int32)


def ndcg(lists: Rows, users: Rows, relevant: Interactions) -> Doubles:
    """Each user's NDCG. ``lists`` has a row for each of ``users``, padded with -1."""
    discounts = 1 / np.log2(np.arange(lists.shape[1]) + 2)
    ideal = np.cumsum(discounts)[np.minimum(np.diff(relevant.offsets)[users], lists.shape[1]) - 1]
    return np.asarray(_hits(lists, users, relevant) @ discounts / ideal)


def recall(lists: Rows, users: Rows, relevant: Interactions) -> Doubles:
    """The share of each user's relevant items that their list holds."""
    return np.asarray(_hits(lists, users, relevant).sum(axis=1) / np.diff(relevant.offsets)[users])


def rmse(predicted: Floats, actual: Floats) -> float:
    return float(np.sqrt(np.mean((predicted.astype(np.float64) - actual) ** 2)))


def _hits(lists: Rows, users: Rows, relevant: Interactions) -> Mask:
    pairs = relevant.users().astype(np.int64) * relevant.n_items + relevant.items
    listed = users[:, None].astype(np.int64) * relevant.n_items + lists
    return np.asarray((pairs.take(pairs.searchsorted(listed), mode="clip") == listed) & (lists >= 0))
