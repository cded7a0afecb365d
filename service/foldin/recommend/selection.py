"""Which items a list may show, for recommendations and similar items alike."""

import asyncio
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np

from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.columns import Column
from foldin.memory.eligibility import Eligible
from foldin.memory.memory import Memory
from foldin.memory.pairs import USERS, Pair
from foldin.memory.user_cache import User
from foldin.recommend.filters import Filters
from foldin.rules import DISMISS, REFUND
from foldin.schemas.answers import Details, ListedItem
from foldin.schemas.list_options import SimilarOptions
from foldin.store.ids import Keys
from foldin_core.arrays import Floats, Mask

T = TypeVar("T")
Listed = TypeVar("Listed", bound=ListedItem)

_INLINE_ITEMS, _INLINE_DEPTH = 200_000, 100
"""Larger scans leave the event loop. For smaller ones the hand-over would cost more than the work."""


class Limit(NamedTuple):
    """At most so many items for each value of a field."""

    most: int
    column: Column
    held_by: Callable[[int], list[Any]]


class Selection:
    """The items that one list may show and its rules, fixed at the start so that the scan can leave the event loop."""

    def __init__(self, memory: Memory, options: SimilarOptions, eligible: Eligible, left_out: Keys) -> None:
        self.memory, self.options, self.active, self.content = (
            memory,
            options,
            memory.active_model,
            memory.content.index,
        )
        self.depth = options.offset + options.n
        self.left_out = left_out
        if options.exclude:
            self.left_out = np.concatenate([left_out, memory.catalogue.item_keys(options.exclude, EVERYTHING)])
        self.revision = None if options.exclude else eligible.revision
        """Equal for equal filters on the same items; None if the request names items of its own."""
        self.keys, self.rows = eligible.keys, eligible.rows(self.active) if self.active else None
        self.is_heavy = len(self.keys) > _INLINE_ITEMS or self.depth > _INLINE_DEPTH
        self.boosts: Sequence[tuple[Mask, float]] = ()
        self.limits: Sequence[Limit] = ()

    @classmethod
    async def of(cls, memory: Memory, options: SimilarOptions, view: View, context: Keys, left_out: Keys) -> Self:
        filters, boosts, limits = Filters(memory.catalogue, view, context.tolist()), [], []
        predicate = await filters.of_options(options)
        for index, boost in enumerate(options.boost):
            boosts.append(
                (await memory.eligible(await filters.of_text(boost.filter, f"boost[{index}].filter")), boost.factor)
            )
        for name, most in options.limit_per.items():
            field, column = await filters.column(name, "limit_per")
            limits.append(Limit(most, column, partial(filters.held_by, field=field)))
        selection = cls(memory, options, await memory.eligible(predicate), left_out)
        selection.boosts, selection.limits = [(each.keys, factor) for each, factor in boosts], limits
        return selection

    def narrowed(self, keys: Mask) -> Self:
        narrow = copy(self)
        narrow.keys, narrow.revision = self.keys & keys, None
        narrow.rows = narrow.keys[self.active.key_of_row] if self.active else None
        return narrow

    def among(self, keys: Keys) -> Self:
        named = np.zeros(len(self.keys), np.bool_)
        named[keys[keys < len(named)]] = True
        return self.narrowed(named)

    def shows(self, keys: Keys) -> Mask:
        return self.keys.take(keys, mode="clip") & ~np.isin(keys, self.left_out)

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
    included = {memory.event_types.key(kind, "include_seen", stored=True) for kind in kinds - {"rating", "all", REFUND}}
    if "all" in kinds:
        included |= {kind.key for kind in memory.event_types.in_memory if kind.name != DISMISS}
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
