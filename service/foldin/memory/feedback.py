"""Every user's history in memory: a shared snapshot, and this process's record of what changed since."""

import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from foldin.memory import pairs as pair_rules
from foldin.memory.changes import Changes
from foldin.memory.pairs import BLANK, EVENT_FIELDS, NO_PAIRS, PAIR, RATING_FIELDS, USERS, Pairs
from foldin.memory.snapshot import Snapshot
from foldin.store.ids import digest
from foldin_core.arrays import Doubles, Rows

_Fields = tuple[Any, ...]
_Recent = tuple[int, bytes]
"""A changed pair's place in the snapshot, or -1, and its bytes, which are none once it is gone."""
_PACKED = struct.Struct("=ifIfIII")
"""`PAIR`, for single pairs: joining bytes is several times quicker than joining structured arrays."""


def _tally(pair: _Fields) -> tuple[int, int, float, int]:
    """`pairs.tally` for one pair."""
    _, rating, _, strength, _, events, _ = pair
    rated = rating == rating
    return rated or strength > 0, rated, rating if rated else 0.0, events


def _is_present(pair: _Fields) -> bool:
    _, rating, _, _, _, events, _ = pair
    return bool(rating == rating or events)


def _recent_entry(place: int, pair: _Fields) -> _Recent:
    return place, _PACKED.pack(*pair) if _is_present(pair) else b""


