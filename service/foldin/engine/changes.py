"""What a process reads to follow the change sequence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldin.engine import pairs
from foldin.store import changes, ids, keys, removal
from foldin.store.items import ItemRow
from foldin.store.tables import State
from foldin.store.transaction import Transaction
from foldin_core.arrays import Doubles

PairChange = tuple[int, tuple[Any, ...]]
"""A user key, and a tuple of the fields of `pairs.PAIR`."""

_SLICE = 500
_LARGEST_BACKLOG = 250_000


@dataclass
class Changes:
    """Everything but imported feedback, between one state and the next."""

    state: State
    items: list[ItemRow] = field(default_factory=list)
    tombstones: list[removal.Tombstone] = field(default_factory=list)
    users: dict[bytes, int] = field(default_factory=dict)
    ratings: list[PairChange] = field(default_factory=list)
    events: list[PairChange] = field(default_factory=list)
    keys: list["keys.Key"] | None = None

    def __len__(self) -> int:
        return len(self.items) + len(self.tombstones) + len(self.ratings) + len(self.events)

    def slices(self) -> Iterator["Changes"]:
        """The same changes in parts that each take about a millisecond to apply."""
        if len(self) <= _SLICE:
            yield self
            return
        yield Changes(self.state, tombstones=self.tombstones, users=self.users, keys=self.keys)
        for name in ("items", "ratings", "events"):
            rows = getattr(self, name)
            for start in range(0, len(rows), _SLICE):
                yield Changes(self.state, **{name: rows[start : start + _SLICE]})


def can_follow(since: State, now: State) -> bool:
    """False when loading afresh is the only way, or the quicker one."""
    same_history = now.secret == since.secret and now.seq >= since.seq
    return same_history and now.weights_seq <= since.seq and now.posted_rows - since.posted_rows <= _LARGEST_BACKLOG


def read_changes(tx: Transaction, after: int, weights: Doubles, *, feedback_after: int = 0) -> Changes:
    """``feedback_after`` skips the ratings and events that a snapshot already holds."""
    found = Changes(tx.state)
    if tx.state.seq <= after:
        return found
    found.items = changes.changed_items(tx, after)
    found.tombstones = removal.tombstones_after(tx, after)
    if tx.state.keys_seq > after:
        found.keys = keys.list_keys(tx)
    ratings = changes.posted_ratings(tx, max(after, feedback_after))
    events = changes.posted_events(tx, max(after, feedback_after))
    if ratings:
        users, rated = pairs.from_ratings(np.array([row[:-1] for row in ratings], changes.RATING_ROW))
        found.ratings = list(zip(users.tolist(), rated.tolist(), strict=True))
    if events:
        users, touched = pairs.from_events(np.array([row[:-1] for row in events], changes.EVENT_GROUP), weights)
        found.events = list(zip(users.tolist(), touched.tolist(), strict=True))
    user_ids = {row[0]: row[-1] for row in ratings} | {row[0]: row[-1] for row in events}
    found.users = {ids.digest(user_id): key for key, user_id in user_ids.items()}
    return found
