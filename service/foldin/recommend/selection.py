"""Which items a list may show, for recommendations and similar items alike."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np

from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.memory import Memory
from foldin.memory.pairs import USERS, Pair
from foldin.memory.user_cache import User
from foldin.rules import DISMISS
from foldin.schemas.answers import Details, ListedItem
from foldin.schemas.list_options import SimilarOptions
from foldin.store.ids import Keys
from foldin_core.arrays import Floats, Mask

T = TypeVar("T")
Listed = TypeVar("Listed", bound=ListedItem)

_INLINE_ITEMS, _INLINE_DEPTH = 200_000, 100
"""Larger scans leave the event loop. For smaller ones the hand-over would cost more than the work."""


class Selection:
    """The items that one list may show, fixed at the start so that the scan can leave the event loop."""

    def __init__(
        self, memory: Memory, options: SimilarOptions, left_out: Keys, candidates: Sequence[str] | None
    ) -> None:
        self.memory, self.active = memory, memory.active_model
        self.depth = options.offset + options.n
        self.left_out = left_out
        if options.exclude:
            self.left_out = np.concatenate([left_out, memory.catalogue.item_keys(options.exclude, EVERYTHING)])
        eligible = memory.eligible(options.item_filter)
        self.revision = None if options.exclude or candidates is not None else eligible.revision
        """Equal for equal filters on the same items; None if the request names items of its own."""
        self.keys, self.rows = eligible.keys, eligible.rows(self.active) if self.active else None
        if candidates is not None:
            named = np.zeros(len(self.keys), np.bool_)
            named[memory.catalogue.item_keys(candidates, EVERYTHING)] = True
            self.keys = self.keys & named
            self.rows = self.keys[self.active.key_of_row] if self.active else None
        self.is_heavy = len(self.keys) > _INLINE_ITEMS or self.depth > _INLINE_DEPTH

    def remaining(self, *taken: Keys) -> Mask:
        allowed = self.keys.copy()
        for keys in (self.left_out, *taken):
            allowed[keys[keys < len(allowed)]] = False
        return allowed

    def popular(self, n: int, *taken: Keys) -> tuple[Keys, Floats]:
        """The items with the most users, and those numbers."""
        users = self.memory.feedback.tallies[:, USERS]
        keys = self.memory.catalogue.top(users, self.remaining(*taken), n)
        return keys, users[keys].astype(np.float32)

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work) if self.is_heavy else work()


def seen_keys(memory: Memory, user: User, include: Sequence[str]) -> Keys:
    """The keys that the user's own feedback keeps out. ``all`` does not bring back what was dismissed."""
    if not include:
        return user.pairs["item"]
    kinds = {kind.lower() for kind in include}
    included = {memory.event_types.key(kind, "include_seen", stored=True) for kind in kinds - {"rating", "all"}}
    if "all" in kinds:
        included |= {kind.key for kind in memory.event_types.stored.values() if kind.name != DISMISS}
    out = user.pairs["types"] & ~np.uint32(sum(1 << key for key in included)) != 0
    if not kinds & {"rating", "all"}:
        out |= Pair.of(user.pairs).is_rated
    return user.pairs["item"].compress(out)


def finish_items(
    memory: Memory, items: list[Listed], keys: list[int], options: SimilarOptions, view: View
) -> list[Listed]:
    """Add the details, and drop an item that was deleted while the scan ran in a thread."""
    if options.details:
        for item, key in zip(items, keys, strict=True):
            cast(Details, item).update(memory.catalogue.details(key, view))
    return items if all(map(memory.catalogue.ids.__getitem__, keys)) else [item for item in items if item["item_id"]]
