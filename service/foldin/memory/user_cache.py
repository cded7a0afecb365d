"""Users' vectors: the P matrix, as a cache of fold-in that is filled on read."""

import time
from collections import OrderedDict
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from foldin.memory.active_model import Served
from foldin.memory.pairs import Pairs
from foldin.runtime import metrics
from foldin_core.arrays import Rows
from foldin_core.serving import Query, RatingProfile

T = TypeVar("T")

_OBJECT_BYTES = 1500
"""What Python spends around the arrays of one entry."""


class Person(NamedTuple):
    """A history, and what a list needs of the model's view of it."""

    user: int
    """The key; 0 for a visitor or an unknown user."""
    pairs: Pairs
    seen: Rows
    """The item keys of the pairs."""
    query: Query | None
    """None while there is no model."""


def fold_in(served: Served | None, user: int, pairs: Pairs) -> Person:
    query = None
    if served:
        start = time.perf_counter()
        query = served.profile(pairs).query
        metrics.FOLD_IN_SECONDS.observe(time.perf_counter() - start)
    return Person(user, pairs, pairs["item"].copy(), query)


class UserCache:
    """The latest users to be solved. Predictions need the rating side alone, but more of it than lists do."""

    def __init__(self) -> None:
        self.people = _Latest[Person](32 * 2**20)
        self.raters = _Latest[RatingProfile](4 * 2**20)

    def add_person(self, person: Person) -> Person:
        pairs = person.pairs
        size = person.seen.nbytes + (0 if isinstance(pairs.base, np.ndarray) else pairs.nbytes)  # a view is free
        if query := person.query:
            size += query.vector.nbytes + query.sources.nbytes + query.preferences.nbytes + query.rating_vector.nbytes
        return self.people.add(person.user, person, size)

    def add_rater(self, user: int, rater: RatingProfile) -> RatingProfile:
        return self.raters.add(user, rater, rater.lower.nbytes)

    def drop(self, user: int) -> None:
        self.people.drop(user)
        self.raters.drop(user)


class _Latest(Generic[T]):
    """Values by user, within a number of bytes. The oldest go first."""

    def __init__(self, budget: int) -> None:
        self._entries: OrderedDict[int, tuple[T, int]] = OrderedDict()
        self._room = budget

    def get(self, user: int) -> T | None:
        entry = self._entries.get(user)
        return entry[0] if entry else None

    def add(self, user: int, value: T, size: int) -> T:
        self._entries[user] = value, size + _OBJECT_BYTES
        self._room -= size + _OBJECT_BYTES
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][1]
        return value

    def drop(self, user: int) -> None:
        if entry := self._entries.pop(user, None):
            self._room += entry[1]
