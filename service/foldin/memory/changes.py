"""What a process reads to follow the change sequence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldin.memory import pairs
from foldin.store import changes, ids, keys, removal
from foldin.store.connection.transaction import Transaction
from foldin.store.items import ItemRow
from foldin.store.tables import State
from foldin_core.arrays import Doubles

PairChange = tuple[int, tuple[Any, ...]]
"""A user key, and a tuple of the fields of `pairs.PAIR`."""

BusyPairs = dict[int, list[changes.EventGroup]]
"""The groups of some pairs with many events, so that a further event does not mean reading all the others again."""

_SLICE = 500
_BUSY_EVENTS, _BUSY_PAIRS = 500, 200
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
    busy_pairs: BusyPairs = field(default_factory=dict)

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
    return now.weights_seq <= since.seq and now.posted_rows - since.posted_rows <= _LARGEST_BACKLOG


def read_changes(tx: Transaction, after: int, weights: Doubles, busy: BusyPairs, *, feedback_after: int = 0) -> Changes:
    """``feedback_after`` skips the ratings and events that a snapshot already holds."""
    found = Changes(tx.state, busy_pairs=busy)
    if tx.state.seq <= after:
        return found
    found.items = changes.changed_items(tx, after)
    found.tombstones = removal.tombstones_after(tx, after)
    if tx.state.keys_seq > after:
        found.keys = keys.list_keys(tx)
    ratings = changes.posted_ratings(tx, max(after, feedback_after))
    events, found.busy_pairs = _read_events(tx, max(after, feedback_after), busy)
    if removed := {stone.key for stone in found.tombstones if stone.kind == "users"}:  # their rows go in steps
        ratings = [row for row in ratings if row[0] not in removed]
        events = [row for row in events if row[0] not in removed]
    found.ratings = [(user, pairs.from_rating(item, rating, at)) for user, item, rating, at, _ in ratings]
    if events:
        users, touched = pairs.from_events(np.array([row[:-1] for row in events], changes.EVENT_GROUP), weights)
        found.events = list(zip(users.tolist(), touched.tolist(), strict=True))
    user_ids = {row[0]: row[-1] for row in ratings} | {row[0]: row[-1] for row in events}
    found.users = {ids.digest(user_id): key for key, user_id in user_ids.items()}
    return found


def _read_events(tx: Transaction, after: int, busy: BusyPairs) -> tuple[list[changes.EventGroup], BusyPairs]:
    """The groups of the changed pairs, in order, and the busy pairs as they are now."""
    if max(tx.state.bulk_seq, tx.state.erasure_seq) > after:
        busy = {}
    if tx.state.events_seq <= after:
        return [], busy
    if busy and changes.any_events_deleted(tx, after):
        busy = {}
    by_pair: BusyPairs = {}
    for group in changes.posted_events(tx, after, list(busy)):
        by_pair.setdefault(group[0] << 32 | group[1], []).append(group)
    for user, item, kind, count, total, at, user_id in changes.added_events(tx, after, list(busy)) if busy else ():
        groups = {group[2]: group for group in by_pair.get(user << 32 | item) or busy[user << 32 | item]}
        old_count, old_total, old_at = groups[kind][3:6] if kind in groups else (0, 0.0, at)
        groups[kind] = (user, item, kind, old_count + count, old_total + total, max(old_at, at), user_id)
        by_pair[user << 32 | item] = sorted(groups.values())
    busy = busy | {
        pair: groups for pair, groups in by_pair.items() if any(group[3] >= _BUSY_EVENTS for group in groups)
    }
    return [group for groups in by_pair.values() for group in groups], dict(list(busy.items())[-_BUSY_PAIRS:])
