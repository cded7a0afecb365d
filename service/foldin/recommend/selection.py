"""Which items a list may show, for recommendations and similar items alike."""

import asyncio
from collections.abc import Callable, Sequence
from copy import copy
from typing import Self, TypeVar, cast

import numpy as np

from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.eligibility import Eligible
from foldin.memory.memory import Memory
from foldin.memory.pairs import USERS, Pair
from foldin.memory.predicates import AllOf
from foldin.memory.user_cache import User
from foldin.recommend.filters import Filters, Limit
from foldin.recommend.plans import Plan
from foldin.schemas.answers import Details, ListedItem
from foldin.schemas.list_options import ArrangingOptions
from foldin.store.ids import Keys
from foldin_core.arrays import NO_FLOATS, NO_ROWS, Floats, Mask

T = TypeVar("T")
Listed = TypeVar("Listed", bound=ListedItem)

_INLINE_ITEMS, _INLINE_DEPTH = 200_000, 100
"""Deeper lists, and passes over more items, leave the event loop. Otherwise the hand-over costs more than the work."""


class _NeedsThread(Exception):
    pass


class Selection:
    """The items that one list may show and its rules, fixed at the start so that the scan can leave the event loop."""

    def __init__(self, memory: Memory, plan: Plan, eligible: Eligible, left_out: Keys) -> None:
        self.memory, self.options, self.earlier = memory, plan.options, plan.earlier
        self.active, self.content, self.at = plan.active, memory.content.index, plan.at
        self.depth = plan.options.offset + plan.options.n
        self.left_out, self.revision = left_out, cast(int | None, eligible.revision)
        """The revision is equal for equal filters on the same items, and None if the request names items of its own."""
        self.keys, self.rows = eligible.keys, eligible.rows(self.active) if self.active else None
        self.is_heavy = self.depth > _INLINE_DEPTH
        self.boosts: Sequence[tuple[Mask, float]] = ()
        self.limits: Sequence[Limit] = ()
        self.sinking = NO_ROWS, NO_FLOATS
        """Ascending keys, and what rotation multiplies their scores by."""

    @classmethod
    async def of(cls, memory: Memory, plan: Plan, user: User, context: Keys, left_out: Keys) -> Self:
        predicates, boosts, limits = [], [], []
        for rules, view in plan.rules:
            filters = Filters(memory.catalogue, view or EVERYTHING, context.tolist(), is_lenient=view is None)
            predicates += await filters.of_options(rules)
            if rules.boost:
                boosts += [(await memory.eligible(each), factor) for each, factor in await filters.boosts(rules)]
            if rules.limit_per:
                limits += await filters.limits(rules)
        selection = cls(memory, plan, await memory.eligible(AllOf(tuple(predicates))), left_out)
        selection.boosts, selection.limits = [(each.keys, factor) for each, factor in boosts], limits
        if plan.options.exclude:
            selection.leave_out(memory.catalogue.item_keys(plan.options.exclude, EVERYTHING))
        selection.leave_out(plan.earlier)
        if plan.options.rotation and plan.user_hash is not None:
            selection.sinking = memory.impressions.sinking(
                plan.user_hash, user.pairs, plan.options.rotation, selection.at
            )
        return selection

    @property
    def has_rules(self) -> bool:
        return bool(self.boosts or self.limits or len(self.sinking[0]))

    def leave_out(self, keys: Keys) -> None:
        if len(keys):
            self.left_out, self.revision = np.append(self.left_out, keys), None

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

    def expect_long_work(self) -> None:
        """Call this within `run`, before a pass over all items. On a large catalogue it starts again on a thread."""
        if not self.is_heavy and len(self.keys) > _INLINE_ITEMS:
            raise _NeedsThread

    def remaining(self, *taken: Keys) -> Mask:
        self.expect_long_work()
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
        if not self.is_heavy:
            try:
                return work()
            except _NeedsThread:
                self.is_heavy = True
        return await asyncio.to_thread(work)


def seen_keys(memory: Memory, user: User, include: Sequence[str]) -> Keys:
    """The keys that the user's own feedback keeps out. An included event excuses the lighter ones on its item."""
    if not include:
        return user.pairs["item"]
    types, included = user.pairs["types"], memory.event_types.included(include)
    out = types & ~np.uint32(included) != 0
    if out.any():
        for bit, lighter in memory.event_types.lighter(included):
            out &= (types & bit == 0) | (types & ~np.uint32(included | lighter) != 0)
    if not {"rating", "all"}.intersection(map(str.lower, include)):
        out |= Pair.of(user.pairs).is_rated
    return user.pairs["item"].compress(out)


def finish_items(
    memory: Memory, items: list[Listed], keys: list[int], options: ArrangingOptions, view: View
) -> list[Listed]:
    """Add the details, and drop an item that was deleted while the scan ran in a thread."""
    if options.details:
        for item, key in zip(items, keys, strict=True):
            cast(Details, item).update(memory.catalogue.details(key, view))
    return items if all(map(memory.catalogue.ids.__getitem__, keys)) else [item for item in items if item["item_id"]]
