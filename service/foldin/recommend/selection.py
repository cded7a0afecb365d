"""Which items a list may show, for recommendations and similar items alike."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.memory import Live
from foldin.memory.pairs import USERS
from foldin.memory.user_cache import Person
from foldin.rules import DISMISS
from foldin.schemas.answers import ListedItem
from foldin.schemas.list_options import SimilarOptions
from foldin_core.arrays import Floats, Mask, Rows

T = TypeVar("T")
Listed = TypeVar("Listed", bound=ListedItem)

_INLINE_ITEMS, _INLINE_DEPTH = 200_000, 100
"""Larger scans leave the event loop. For smaller ones the hand-over would cost more than the work."""


class Selection:
    """The items that one list may show, fixed at the start so that the scan can leave the event loop."""

    def __init__(self, live: Live, options: SimilarOptions, left_out: Rows, candidates: Sequence[str] | None) -> None:
        self.live, self.served = live, live.served
        self.depth = options.offset + options.n
        self.left_out = left_out
        if options.exclude:
            self.left_out = np.concatenate([left_out, live.item_keys(options.exclude, EVERYTHING)])
        self.keys = live.eligible_keys(options.categories)
        self.rows = live.eligible_rows(self.served, options.categories) if self.served else None
        if candidates is not None:
            named = np.zeros(len(self.keys), np.bool_)
            named[live.item_keys(candidates, EVERYTHING)] = True
            self.keys = self.keys & named
            self.rows = self.keys[self.served.key_of_row] if self.served else None
        self.is_heavy = len(self.keys) > _INLINE_ITEMS or self.depth > _INLINE_DEPTH

    def remaining(self, *taken: Rows) -> Mask:
        allowed = self.keys.copy()
        for keys in (self.left_out, *taken):
            allowed[keys[keys < len(allowed)]] = False
        return allowed

    def popular(self, n: int, *taken: Rows) -> tuple[Rows, Floats]:
        """The items with the most users, and those numbers."""
        users = self.live.feedback.tallies[:, USERS]
        keys = self.live.catalogue.top(users, self.remaining(*taken), n)
        return keys, users[keys].astype(np.float32)

    async def run(self, work: Callable[[], T]) -> T:
        if self.is_heavy:
            return await asyncio.to_thread(work)
        # The pauses line up concurrent requests' scans, which would otherwise push all else out of the CPU's cache.
        await asyncio.sleep(0)
        result = work()
        await asyncio.sleep(0)
        return result


def seen_keys(live: Live, person: Person, include: Sequence[str]) -> Rows:
    """The keys that the user's own feedback keeps out. ``all`` does not bring back what was dismissed."""
    if not include:
        return person.seen
    kinds = {kind.lower() for kind in include}
    included = {live.event_type_key(kind, "include_seen", stored=True) for kind in kinds - {"rating", "all"}}
    if "all" in kinds:
        included |= {kind.key for kind in live.event_types.values() if kind.name != DISMISS}
    out = person.pairs["types"] & ~np.uint32(sum(1 << key for key in included)) != 0
    if not kinds & {"rating", "all"}:
        out |= ~np.isnan(person.pairs["rating"])
    return person.seen.compress(out)


def finish_items(live: Live, items: list[Listed], keys: list[int], options: SimilarOptions, view: View) -> list[Listed]:
    """Add the details, and drop an item that was deleted while the scan ran in a thread."""
    if options.details:
        for item, key in zip(items, keys, strict=True):
            found = live.catalogue.details(key, view)
            item["title"], item["categories"], item["metadata"] = found["title"], found["categories"], found["metadata"]
    return items if all(map(live.catalogue.ids.__getitem__, keys)) else [item for item in items if item["item_id"]]