class Feedback:
    """One thread applies changes. Any thread may read: a user's recent pairs are always copied in one step."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.log: list[Changes] | None = None
        """While a newer snapshot is being made: what was applied meanwhile, to be replayed on it."""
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
        self._erased: set[int] = set()
        self._deleted: list[int] = []

    def user_key(self, user_id: str) -> int:
        """0, which has no pairs, for an unknown user."""
        wanted = digest(user_id)
        key = self._keys.get(wanted) or self.snapshot.user_key(wanted)
        return 0 if key in self._erased else key

    def pairs(self, user: int) -> Pairs:
        """In no particular order."""
        return self._pairs_with(user, list(self._recent.get(user, {}).values()))

    def pair(self, user: int, item: int) -> _Fields:
        return BLANK if user in self._erased else self._find(user, item)[1]

    def all_pairs(self) -> tuple[Rows, Pairs]:
        """Every user and pair, in order."""
        recent = [
            (user, packed or _PACKED.pack(item, *BLANK[1:]))
            for user, items in self._recent.copy().items()
            for item, (_, packed) in items.copy().items()
        ]
        users = np.array([user for user, _ in recent], np.int32)
        pairs = np.frombuffer(b"".join(packed for _, packed in recent), PAIR)
        return self.snapshot.updated_pairs(
            [(users, pairs, RATING_FIELDS + EVENT_FIELDS)], list(self._erased), list(self._deleted)
        )

    def count_users(self) -> int:
        """Those with any feedback. After an item is deleted this scans the snapshot, until the next one is made."""
        if not (deleted := self._deleted):
            return self._user_count
        places = np.flatnonzero(np.isin(self.snapshot.pairs["item"], deleted))
        users = set((np.searchsorted(self.snapshot.offsets, places, side="right") - 1).tolist())
        users.update(*(self.recent_users_of_item.get(item, ()) for item in deleted))
        emptied = sum(0 < self._pair_count(user) <= len(deleted) and not len(self.pairs(user)) for user in users)
        return self._user_count - emptied

    def apply(self, changes: Changes) -> bool:
        """Return whether some item gained its first user or lost its last."""
        self.make_room(changes.state.last_item_key)
        if changes.state.seq <= self.snapshot.seq:
            return False
        if not (changes.users or changes.ratings or changes.events or changes.tombstones):
            return False
        if self.log is not None:
            self.log.append(changes)
        self._keys.update(changes.users)
        crossed = False
        for stone in changes.tombstones:
            if stone.key and stone.seq > self.snapshot.seq:
                (self._erase_user if stone.kind == "users" else self._delete_item)(stone.key)
                crossed = True
        for update in self._updates(changes):
            crossed |= self._store(*update)
        return crossed

    def _updates(self, changes: Changes) -> Iterator[tuple[int, int, _Fields, _Fields]]:
        """Each changed pair's user, place, and fields before and after. Store one before asking for the next."""
        for user, pair in changes.ratings:
            place, old = self._find(user, pair[0])
            yield user, place, old, pair[:3] + old[3:]
        for user, pair in changes.events:
            place, old = self._find(user, pair[0])
            yield user, place, old, pair[:1] + old[1:3] + pair[3:]

    def _pairs_with(self, user: int, recent: list[_Recent]) -> Pairs:
        if user in self._erased:
            return NO_PAIRS
        start, stop = self._span(user)
        if recent:
            parts: list[bytes | memoryview] = [packed for _, packed in recent]
            for place in (*sorted([place for place, _ in recent if place >= 0]), stop):
                parts.append(self._bytes[start * PAIR.itemsize : place * PAIR.itemsize])
                start = place + 1
            pairs = np.frombuffer(b"".join(parts), PAIR)
        else:
            pairs = self.snapshot.pairs[start:stop]
        return pairs[~np.isin(pairs["item"], self._deleted)] if self._deleted else pairs

    def _span(self, user: int) -> tuple[int, int]:
        offsets = self.snapshot.offsets
        return (offsets.item(user), offsets.item(user + 1)) if user + 1 < len(offsets) else (0, 0)

    def _find(self, user: int, item: int) -> tuple[int, _Fields]:
        if found := self._recent.get(user, {}).get(item):
            return found[0], _PACKED.unpack(found[1]) if found[1] else BLANK
        start, stop = self._span(user)
        at = bisect_left(self._items, item, start, stop)
        return (at, self.snapshot.pairs.item(at)) if at < stop and self._items[at] == item else (-1, BLANK)

    def _store(self, user: int, place: int, old: _Fields, new: _Fields) -> bool:
        item = new[0]
        if item in self._deleted:
            return False
        before, after = _tally(old), _tally(new)
        self._recent.setdefault(user, {})[item] = _recent_entry(place, new)
        self.recent_users_of_item[item].add(user)
        self.recent_rows += 1
        tallies: Any = self.tallies.data
        had_users = tallies[item, USERS] > 0
        for column, (was, now) in enumerate(zip(before, after, strict=True)):
            if now != was:
                tallies[item, column] += now - was
                self.totals[column] += now - was
        self._count_pairs(user, _is_present(new) - _is_present(old))
        return bool(had_users != (tallies[item, USERS] > 0))

    def _pair_count(self, user: int) -> int:
        """With the pairs on items deleted since the snapshot."""
        start, stop = self._span(user)
        return self._pair_counts.get(user, stop - start)

    def _count_pairs(self, user: int, gained: int) -> None:
        count = self._pair_count(user)
        self._pair_counts[user] = count + gained
        self._user_count += (count + gained > 0) - (count > 0)

    def _erase_user(self, user: int) -> None:
        pairs = self.pairs(user)
        items = pairs["item"]
        numbered = pairs.copy()
        numbered["item"] = np.arange(len(pairs))
        self._subtract(items, pair_rules.tally(numbered, len(pairs)))
        self._count_pairs(user, -self._pair_count(user))
        self._erased.add(user)
        self.recent_rows += len(pairs) + 1
        self._recent.pop(user, None)

    def _delete_item(self, item: int) -> None:
        self._subtract(np.array([item], np.int32), self.tallies[[item]])
        self._deleted = [*self._deleted, item]

    def _subtract(self, items: Rows, tallies: Doubles) -> None:
        self.tallies[items] -= tallies
        self.totals = (self.totals - tallies.sum(axis=0)).tolist()

    def make_room(self, item: int) -> None:
        if item >= len(self.tallies):
            self.tallies = np.pad(self.tallies, ((0, item + 1 + item // 4 - len(self.tallies)), (0, 0)))
