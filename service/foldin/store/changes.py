"""Reading what changed after a sequence number. Rows come as they are now, so reading one twice does no harm."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.rules import MAX_EVENT_TYPES, PURCHASE, REFUND_KEY
from foldin.store import tables
from foldin.store.configuration import event_types
from foldin.store.connection import Transaction
from foldin.store.ids import ITEM_EXISTS
from foldin.store.items import SELECT_ITEMS, ItemRow
from foldin.store.purchases import Line, refunded_pairs

RATING_ROW = np.dtype([("user", "i4"), ("item", "i4"), ("rating", "f4"), ("at", "i8")])
"""The rating is NaN once deleted."""


class EventGroup(NamedTuple):
    """A pair's events of one type. A pair whose events were deleted has one group with none."""

    user: int
    item: int
    type: int
    events: int
    total: float
    """Of their values."""
    at: int
    first_at: int

    @classmethod
    def of(cls, user: int, item: int, kind: int, lines: Sequence[Line]) -> "EventGroup":
        times, total = [line.at for line in lines] or [0], sum(line.value or 1 for line in lines)
        return cls(user, item, kind, len(lines), total, max(times), min(times))

    @property
    def pair(self) -> int:
        return self.user << 32 | self.item

    def plus(self, other: "EventGroup") -> "EventGroup":
        times = max(self.at, other.at), min(self.first_at, other.first_at)
        return EventGroup(*self[:3], self.events + other.events, self.total + other.total, *times)


EVENT_GROUP = np.dtype(list(zip(EventGroup._fields, ["i4", "i4", "i4", "u4", "f8", "i8", "i8"], strict=True)))

_RATING = "user_key, item_key, rating, at"
_GROUP = """
    coalesce(type_key, 0), count(at), sum(CASE WHEN value > 0 THEN value ELSE 1 END),
    coalesce(max(at), 0), coalesce(min(at), 0)
"""
_USER_ID = "(SELECT id FROM users WHERE key = user_key)"
_POSTED = f"bulk = false AND seq > ? AND {ITEM_EXISTS}"
_PAIR_CODE = "user_key * 4294967296 + item_key"
_ANY = "bulk IN (false, true) AND seq > ?"
_KEPT_SNAPSHOTS = _USERS_PER_READ = 1000


def _groups(condition: str) -> str:
    order = "user_key, item_key, type_key"
    return f"SELECT user_key, item_key, {_GROUP} FROM events WHERE {condition} GROUP BY {order} ORDER BY {order}"


def _changed_groups(condition: str, extra_columns: str = "") -> str:
    return f"""
        SELECT user_key, item_key, {_GROUP} {extra_columns}
        FROM (
            SELECT user_key, item_key FROM events WHERE {condition}
            UNION SELECT user_key, item_key FROM event_deletions WHERE seq > ? AND {ITEM_EXISTS}
        ) AS changed LEFT JOIN events USING (user_key, item_key)
        GROUP BY user_key, item_key, type_key ORDER BY user_key, item_key, type_key
    """


def posted_ratings(tx: Transaction, after: int) -> list[Any]:
    """The fields of `RATING_ROW` and the user's id, leaving out imported rows."""
    if tx.state.ratings_seq <= after:
        return []
    return tx.rows(f"SELECT {_RATING}, {_USER_ID} FROM ratings WHERE {_POSTED}", after)


def posted_events(tx: Transaction, after: int, known: list[int]) -> list[Any]:
    """The groups of the pairs that requests changed, each followed by the user's id.

    The ``known`` pairs, given as `EventGroup.pair`, are left out.
    """
    condition = f"{_POSTED} AND NOT {_PAIR_CODE} {tx.IN_LIST}"
    return tx.rows(_changed_groups(condition, f", {_USER_ID}"), after, tx.as_list(known or [0]), after)


