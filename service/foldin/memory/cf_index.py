"""All users' feedback indexed by item as well, for the answers that compare a user with the others."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin.memory.feedback import Feedback
from foldin.store.ids import Keys
from foldin.store.tables import State
from foldin_core.serving import RatingMatrix, SparseRows

_QUICK_PAIRS = 20_000
_REST_PER_BUILD = 20


class CfIndex:
    """The feedback at one moment, with user and item keys as row numbers."""

    def __init__(self, feedback: Feedback, state: State) -> None:
        self.state, self.snapshot_seq = state, feedback.snapshot.seq
        offsets, parts = feedback.histories()

        def column(name: str) -> NDArray[Any]:
            return np.concatenate([part[name] for part in parts])

        with ThreadPoolExecutor(2) as pool:
            items, ratings = pool.map(column, ("item", "rating"))
            self.n_items = max(len(feedback.tallies), int(items.max(initial=0)) + 1)
            is_rated = ~np.isnan(ratings)
            rated = self.by_user = SparseRows(offsets, items, ratings)
            if feedback.deleted_items or not is_rated.all():
                exists = ~np.isin(items, feedback.deleted_items)
                rated, self.by_user = (
                    rated.select(exists & is_rated),
                    rated.select(exists & (is_rated | (column("strength") > 0))),
                )
            self.ratings = RatingMatrix.of(rated, self.n_items, pool)

    @cached_property
    def _users_of_items(self) -> SparseRows:
        is_all_rated = len(self.ratings.by_item.columns) == len(self.by_user.columns)
        return self.ratings.by_item if is_all_rated else self.by_user.transposed(self.n_items)

    def closest_users(self, items: Keys, n: int) -> Keys:
        """The users whose histories overlap most with ``items``, then others if there are too few."""
        items, sizes = items[items < self.n_items], np.diff(self.by_user.offsets)
        shared = np.bincount(self._users_of_items.take(items).columns, minlength=len(sizes))
        users = np.flatnonzero(sizes)
        closeness = shared[users] / np.sqrt(sizes[users])
        if len(users) > n:
            contenders = closeness >= np.partition(closeness, -n)[-n]
            users, closeness = users[contenders], closeness[contenders]
        return users[np.argsort(-closeness, kind="stable")[:n]].astype(np.int32)


class CfIndexer:
    """Builds the index on first use, and again as the feedback changes.

    A small one is always current. A large one is rebuilt in the background for a twentieth of the time, so it may
    miss other users' latest writes. It never holds an erased user or a deleted item.
    """

    def __init__(self) -> None:
        self._index: CfIndex | None = None
        self._building: asyncio.Task[CfIndex] | None = None
        self._rested_at = 0.0

    async def index(self, feedback: Feedback, state: State) -> CfIndex:
        while True:
            index = self._index
            if index and index.state.erasure_seq >= state.erasure_seq:
                has_imports = index.snapshot_seq >= min(state.bulk_seq, feedback.snapshot.seq)
                if has_imports and index.state.changed_rows >= state.changed_rows:
                    return index
                if (
                    has_imports
                    and len(index.by_user.columns) > _QUICK_PAIRS
                    and index.state.model_seq >= state.model_seq
                ):
                    if time.monotonic() >= self._rested_at:
                        self._start_build(feedback, state)
                    return index
            await asyncio.shield(self._start_build(feedback, state))

    def _start_build(self, feedback: Feedback, state: State) -> "asyncio.Task[CfIndex]":
        self._building = self._building or asyncio.create_task(self._build(feedback, state))
        return self._building

    def forget_erased(self, state: State) -> None:
        if self._index and self._index.state.erasure_seq < state.erasure_seq:
            self._index = None

    async def _build(self, feedback: Feedback, state: State) -> CfIndex:
        start = time.monotonic()
        try:
            self._index = await asyncio.to_thread(CfIndex, feedback, state)
        finally:
            self._building = None
        self._rested_at = time.monotonic() + _REST_PER_BUILD * (time.monotonic() - start)
        return self._index
