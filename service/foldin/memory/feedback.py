"""Every user's history in memory: a shared snapshot, and this process's record of what changed since."""

import struct
from bisect import bisect_left
from collections import defaultdict
from typing import Any

import numpy as np

from foldin.memory.changes import Changes
from foldin.memory.derived import new_revision
from foldin.memory.journal import Journal
from foldin.memory.pairs import NO_PAIRS, PAIR, USERS, Pair, Pairs, Update
from foldin.memory.snapshot import Snapshot
from foldin.store.ids import Keys, digest
from foldin_core.arrays import Doubles, Offsets

_Recent = tuple[int, bytes]
"""A changed pair's place in the snapshot, or -1, and its bytes, which are none once it is gone."""
_PACKED = struct.Struct("=" + "".join(PAIR[name].char for name in Pair._fields))
"""`PAIR`, for single pairs: joining bytes is several times quicker than joining structured arrays."""


class Feedback:
    """One thread applies changes. Any thread may read: a user's recent pairs are always copied in one step."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.revision = new_revision()
        """Renewed when any user's history may have changed; `revision_of` follows one user's."""
        self.journal = Journal()
        """The items that may have gained their first user or lost their last."""
        self.recent_rows = 0
        self.tallies: Doubles = snapshot.tallies.copy()
        self.totals: list[float] = snapshot.tallies.sum(axis=0).tolist()
        """The sums of the tallies' columns."""
        self._user_count = int(np.count_nonzero(np.diff(snapshot.offsets)))
        self.recent_users_of_item: defaultdict[int, set[int]] = defaultdict(set)
        self._items = snapshot.pairs["item"].data  # a memoryview makes no NumPy scalar for each value read
        self._bytes = snapshot.pairs.view(np.uint8).data
        self._keys: dict[bytes, int] = {}
        self._recent: dict[int, dict[int, _Recent]] = {}
        """By user and item."""
        self._pair_counts: dict[int, int] = {}
        self._revisions: dict[int, int] = {}
        self._erased: set[int] = set()
        self.deleted_items: list[int] = []

    def user_key(self, user_id: str) -> int:
        """0, which has no pairs, for an unknown user."""
        wanted = digest(user_id)
        key = self._keys.get(wanted) or self.snapshot.user_key(wanted)
        return 0 if key in self._erased else key

    def revision_of(self, user: int) -> int:
        return self._revisions.get(user, 0)

    def pairs(self, user: int) -> Pairs:
        """In no particular order."""
        if user in self._erased:
            return NO_PAIRS
        start, stop = self._span(user)
        if recent := list(self._recent.get(user, {}).values()):
            parts: list[bytes | memoryview] = [packed for _, packed in recent]
            for place in (*sorted([place for place, _ in recent if place >= 0]), stop):
                parts.append(self._bytes[start * PAIR.itemsize : place * PAIR.itemsize])
                start = place + 1
            pairs = np.frombuffer(b"".join(parts), PAIR)
        else:
            pairs = self.snapshot.pairs[start:stop]
        return pairs[~np.isin(pairs["item"], self.deleted_items)] if self.deleted_items else pairs

    def pair(self, user: int, item: int) -> Pair:
        return Pair(item) if user in self._erased else self._find(user, item)[1]

    def pairs_of_item(self, item: int) -> tuple[Keys, Pairs]:
        """Its users and their pairs. This scans the snapshot."""
        places = np.flatnonzero(self.snapshot.pairs["item"] == item)
        users = np.searchsorted(self.snapshot.offsets, places, side="right") - 1
        recent = list(self.recent_users_of_item.get(item, ()))
        unchanged = ~np.isin(users, [*recent, *self._erased])
        changed = np.array([self.pair(user, item) for user in recent], PAIR)
        pairs = np.concatenate((self.snapshot.pairs.take(places[unchanged]), changed))
        present = Pair.of(pairs).is_present
        return np.append(users[unchanged], recent).astype(np.int32)[present], pairs[present]

    def with_recent_pairs(self, part: Snapshot) -> tuple[Keys, Pairs]:
        """The users and pairs of a part of the snapshot, and the recent ones, in order."""
        recent = [
            (user, packed or _PACKED.pack(*Pair(item)))
            for user, items in self._recent.copy().items()
            for item, (_, packed) in items.copy().items()
        ]
        users = np.array([user for user, _ in recent], np.int32)
        pairs = np.frombuffer(b"".join(packed for _, packed in recent), PAIR)
        return part.updated_pairs([Update(users, pairs)], list(self._erased), list(self.deleted_items))

    def histories(self) -> tuple[Offsets, list[Pairs]]:
        """Where each user's pairs begin, and all of them in parts, most of which are views of the snapshot.

        They are by item within a user, and may include those of deleted items.
        """
        changed = {user: self.pairs(user) for user in sorted(self._recent.copy().keys() | self._erased.copy())}
        sizes = np.diff(self.snapshot.offsets)
        sizes = np.pad(sizes, (0, max(max(changed, default=0) + 1 - len(sizes), 0)))
        starts, parts, done = np.append(0, sizes.cumsum()), [], 0
        for user, pairs in changed.items():
            parts += [self.snapshot.pairs[done : starts[user]], pairs.take(pairs["item"].argsort())]
            sizes[user], done = len(pairs), starts[user + 1]
        return np.append(0, sizes.cumsum()), [*parts, self.snapshot.pairs[done:]]

    def count_users(self) -> int:
        """Those with any feedback. After an item is deleted this scans the snapshot, until the next one is made."""
        if not (deleted := self.deleted_items):
            return self._user_count
        places = np.flatnonzero(np.isin(self.snapshot.pairs["item"], deleted))
        users = set((np.searchsorted(self.snapshot.offsets, places, side="right") - 1).tolist())
        users.update(*(self.recent_users_of_item.get(item, ()) for item in deleted))
        emptied = sum(0 < self._pair_count(user) <= len(deleted) and not len(self.pairs(user)) for user in users)
        return self._user_count - emptied

    def apply(self, changes: Changes) -> None:
        self.make_room(changes.state.last_item_key)
        if changes.state.seq <= self.snapshot.seq:
            return
        self._keys.update(changes.users)
        for stone in changes.tombstones:
            if stone.key and stone.seq > self.snapshot.seq:
                (self._erase_user if stone.kind == "users" else self._delete_item)(stone.key)
        for users, pairs, fields in changes.updates:
            for user, given in zip(users.tolist(), map(Pair._make, pairs.tolist()), strict=True):
                if given.item not in self.deleted_items:
                    place, old = self._find(user, given.item)
                    self._store(user, place, old, old._replace(**{name: getattr(given, name) for name in fields}))

    def _span(self, user: int) -> tuple[int, int]:
        offsets = self.snapshot.offsets
        return (offsets.item(user), offsets.item(user + 1)) if user + 1 < len(offsets) else (0, 0)

    def _find(self, user: int, item: int) -> tuple[int, Pair]:
        if found := self._recent.get(user, {}).get(item):
            return found[0], Pair._make(_PACKED.unpack(found[1])) if found[1] else Pair(item)
        start, stop = self._span(user)
        at = bisect_left(self._items, item, start, stop)
        if at < stop and self._items[at] == item:
            return at, Pair._make(self.snapshot.pairs.item(at))
        return -1, Pair(item)

    def _store(self, user: int, place: int, old: Pair, new: Pair) -> None:
        self._recent.setdefault(user, {})[new.item] = place, _PACKED.pack(*new) if new.is_present else b""
        self.recent_users_of_item[new.item].add(user)
        self.recent_rows += 1
        self._add_to_tally(new.item, [now - was for was, now in zip(old.tally, new.tally, strict=True)])
        self._count_pairs(user, new.is_present - old.is_present)

    def _add_to_tally(self, item: int, gains: list[float]) -> None:
        tallies: Any = self.tallies.data
        had_users = tallies[item, USERS] > 0
        for column, gain in enumerate(gains):
            tallies[item, column] += gain
            self.totals[column] += gain
        if had_users != (tallies[item, USERS] > 0):
            self.journal.add([item])

    def _pair_count(self, user: int) -> int:
        """With the pairs on items deleted since the snapshot."""
        start, stop = self._span(user)
        return self._pair_counts.get(user, stop - start)

    def _count_pairs(self, user: int, gained: int) -> None:
        count = self._pair_count(user)
        self._pair_counts[user], self._revisions[user] = count + gained, new_revision()
        self._user_count += (count + gained > 0) - (count > 0)

    def _erase_user(self, user: int) -> None:
        pairs = self.pairs(user)
        self._subtract(pairs["item"], np.stack(Pair.of(pairs).tally, axis=1, dtype=np.float64))
        self._count_pairs(user, -self._pair_count(user))
        self._erased.add(user)
        self.recent_rows += len(pairs) + 1
        self._recent.pop(user, None)

    def _delete_item(self, item: int) -> None:
        self._subtract(np.array([item], np.int32), self.tallies[[item]])
        self.deleted_items, self.revision = [*self.deleted_items, item], new_revision()

    def _subtract(self, items: Keys, tallies: Doubles) -> None:
        self.tallies[items] -= tallies
        self.totals = (self.totals - tallies.sum(axis=0)).tolist()
        self.journal.add(items.tolist())

    def make_room(self, item: int) -> None:
        if item >= len(self.tallies):
            self.tallies = np.pad(self.tallies, ((0, item + 1 + item // 4 - len(self.tallies)), (0, 0)))
