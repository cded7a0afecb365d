"""What was last worked out for each user, for as long as its inputs stand."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, Generic, NamedTuple, TypeVar

from orjson import Fragment

from foldin.memory.active_model import ActiveModel
from foldin.memory.derived import Derived
from foldin.memory.feedback import Feedback
from foldin.memory.pairs import Pairs
from foldin.store.ids import Keys
from foldin_core.serving import Ranked, RatingProfile, pause_between

T = TypeVar("T")

_OBJECT_BYTES = 1500
"""What Python spends around the arrays of one entry."""


class User(NamedTuple):
    key: int
    """0 for a visitor or an unknown user."""
    pairs: Pairs
    revision: int | None
    """Of their history; None if some of it came with the request."""


class CachedList(NamedTuple):
    ranked: Ranked
    latest: int
    """The profile's, and the pause since then that the list was made for."""
    pause: int

    @property
    def size(self) -> int:
        return sum(column.nbytes for column in self.ranked)

    def holds_at(self, at: int) -> bool:
        return pause_between(self.latest, at) == self.pause


class CachedPage(NamedTuple):
    items: Fragment
    keys: Keys
    ranking: CachedList


class UserCache:
    def __init__(self) -> None:
        self._pages = Derived(lambda: PageCache(32 * 2**20))
        self._lists = Derived(lambda: ListCache(32 * 2**20))
        self._rating_profiles = Derived(lambda: _Latest[RatingProfile](4 * 2**20))

    def lists(self, feedback: Feedback) -> "ListCache":
        return self._lists.given(feedback.revision)

    def pages(self, feedback: Feedback) -> "PageCache":
        return self._pages.given(feedback.revision)

    def rating_profile(self, key: int, active: ActiveModel, feedback: Feedback) -> RatingProfile | None:
        """None without a rating model."""
        latest = self._rating_profiles.given(active.version.name, feedback.revision)
        revision = feedback.revision_of(key)
        profile = latest.get(key, revision)
        if not profile and (profile := active.rating_profile(feedback.pairs(key))):
            latest.add(key, revision, profile, profile.lower.nbytes)
        return profile


class _Latest(Generic[T]):
    """For each key a value for one revision of its inputs, within a number of bytes. The oldest go first."""

    def __init__(self, budget: int) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, T, int]] = OrderedDict()
        self._room = budget

    def get(self, key: Hashable, revision: object) -> T | None:
        entry = self._entries.get(key)
        return entry[1] if entry and entry[0] == revision else None

    def add(self, key: Hashable, revision: object, value: T, size: int) -> T:
        if outdated := self._entries.pop(key, None):
            self._room += outdated[2]
        self._entries[key] = revision, value, size + _OBJECT_BYTES
        self._room -= size + _OBJECT_BYTES
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][2]
        return value


ListCache = _Latest[CachedList]
PageCache = _Latest[CachedPage]
