"""Histories that are sent with a request and never stored."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from foldin import clock
from foldin.memory.catalogue import View
from foldin.memory.memory import Memory
from foldin.memory.pairs import added_up, updates_from
from foldin.memory.user_cache import User
from foldin.rules import REFUND_KEY
from foldin.store.changes import EVENT_GROUP, RATING_ROW, EventGroup
from foldin.store.events import Event, distinct_events
from foldin.store.purchases import Line, after_refunds
from foldin.store.ratings import Rating, latest_ratings


def visitor(
    memory: Memory, user_id: str | None, ratings: Sequence[Rating], events: Sequence[Event], view: View
) -> User:
    """Add up the inline feedback by the rules for stored feedback, on top of the user's own if there is a user."""
    user = memory.feedback.user_key(user_id) if user_id else 0
    now, size = clock.now(), len(memory.catalogue)
    item_ids = [row.item_id for rows in (ratings, events) for row in rows]
    known = dict(zip(item_ids, memory.catalogue.item_keys(item_ids, view).tolist(), strict=True))
    unknown: dict[str, int] = {}

    def key_of(item_id: str) -> int:
        return known[item_id] or unknown.setdefault(item_id, size + len(unknown))

    latest = latest_ratings(ratings, range(now, now + len(ratings)))
    rows = [(0, key_of(item_id), rating, at) for (_, item_id), (rating, at) in latest.items()]
    grouped: defaultdict[tuple[int, int], list[Line]] = defaultdict(list)
    purchase = memory.event_types.purchase
    for event, at in distinct_events(events, range(now, now + len(events))).items():
        line = Line(0, key_of(event.item_id), event.type_key, event.value, at, event.order_id)
        grouped[line.item, purchase if line.type == REFUND_KEY else line.type].append(line)
    for item in {key_of(event.item_id) for event in events if event.type_key == REFUND_KEY}:
        grouped[item, purchase] = after_refunds(grouped[item, purchase])
    groups = [EventGroup.of(0, *group, lines) for group, lines in sorted(grouped.items()) if lines]
    inline = updates_from(np.array(rows, RATING_ROW), np.array(groups, EVENT_GROUP), memory.event_types.weights)
    pairs = added_up([memory.feedback.pairs(user), *(update.pairs for update in inline)])
    pairs["item"] *= pairs["item"] < size  # key 0: an unknown item
    return User(user, pairs, None)