def added_events(tx: Transaction, after: int, known: list[int]) -> list[Any]:
    """The same for the ``known`` pairs, but of just the events that requests added."""
    sql = f"SELECT user_key, item_key, {_GROUP}, {_USER_ID} FROM events WHERE {_POSTED} AND {_PAIR_CODE} {tx.IN_LIST}"
    return tx.rows(f"{sql} GROUP BY user_key, item_key, type_key", after, tx.as_list(known))


def any_events_deleted(tx: Transaction, after: int) -> bool:
    """Or taken back by a refund."""
    refunds = f"SELECT 1 FROM events WHERE bulk = false AND seq > ? AND type_key + 0 = {REFUND_KEY}"
    return bool(tx.rows(f"SELECT 1 FROM event_deletions WHERE seq > ? UNION ALL {refunds} LIMIT 1", after, after))


def changed_ratings(tx: Transaction, after: int) -> NDArray[Any]:
    if after == 0:
        return tx.array(RATING_ROW, f"SELECT {_RATING} FROM ratings")
    return tx.array(RATING_ROW, f"SELECT {_RATING} FROM ratings WHERE {_ANY}", after)


def changed_events(tx: Transaction, after: int) -> NDArray[Any]:
    if after == 0:
        return less_refunds(tx, tx.array(EVENT_GROUP, _groups("true")))
    return less_refunds(tx, tx.array(EVENT_GROUP, _changed_groups(_ANY), after, after))


def less_refunds(tx: Transaction, groups: NDArray[Any]) -> NDArray[Any]:
    """Change the groups of whole pairs, so that those of refunds are empty and those of purchases hold what is left."""
    refunds = np.flatnonzero(groups["type"] == REFUND_KEY).tolist()
    places = dict(zip(groups[["user", "item"]][refunds].tolist(), refunds, strict=True))
    users = sorted({user for user, _ in places})
    purchase = event_types(tx)[PURCHASE].key if users else 0
    for first in range(0, len(users), _USERS_PER_READ):
        for user, item, left in refunded_pairs(tx, users[first : first + _USERS_PER_READ]):
            if (start := places.get((user, item))) is not None:  # a pair's refunds are its first group
                own = groups[start : start + MAX_EVENT_TYPES + 1]
                is_purchase = (own["user"] == user) & (own["item"] == item) & (own["type"] == purchase)
                own[is_purchase] = EventGroup.of(user, item, purchase, left)
                own[0] = EventGroup.of(user, item, 0, [])
    return groups


def feedback_of(tx: Transaction, user_keys: Sequence[int]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Some users' rows of `RATING_ROW` and of `EVENT_GROUP`."""
    theirs, keys = f"user_key {tx.IN_LIST}", tx.as_list(user_keys)
    ratings = tx.array(RATING_ROW, f"SELECT {_RATING} FROM ratings WHERE {theirs}", keys)
    return ratings, less_refunds(tx, tx.array(EVENT_GROUP, _groups(theirs), keys))


def changed_items(tx: Transaction, after: int) -> list[ItemRow]:
    if tx.state.items_seq <= after:
        return []
    batches = tx.batches(f"{SELECT_ITEMS} WHERE seq > ?", after) if after else tx.batches(SELECT_ITEMS)
    return [ItemRow._make(row) for batch in batches for row in batch]


def register_snapshot(tx: Transaction, name: str, seq: int) -> None:
    """Vouch for a cached snapshot. A database restored from before this moment does not know it, and ignores it."""
    tx.execute(tables.snapshots.insert().values(name=name, seq=seq))
    tx.run(
        "DELETE FROM snapshots WHERE seq < (SELECT seq FROM snapshots ORDER BY seq DESC LIMIT 1 OFFSET ?)",
        _KEPT_SNAPSHOTS,
    )


def usable_snapshots(tx: Transaction) -> list[str]:
    """The names of the snapshots made with the present event weights, newest first."""
    return [
        name for (name,) in tx.rows("SELECT name FROM snapshots WHERE seq >= ? ORDER BY seq DESC", tx.state.weights_seq)
    ]
