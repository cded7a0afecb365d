"""Holding some feedback out of a trial, to learn the scorer from and to judge the model by."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from foldin_core.arrays import NO_ROWS, Rows
from foldin_core.data.blocks import Histories, shard_blocks
from foldin_core.data.interactions import Interactions
from foldin_core.signals.trend import TICK, Clock
from foldin_core.training.metrics import relevant_pairs
from foldin_core.training.replay import Question, replay, rewound

_PAIRS_TO_JUDGE, _PAIRS_TO_LEARN = 300_000, 2_000_000
_FEWEST_USERS = 20
_FEWEST_QUESTIONS_BY_TIME = 300
_LATEST_SHARE, _LARGEST_SHARE = 0.1, 0.35


class Split(NamedTuple):
    kind: Literal["time", "random"]
    training: Interactions
    held: Interactions
    later: list[Question]
    """For users with a history: all that they liked among the held-out pairs."""
    next: list[Question]
    """The replay of a split by time."""
    items: Rows = NO_ROWS
    """In the split of a sample, the row that each item has in the whole."""


def hold_out(data: Histories, seed: int, questions: int, *, to_learn: bool) -> Split | None:
    """Split a sample of the users: by time if that leaves enough to ask, or else at random. None if too small."""
    sample, items = _sample(data, _PAIRS_TO_LEARN if to_learn else _PAIRS_TO_JUDGE, seed)
    split = split_by_time(sample, seed, questions) if Clock.of(sample).runs else None
    if split and len(split.next) >= min(_FEWEST_QUESTIONS_BY_TIME, questions / 10):
        return split._replace(items=items)
    split = split_at_random(sample, 0.12, seed, questions)
    return split._replace(items=items) if len(split.later) >= _FEWEST_USERS else None


def split_by_time(data: Interactions, seed: int, questions: int) -> Split | None:
    """Hold out about the latest tenth. None if too much of the data shares the latest time."""
    # Rows that were stamped together, in no meaningful order, stay together.
    tick = TICK if Clock.of(data).runs else 1
    since = int(np.quantile(data.first_times, 1 - _LATEST_SHARE, method="higher")) // tick * tick
    if np.mean(data.first_times >= since) > _LARGEST_SHARE:
        since += tick
    held, training = data.select(data.first_times >= since), rewound(data, since)
    if not len(held):
        return None
    later = _later_questions(training, held, questions)
    return Split("time", training, held, later, replay(data, training, since, questions, seed))


def split_at_random(data: Interactions, share: float, seed: int, questions: int) -> Split:
    data, held_out = data.untimed(), np.random.default_rng(seed).random(len(data), np.float32) < share
    training, held = data.select(~held_out), data.select(held_out)
    return Split("random", training, held, _later_questions(training, held, questions), [])


def _later_questions(training: Interactions, held: Interactions, count: int) -> list[Question]:
    relevant, users = relevant_pairs(training, held)
    pairs = ((user, training.history(user), relevant.history(user)) for user in shuffled(users)[:count].tolist())
    return [
        Question(user, past, int(new.first_times.min()), new.items, len(new.items) ** 0.5) for user, past, new in pairs
    ]


def shuffled(users: Any) -> Rows:
    """In the order of a hash, so that the first few of two overlapping sets overlap too."""
    return np.asarray(users[np.argsort(users.astype(np.uint32) * np.uint32(2_654_435_761))], np.int32)


def _sample(data: Histories, pairs: int, seed: int) -> tuple[Interactions, Rows]:
    """Whole users, with about that many pairs, and their items. Users and items without pairs are dropped."""
    share = pairs / len(data)
    lengths = np.diff(data.offsets)
    chosen = lengths > 0
    present = np.count_nonzero(chosen)
    chosen[lengths > 0] = np.random.default_rng(seed).permutation(present) < share * present
    sample = Interactions.joined(
        [
            data.part(first, last).select(np.repeat(chosen[first:last], lengths[first:last]))
            for first, last in shard_blocks(data.offsets)
        ]
    )
    kept = np.bincount(sample.items, minlength=1) > 0
    rows, items = np.cumsum(kept, dtype=np.int32) - np.int32(1), np.flatnonzero(kept).astype(np.int32)
    return replace(sample, offsets=np.unique(sample.offsets), items=rows[sample.items], n_items=len(items)), items
