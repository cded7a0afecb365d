"""Replaying held-out feedback as questions: given what a user had done by then, what did they take next?"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Counts, Floats, Mask, Offsets, Rows
from foldin_core.data.events import event_strength
from foldin_core.data.interactions import History, Interactions
from foldin_core.data.recent import HISTORY_LIMIT, recent_part
from foldin_core.signals.visit import VISIT_SECONDS
from foldin_core.training.metrics import is_relevant

_MOST_REPEATS = 50
_FEWEST_ROWS, _ROWS_TIMES_PAIRS = 20, 500_000
"""The longer a user's history, the fewer of their rows are asked for: a crawler must not set the lessons."""


class Question(NamedTuple):
    user: int
    history: History
    at: int
    answers: Rows
    """Some may be repeats of items in the history."""
    weight: float
    """As a lesson. In a replay, how many of the sampled rows asked it."""


def comes_back(pairs: History) -> Mask:
    """Whether each pair has events in more than one visit."""
    return np.asarray((pairs.events > 1) & (pairs.times - pairs.first_times > VISIT_SECONDS) & (pairs.first_times > 0))


def replay(data: Interactions, training: Interactions, since: int, count: int, seed: int) -> list[Question]:
    """Questions for about ``count`` liked rows from that time on, in random order. Only training's items count.

    The rows of one moment have no order. So half of their questions see none of the moment, as for a customer who comes
    back, and half see a random part of it, as for a cart that is being filled.
    """
    random = np.random.default_rng(seed)
    data = data.select(np.isin(data.items, training.items))
    liked = is_relevant(data.ratings, training)
    latest = np.where(comes_back(data.pairs), data.times, data.first_times)
    chosen = np.sort(random.permutation(np.flatnonzero(liked & (latest >= since)))[:count])
    questions: list[Question] = []
    users = data.offsets.searchsorted(chosen, "right") - 1
    for user, own in groupby(zip(users.tolist(), chosen.tolist(), strict=True), lambda each: each[0]):
        first, last = data.offsets[user : user + 2]
        log = _Log(user, data.history(user), liked[first:last], random)
        pairs = random.permutation([pair - first for _, pair in own])
        questions += log.questions(pairs[: max(_ROWS_TIMES_PAIRS // (last - first), _FEWEST_ROWS)], since)
    return [questions[place] for place in random.permutation(len(questions))]


class _Log:
    """One user's feedback, a row for each time that they came to an item.

    A pair keeps only its first and latest time, so the times between are drawn from the user's other moments.
    """

    def __init__(self, user: int, history: History, liked: Mask, random: np.random.Generator) -> None:
        self._user, self._history, self._liked, self._random = user, history, liked, random
        pairs, times = np.arange(len(history.items)), history.first_times.astype(np.int64)
        if len(repeated := np.flatnonzero(comes_back(history))):
            moments: Offsets = np.union1d(times, history.times[repeated])
            starts, ends = (moments.searchsorted(each[repeated]) for each in (times, history.times))
            between = np.minimum(history.events[repeated], _MOST_REPEATS).astype(np.int64) - 2
            owners = np.repeat(np.arange(len(repeated)), between)
            drawn = random.integers(starts[owners] + 1, np.maximum(ends, starts + 2)[owners])
            codes = np.unique(np.append(repeated[owners] << 32 | moments[drawn], repeated << 32 | moments[ends]))
            pairs, times = np.append(pairs, codes >> 32), np.append(times, codes & 0xFFFFFFFF)
        order = np.argsort(times, kind="stable")
        self._pairs, self._times = pairs[order], times[order]
        self._rows_of_pair = np.bincount(pairs)

    def questions(self, pairs: Offsets, since: int) -> Iterator[Question]:
        """For the rows of these pairs from that time on."""
        fresh_starts: Counter[tuple[int, int]] = Counter()
        for row in np.flatnonzero(np.isin(self._pairs, pairs) & (self._times >= since)).tolist():
            start, end = self._times.searchsorted((self._times[row], self._times[row] + 1)).tolist()
            if end - start > 1 and self._random.random() < 0.5:
                others = self._random.permutation(np.delete(np.arange(start, end), row - start))
                seen = int((end - start) ** self._random.random())
                yield self._question(np.append(np.arange(start), others[:seen]), np.append(others[seen:], row), 1)
            elif start:
                fresh_starts[start, end] += 1
        for (start, end), weight in fresh_starts.items():
            yield self._question(np.arange(start), np.arange(start, end), weight)

    def _question(self, past: Offsets, asked: Offsets, weight: int) -> Question:
        times = np.zeros(len(self._rows_of_pair), np.uint32)
        times[self._pairs[past]] = self._times[past]
        share = np.bincount(self._pairs[past], minlength=len(times)) / self._rows_of_pair
        events = np.ceil(self._history.events * share).astype(np.uint32)
        strengths = self._history.strengths * (_growth(events) / _growth(self._history.events))
        at = int(self._times[asked[0]])
        ratings = _known_ratings(self._history, at + 1)
        history = History(self._history.items, ratings, strengths, times, self._history.first_times, events).take(
            share > 0
        )
        if len(history.items) > HISTORY_LIMIT:
            history = recent_part(history, 2**31 - 1)
        answers = self._pairs[asked][self._liked[self._pairs[asked]]]
        return Question(self._user, history, at, self._history.items[answers], weight)


def rewound(data: Interactions, until: int) -> Interactions:
    """The feedback as it was before that time, taking a pair's events to be evenly spaced."""
    data = data.select(data.first_times < until)
    late = np.flatnonzero(data.times >= until)
    first, events = data.first_times[late], data.events[late]
    step = (data.times[late] - first) / np.maximum(events.astype(np.int64) - 1, 1)
    repeats = (until - 1 - first) // step
    pairs = data.pairs._replace(times=data.times.copy(), events=data.events.copy(), strengths=data.strengths.copy())
    pairs.times[late], pairs.events[late] = first + repeats * step, np.minimum(repeats + 1, events)
    pairs.strengths[late] *= _growth(pairs.events[late]) / _growth(events)
    return Interactions(data.offsets, *pairs._replace(ratings=_known_ratings(data.pairs, until)), data.n_items)


def _known_ratings(pairs: History, until: int) -> Floats:
    """Before that time, for pairs that had begun by then. A pair's rating is taken to be its latest feedback."""
    return np.where(pairs.times < until, pairs.ratings, np.float32(np.nan))


def _growth(events: Counts) -> Floats:
    """How a pair's strength grows with its events; see `event_strength`."""
    return event_strength(1, events, np.maximum(events, 1))
