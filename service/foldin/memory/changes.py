"""What a process reads to follow the change sequence."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin.memory.event_types import EventTypes
from foldin.memory.pairs import Update, updates_from
from foldin.rules import REFUND_KEY
from foldin.store import api_keys, changes, ids, removal
from foldin.store.changes import EVENT_GROUP, RATING_ROW, EventGroup
from foldin.store.connection import Transaction
from foldin.store.items import ItemRow
from foldin.store.placements import PlacementRow, list_placements
from foldin.store.tables import State

BusyPairs = dict[int, dict[int, EventGroup]]
"""By pair and type, the groups of some pairs with many events, so that a further one does not mean reading them all."""

_SLICE = 500
_BUSY_EVENTS, _BUSY_PAIRS = 500, 200


@dataclass
class Changes:
    """Everything but imported feedback, between one state and the next."""

    state: State
    items: list[ItemRow] = field(default_factory=list)
    tombstones: list[removal.Tombstone] = field(default_factory=list)
    users: dict[bytes, int] = field(default_factory=dict)
    """The keys of those who have updates, by the digest of their id."""
    updates: list[Update] = field(default_factory=list)
    keys: list[api_keys.Key] | None = None
    placements: list[PlacementRow] | None = None
    busy_pairs: BusyPairs = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.items) + len(self.tombstones) + sum(len(update.pairs) for update in self.updates)

    def slices(self) -> Iterator["Changes"]:
        """The same changes in parts that each take a few milliseconds to apply."""
        if len(self) <= _SLICE:
            yield self
            return
        yield replace(self, items=[], updates=[])
        for start in range(0, len(self.items), _SLICE):
            yield Changes(self.state, items=self.items[start : start + _SLICE])
        for users, pairs, fields in self.updates:
            for span in (slice(start, start + _SLICE) for start in range(0, len(pairs), _SLICE)):
                yield Changes(self.state, updates=[Update(users[span], pairs[span], fields)])


def read_changes(
    tx: Transaction, after: int, types: EventTypes, busy: BusyPairs, *, feedback_after: int = 0, items_after: int = 0
) -> Changes:
    """``feedback_after`` skips the ratings and events that a snapshot holds, and ``items_after`` known items."""
    found = Changes(tx.state, busy_pairs=busy)
    if tx.state.seq <= after:
        return found
    found.items = changes.changed_items(tx, max(after, items_after))
    found.tombstones = removal.tombstones_after(tx, after)
    if tx.state.keys_seq > after:
        found.keys = api_keys.list_keys(tx)
    if tx.state.placements_seq > after:
        found.placements = list_placements(tx)
    rating_rows = changes.posted_ratings(tx, max(after, feedback_after))
    event_rows, found.busy_pairs = _read_events(tx, max(after, feedback_after), busy)
    removed = {stone.key for stone in found.tombstones if stone.kind == "users"}  # whose rows go in steps

    def array(rows: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.array([row[:-1] for row in rows if row[0] not in removed], dtype)

    groups = array(event_rows, EVENT_GROUP)
    if any(row[2] == REFUND_KEY for row in event_rows):
        groups = changes.less_refunds(tx, groups)
    found.updates = updates_from(array(rating_rows, RATING_ROW), groups, types.weights)
    user_ids = {user_id: key for key, *_, user_id in (*rating_rows, *event_rows) if key not in removed}
    found.users = {ids.digest(user_id): key for user_id, key in user_ids.items()}
    return found


def _read_events(tx: Transaction, after: int, busy: BusyPairs) -> tuple[list[Any], BusyPairs]:
    """Like `changes.posted_events`, and the busy pairs as they are now."""
    if max(tx.state.bulk_seq, tx.state.erasure_seq) > after:
        busy = {}
    if tx.state.events_seq <= after:
        return [], busy
    if busy and changes.any_events_deleted(tx, after):
        busy = {}
    rows = changes.posted_events(tx, after, list(busy))
    changed: BusyPairs = {}
    user_ids = {}
    for *fields, user_id in changes.added_events(tx, after, list(busy)) if busy else ():
        new = EventGroup._make(fields)
        groups, user_ids[new.user] = changed.setdefault(new.pair, dict(busy[new.pair])), user_id
        groups[new.type] = groups[new.type].plus(new) if new.type in groups else new
    whole = [(*group, user_ids[group.user]) for groups in changed.values() for group in sorted(groups.values())]
    posted = [EventGroup._make(row[:-1]) for row in rows]
    now_busy = {group.pair for group in posted if group.events >= _BUSY_EVENTS}
    now_busy -= {group.pair for group in posted if group.type == REFUND_KEY}
    for group in posted:
        if group.pair in now_busy:
            changed.setdefault(group.pair, {})[group.type] = group
    return rows + whole, dict(list((busy | changed).items())[-_BUSY_PAIRS:])
