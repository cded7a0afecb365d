"""Users' vectors: the P matrix, as a cache of fold-in that is filled on read."""

import time
from collections import OrderedDict
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from foldin.memory.active_model import ActiveModel
from foldin.memory.derived import Derived
from foldin.memory.feedback import Feedback
from foldin.memory.pairs import Pairs
from foldin.runtime import metrics
from foldin.store.ids import Keys
from foldin_core.serving import Query, RatingProfile

T = TypeVar("T")

_OBJECT_BYTES = 1500
"""What Python spends around the arrays of one entry."""


class User(NamedTuple):
    """Someone who has been folded in, with as much of their profile as a list needs."""

    key: int
    """0 for a visitor or an unknown user."""
    pairs: Pairs
    seen: Keys
    """The items of the pairs."""
    query: Query | None
    """None while there is no model."""


def fold_in(active: ActiveModel | None, key: int, pairs: Pairs) -> User:
    query = None
    if active:
        start = time.perf_counter()
        query = active.profile(pairs).query
        metrics.FOLD_IN_SECONDS.observe(time.perf_counter() - start)
    return User(key, pairs, pairs["item"].copy(), query)


class UserCache:
    """The latest users to be solved. Predictions need the rating profile alone, but more of it than lists do."""

    def __init__(self) -> None:
        self._users = Derived(lambda: _Latest[User](32 * 2**20))
        self._rating_profiles = Derived(lambda: _Latest[RatingProfile](4 * 2**20))

    def user(self, key: int, active: ActiveModel | None, feedback: Feedback) -> User:
        latest = self._users.given(active and active.version.name, feedback.revision)
        if user := latest.get(key, revision := feedback.revision_of(key)):
            return user
        user = fold_in(active, key, pairs := feedback.pairs(key))
        size = user.seen.nbytes + (0 if isinstance(pairs.base, np.ndarray) else pairs.nbytes)  # a view is free
        size += sum(part.nbytes for part in user.query or () if isinstance(part, np.ndarray))
        return latest.add(key, revision, user, size)

    def rating_profile(self, key: int, active: ActiveModel, feedback: Feedback) -> RatingProfile | None:
        """None without a rating model."""
        latest = self._rating_profiles.given(active.version.name, feedback.revision)
        revision = feedback.revision_of(key)
        profile = latest.get(key, revision)
        if not profile and (profile := active.rating_profile(feedback.pairs(key))):
            latest.add(key, revision, profile, profile.lower.nbytes)
        return profile


class _Latest(Generic[T]):
    """A value for one revision of each user's history, within a number of bytes. The oldest go first."""

    def __init__(self, budget: int) -> None:
        self._entries: OrderedDict[int, tuple[int, T, int]] = OrderedDict()
        self._room = budget

    def get(self, user: int, revision: int) -> T | None:
        entry = self._entries.get(user)
        return entry[1] if entry and entry[0] == revision else None

    def add(self, user: int, revision: int, value: T, size: int) -> T:
        if outdated := self._entries.pop(user, None):
            self._room += outdated[2]
        self._entries[user] = revision, value, size + _OBJECT_BYTES
        self._room -= size + _OBJECT_BYTES
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][2]
        return value
