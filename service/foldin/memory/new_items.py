"""Vectors for the items that the model was not trained on, from their feedback and from their content."""

import time
from collections import defaultdict, deque
from itertools import chain

import numpy as np

from foldin.memory.active_model import ActiveModel
from foldin.memory.catalogue import Catalogue
from foldin.memory.changes import Changes
from foldin.memory.content import Borrowers, Content
from foldin.memory.feedback import Feedback
from foldin.memory.pairs import PAIR, USERS, Pair, to_history
from foldin_core.arrays import Mask
from foldin_core.serving import NewItem, Profile

_USERS_PER_ITEM = 200
TURN_SECONDS = 1.0


class NewItems:
    """Keeps those vectors equal to a function of one model and the feedback, redoing only what a change touches."""

    def __init__(
        self,
        active: ActiveModel,
        feedback: Feedback,
        catalogue: Catalogue,
        content: Content,
        earlier: "NewItems | None",
    ) -> None:
        self._active, self._feedback, self._catalogue = active, feedback, catalogue
        same_model = earlier and earlier._active.version is active.version
        self._folded: dict[int, NewItem] = earlier._folded if earlier and same_model else {}
        self._borrowers: Borrowers = earlier._borrowers if earlier and same_model else Borrowers(active, content)
        self._stale = dict.fromkeys(self._folded)
        """Items whose vectors are used until they are redone, in the order of their turn."""
        self._changed: deque[tuple[list[int], list[int]]] = deque()
        """Users and items, on their way from the event loop to the thread that runs `refresh`."""
        self._items_of_user: defaultdict[int, set[int]] = defaultdict(set)
        self._snapshot_users: dict[int, list[int]] | None = None
        self.lacks_vectors = True

    @property
    def is_behind(self) -> bool:
        return self.lacks_vectors or bool(self._stale or self._changed) or self._borrowers.is_behind

    def apply(self, changes: Changes) -> None:
        users = [user for update in changes.updates for user in update.users.tolist()]
        items = [item for update in changes.updates for item in update.pairs["item"].tolist()]
        users += [stone.key for stone in changes.tombstones if stone.kind == "users"]
        if any(stone.kind == "items" for stone in changes.tombstones):  # which may be in anyone's history
            items += self._folded
        if users or items:
            self._changed.append((users, items))

    def refresh(self) -> ActiveModel | None:
        """Work for about a second, and return the model with its new items, or None if they are as before.

        Items without a vector go first, and of those the latest, so that no backlog holds up a launch.
        """
        changed = [self._changed.popleft() for _ in range(len(self._changed))]
        changed_items = {item for _, items in changed for item in items}
        is_first, wanted = self._snapshot_users is None, self._wanted()
        if is_first:
            self._snapshot_users = self._scan_snapshot()
        folded = {key: self._folded[key] for key in wanted if key in self._folded}
        touched = (key for users, _ in changed for user in users for key in self._items_of_user.pop(user, ()))
        self._stale = {key: None for key in chain(changed_items, self._stale, touched) if key in folded}
        missing = sorted((key for key in wanted if key not in folded), key=lambda key: (key in changed_items, key))
        has_borrowed = self._borrowers.refresh(time.monotonic() + TURN_SECONDS)
        if not (is_first or missing or self._stale or has_borrowed) and len(folded) == len(self._folded):
            return None
        solved: dict[int, Profile] = {}
        turn, deadline = [*reversed(self._stale), *missing], time.monotonic() + TURN_SECONDS
        while turn and time.monotonic() < deadline:
            self._stale.pop(key := turn.pop(), None)
            folded.pop(key, None)
            if item := self._fold(key, solved):
                folded[key] = item
        self.lacks_vectors = len(turn) > len(self._stale) or self._borrowers.lacks_loans
        self._folded = {key: folded[key] for key in wanted if key in folded}
        keys, borrowers = np.array(list(self._folded), np.int32), self._borrowers
        keys = np.append(keys, np.setdiff1d(borrowers.keys[borrowers.loans.shares.any(axis=1)], keys))
        return self._active.with_new_items(keys, list(self._folded.values()), borrowers.loans_of(keys))

    def _untrained(self, size: int) -> Mask:
        rows = self._active.rows(np.arange(size, dtype=np.int32))
        return (rows < 0) | (rows >= self._active.model.n_items)

    def _wanted(self) -> list[int]:
        """In the order of their ids, as the trained rows are."""
        ids = self._catalogue.ids
        users = self._feedback.tallies[: len(ids), USERS]
        keys = np.flatnonzero(self._untrained(len(users)) & (users > 0))
        return sorted(keys.tolist(), key=ids.__getitem__)

    def _scan_snapshot(self) -> dict[int, list[int]]:
        snapshot = self._feedback.snapshot
        untrained = self._untrained(len(snapshot.tallies)) & (snapshot.tallies[:, USERS] > 0)
        if not untrained.any():
            return {}
        places = np.flatnonzero(untrained[snapshot.pairs["item"]])
        pairs = snapshot.pairs.take(places)
        order = np.lexsort((Pair.of(pairs).latest_time, pairs["item"]))
        users = np.searchsorted(snapshot.offsets, places[order], side="right") - 1
        keys, starts, counts = np.unique(pairs["item"][order], return_index=True, return_counts=True)
        return {
            int(key): users[start + max(0, count - 2 * _USERS_PER_ITEM) : start + count].tolist()
            for key, start, count in zip(keys, starts, counts, strict=True)
        }

    def _fold(self, key: int, solved: dict[int, Profile]) -> NewItem | None:
        model, feedback = self._active.stored, self._feedback
        users = feedback.recent_users_of_item.get(key, set()).union((self._snapshot_users or {}).get(key, ()))
        found = [(user, feedback.pair(user, key)) for user in sorted(users)]
        pairs = np.array([pair for _, pair in found], PAIR)
        usable = np.flatnonzero(Pair.of(pairs).is_evidence)
        chosen = usable[np.argsort(Pair.of(pairs).latest_time[usable], kind="stable")][-_USERS_PER_ITEM:]
        if not len(chosen):
            return None
        profiles = []
        for user, _ in (found[index] for index in chosen):
            if user not in solved:
                solved[user] = model.fold_in(to_history(feedback.pairs(user), self._active.row_of_key))
            profiles.append(solved[user])
            self._items_of_user[user].add(key)
        return model.fold_in_item(profiles, to_history(pairs[chosen]), int(feedback.tallies[key, USERS]))
