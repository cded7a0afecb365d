"""How lists and predictions are scored against held-out feedback."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Doubles, Floats, Mask, Rows
from foldin_core.data.interactions import Interactions

LIST_LENGTH = 10
_DISCOUNTS = 1 / np.log2(np.arange(LIST_LENGTH) + 2)


class Marks(NamedTuple):
    ndcg: Doubles
    """For each list, as is the recall."""
    recall: Doubles
    items: int
    """How many are in some list."""


def is_relevant(ratings: Floats, training: Interactions) -> Mask:
    """Whether a list should find each of some pairs: it is rated above the training mean, or not rated but touched."""
    known = training.ratings[~np.isnan(training.ratings)]
    mean = known.mean(dtype=np.float64) if len(known) else -np.inf
    # Where everyone gives one rating, it can only mean a like.
    liked = ratings > mean if len(known) and known.min() < known.max() else ratings >= mean
    return np.asarray(liked | np.isnan(ratings))


def relevant_pairs(training: Interactions, held: Interactions) -> tuple[Interactions, Rows]:
    """The held-out pairs that a list should find, and the users who have both such a pair and a history."""
    relevant = held.select(is_relevant(held.ratings, training))
    return relevant, np.flatnonzero((np.diff(relevant.offsets) > 0) & (np.diff(training.offsets) > 0)).astype(np.int32)


def mark(lists: Iterable[Rows], answers: Iterable[Rows]) -> Marks:
    """Lists of up to 10 rows, each against the rows that it should find."""
    ndcg, recall, listed = [], [], set()
    for rows, right in zip(lists, answers, strict=True):
        wanted = set(right.tolist())
        hits = [place for place, row in enumerate(rows.tolist()) if row in wanted]
        ndcg.append(_DISCOUNTS[hits].sum() / _DISCOUNTS[: len(wanted)].sum())
        recall.append(len(hits) / len(wanted))
        listed.update(rows.tolist())
    return Marks(np.array(ndcg), np.array(recall), len(listed))


def rmse(predicted: Floats, actual: Floats) -> float:
    return float(np.sqrt(np.mean((predicted.astype(np.float64) - actual) ** 2)))


def lead(values: Doubles, others: Doubles) -> float:
    """By how many standard errors the mean of paired ``values`` lies above that of ``others``."""
    gains = values - others
    return float(gains.sum() / max(np.linalg.norm(gains - gains.sum() / max(len(gains), 1)), 1e-12))
