"""All users' feedback indexed by item as well, for the answers that compare a user with the others."""

import asyncio
import time
from functools import cached_property

import numpy as np

from foldin.memory.feedback import Feedback
from foldin.memory.pairs import Pair, to_history
from foldin.store.ids import Keys
from foldin.store.tables import State
from foldin_core.data import Interactions
from foldin_core.serving import RatingMatrix, SparseRows

_QUICK_PAIRS = 20_000
_REST_PER_BUILD = 20


class CfIndex:
    """The feedback at one moment, with user and item keys as row numbers."""

    def __init__(self, feedback: Feedback, state: State) -> None:
        self.state, self.snapshot_seq = state, feedback.snapshot.seq
        users, pairs = feedback.all_pairs()
        users = users[Pair.of(pairs).is_evidence]
        n_users = max(state.last_user_key, int(users.max(initial=0))) + 1
        offsets = np.searchsorted(users, np.arange(n_users + 1, dtype=np.int32))
        self.interactions = Interactions(offsets, *to_history(pairs), n_items=len(feedback.tallies))
        self.ratings = RatingMatrix.build(self.interactions)

    @cached_property
    def _users_of_items(self) -> SparseRows:
        data = self.interactions
        if len(self.ratings.by_item.columns) == len(data):  # every pair is rated
            return self.ratings.by_item
        return SparseRows(data.offsets, data.items, data.strengths).transposed(data.n_items)

    def closest_users(self, items: Keys, n: int) -> Keys:
        """The users whose histories overlap most with ``items``, then others if there are too few."""
        items = items[items < self.interactions.n_items]
        sizes = np.diff(self.interactions.offsets)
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
                if has_imports and len(index.interactions) > _QUICK_PAIRS and index.state.model_seq >= state.model_seq:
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
