"""Histories that are sent with a request and never stored."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from foldin import clock
from foldin.memory import pairs as pair_rules
from foldin.memory.catalogue import View
from foldin.memory.memory import Live
from foldin.memory.pairs import PAIR
from foldin.memory.user_cache import Person, fold_in
from foldin.store.changes import EVENT_GROUP, RATING_ROW
from foldin.store.events import Event, distinct_events
from foldin.store.ratings import Rating, latest_ratings


def visitor(live: Live, user_id: str | None, ratings: Sequence[Rating], events: Sequence[Event], view: View) -> Person:
    """Fold in the inline feedback by the rules for stored feedback, on top of the user's own if there is a user."""
    user = live.feedback.user_key(user_id) if user_id else 0
    now, size, item_ids = clock.now(), len(live.catalogue), [row.item_id for rows in (ratings, events) for row in rows]
    known = dict(zip(item_ids, live.item_keys(item_ids, view).tolist(), strict=True))
    unknown: dict[str, int] = {}

    def key_of(item_id: str) -> int:
        return known[item_id] or unknown.setdefault(item_id, size + len(unknown))

    latest = latest_ratings(ratings, range(now, now + len(ratings)))
    rows = [(0, key_of(item_id), rating, at) for (_, item_id), (rating, at) in latest.items()]
    grouped: defaultdict[tuple[int, int], list[tuple[float, int]]] = defaultdict(list)
    for event, at in distinct_events(events, range(now, now + len(events))).items():
        grouped[key_of(event.item_id), event.type_key].append((event.value or 1, at))
    groups = [
        (0, *group, len(same), sum(value for value, _ in same), max(at for _, at in same))
        for group, same in sorted(grouped.items())
    ]
    parts = [
        live.feedback.pairs(user),
        pair_rules.from_ratings(np.array(rows, RATING_ROW))[1],
        pair_rules.from_events(np.array(groups, EVENT_GROUP), live.weights)[1],
    ]
    pairs = _combine(parts)
    pairs["item"] *= pairs["item"] < size  # key 0: an unknown item
    return fold_in(live.served, user, pairs)


def _combine(parts: list[pair_rules.Pairs]) -> pair_rules.Pairs:
    """Join lists of distinct pairs: the latest rating of an item wins, and its events add up."""
    parts = [part for part in parts if len(part)]
    if len(parts) == 1:
        return parts[0].copy()
    items = np.unique(np.concatenate([np.empty(0, np.int32), *(part["item"] for part in parts)]))
    joined = np.zeros(len(items), PAIR)
    joined["item"], joined["rating"] = items, np.nan
    for part in parts:
        places = np.searchsorted(items, part["item"])
        wins = ~np.isnan(part["rating"]) & (part["rated_at"] >= joined["rated_at"][places])
        for name in pair_rules.RATING_FIELDS:
            joined[name][places[wins]] = part[name][wins]
        joined["strength"][places] += part["strength"]
        joined["events"][places] += part["events"]
        joined["types"][places] |= part["types"]
        joined["touched_at"][places] = np.maximum(joined["touched_at"][places], part["touched_at"])
    return joined
