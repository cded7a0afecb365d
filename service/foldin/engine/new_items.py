"""Vectors for items that got their first feedback after the model was trained."""

from collections import defaultdict

import numpy as np

from foldin.engine.catalogue import Catalogue
from foldin.engine.feedback import Feedback
from foldin.engine.pairs import PAIR, USERS, is_evidence, latest_times, to_history
from foldin.engine.served import Served
from foldin_core.arrays import Mask
from foldin_core.model import NewItem
from foldin_core.profile import Profile

_USERS_PER_ITEM = 200
_USERS_IN_ALL = 50_000
"""Past this, the new items with the fewest users wait for the retraining that so much new data sets off."""


class NewItems:
    """Keeps those vectors equal to a function of one model and the feedback, redoing only what a change touches."""

    def __init__(self, served: Served, feedback: Feedback, catalogue: Catalogue) -> None:
        self._served, self._feedback, self._catalogue = served, feedback, catalogue
        self._folded: dict[int, NewItem] = {}
        self._items_of_user: defaultdict[int, set[int]] = defaultdict(set)
        self._snapshot_users: dict[int, list[int]] | None = None

    def refresh(self, changed_users: set[int], changed_items: set[int]) -> Served | None:
        """The model with its new items, or None if they are as before."""
        wanted = self._wanted()
        stale = changed_items.union(*(self._items_of_user.pop(user, ()) for user in changed_users))
        kept = {key: self._folded[key] for key in wanted if key in self._folded and key not in stale}
        if self._snapshot_users is not None and len(kept) == len(wanted) == len(self._folded):
            return None
        solved: dict[int, Profile] = {}
        self._snapshot_users = self._snapshot_users if self._snapshot_users is not None else self._scan_snapshot()
        folded = {key: kept[key] if key in kept else self._fold(key, solved) for key in wanted}
        self._folded = {key: item for key, item in folded.items() if item is not None}
        return self._served.with_new_items(self._folded)

    def _untrained(self, size: int) -> Mask:
        rows = self._served.rows(np.arange(size, dtype=np.int32))
        return (rows < 0) | (rows >= self._served.model.n_items)

    def _wanted(self) -> list[int]:
        """In the order of their ids, as the trained rows are."""
        ids = self._catalogue.ids
        users = self._feedback.tallies[: len(ids), USERS]
        keys = np.flatnonzero(self._untrained(len(users)) & (users > 0))
        keys = keys[np.argsort(-users[keys], kind="stable")]
        affordable = keys[np.cumsum(np.minimum(users[keys], _USERS_PER_ITEM) + 4) <= _USERS_IN_ALL]
        return sorted(affordable.tolist(), key=ids.__getitem__)

    def _scan_snapshot(self) -> dict[int, list[int]]:
        snapshot = self._feedback.snapshot
        untrained = self._untrained(len(snapshot.tallies)) & (snapshot.tallies[:, USERS] > 0)
        if not untrained.any():
            return {}
        places = np.flatnonzero(untrained[snapshot.pairs["item"]])
        pairs = snapshot.pairs.take(places)
        order = np.lexsort((latest_times(pairs), pairs["item"]))
        users = np.searchsorted(snapshot.offsets, places[order], side="right") - 1
        keys, starts, counts = np.unique(pairs["item"][order], return_index=True, return_counts=True)
        return {
            int(key): users[start + max(0, count - 2 * _USERS_PER_ITEM) : start + count].tolist()
            for key, start, count in zip(keys, starts, counts, strict=True)
        }

    def _fold(self, key: int, solved: dict[int, Profile]) -> NewItem | None:
        model, feedback = self._served.model, self._feedback
        users = feedback.recent_users_of_item.get(key, set()).union((self._snapshot_users or {}).get(key, ()))
        found = [(user, feedback.pair(user, key)) for user in sorted(users)]
        pairs = np.array([pair for _, pair in found], PAIR)
        usable = np.flatnonzero(is_evidence(pairs))
        chosen = usable[np.argsort(latest_times(pairs)[usable], kind="stable")][-_USERS_PER_ITEM:]
        if not len(chosen):
            return None
        profiles = []
        for user, _ in (found[index] for index in chosen):
            if user not in solved:
                solved[user] = self._served.profile(feedback.pairs(user))
            profiles.append(solved[user])
            self._items_of_user[user].add(key)
        _, ratings, strengths, times = to_history(pairs[chosen])
        return model.fold_in_item(profiles, ratings, strengths, times, int(feedback.tallies[key, USERS]))
