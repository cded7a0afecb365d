"""All feedback as of one sequence number, in arrays that the workers share."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin.errors import FoldinError
from foldin.memory.event_types import EventTypes
from foldin.memory.pairs import NO_PAIRS, PAIR, Pair, Pairs, Update, pair_codes, tallies, updates_from
from foldin.runtime.cache import FolderCache
from foldin.runtime.logs import log
from foldin.settings import Settings
from foldin.store import changes, ids, removal
from foldin.store.connection import Database, HistoryForked, Transaction
from foldin.store.ids import Keys
from foldin_core.arrays import Doubles, Offsets
from foldin_core.progress import Progress

_FORMAT = "v2-"
"""Change this with the layout or the meaning of the arrays, and older cache files are built again."""


@dataclass(frozen=True)
class Snapshot:
    position: Offsets
    """The sequence number, and the number of feedback rows that had changed by then."""
    offsets: Offsets
    """User key ``u`` has ``pairs[offsets[u]:offsets[u + 1]]``, by item key."""
    pairs: Pairs
    user_digests: NDArray[np.bytes_]
    """Sorted. Ids are looked up by digest, which takes less room and keeps them out of the cache files."""
    user_keys: Keys
    tallies: Doubles

    @cached_property
    def seq(self) -> int:
        return int(self.position[0])

    @property
    def changed_rows(self) -> int:
        return int(self.position[1])

    def user_key(self, digest: bytes) -> int:
        at = self.user_digests.searchsorted(digest)
        found = at < len(self.user_keys) and self.user_digests[at] == digest.rstrip(b"\0")  # NumPy strips them too
        return int(self.user_keys[at]) if found else 0

    def users(self) -> Keys:
        """The user of each pair."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))

    def later_than(self, time: int) -> "Snapshot":
        """Only the pairs with feedback after that second."""
        places = np.flatnonzero((self.pairs["rated_at"] > time) | (self.pairs["touched_at"] > time))
        return replace(self, offsets=places.searchsorted(self.offsets), pairs=self.pairs.take(places))

    def updated_pairs(
        self, updates: Iterable[Update], erased_users: Sequence[int], deleted_items: Sequence[int]
    ) -> tuple[Keys, Pairs]:
        """The users and pairs that result from some changes, in order."""
        codes, pairs = pair_codes(self.users(), self.pairs["item"]), self.pairs
        for users, changed, names in updates:
            if len(changed):
                codes, pairs = _upsert(codes, pairs, pair_codes(users, changed["item"]), changed, names)
        users = (codes >> 32).astype(np.int32)
        keep = Pair.of(pairs).is_present & ~np.isin(users, erased_users) & ~np.isin(pairs["item"], deleted_items)
        return (users, pairs) if keep.all() else (users[keep], pairs.compress(keep))


EMPTY = Snapshot(
    np.zeros(2, np.int64), np.zeros(2, np.int64), NO_PAIRS, np.empty(0, "S16"), np.empty(0, np.int32), np.zeros((1, 4))
)


def _upsert(
    codes: Offsets, pairs: Pairs, new_codes: Offsets, new: Pairs, names: Sequence[str]
) -> tuple[Offsets, Pairs]:
    order = np.argsort(new_codes, kind="stable")
    new_codes, new = new_codes[order], new.take(order)
    if not len(codes):
        return new_codes, new
    at = np.searchsorted(codes, new_codes)
    missing = codes.take(at, mode="clip") != new_codes
    # As opaque records the pairs are copied whole, several times faster than field by field.
    record = np.dtype((np.void, PAIR.itemsize))
    pairs = np.insert(pairs.view(record), at[missing], np.array([Pair(0)], PAIR).view(record)).view(PAIR)
    places = at + np.cumsum(missing) - missing
    for name in ("item", *names):
        pairs[name][places] = new[name]
    return np.insert(codes, at[missing], new_codes[missing]), pairs


def digested_users(tx: Transaction, after_key: int = 0) -> NDArray[Any]:
    users = ((key, ids.digest(user_id)) for key, user_id in ids.users_after(tx, after_key))
    return np.fromiter(users, [("key", "i4"), ("digest", "S16")])


def _advance(old: Snapshot, tx: Transaction) -> Snapshot:
    weights = EventTypes(tx).weights
    tombstones = removal.tombstones_after(tx, old.seq)
    erased = [stone.key for stone in tombstones if stone.kind == "users"]
    users, pairs = old.updated_pairs(
        updates_from(changes.changed_ratings(tx, old.seq), changes.changed_events(tx, old.seq), weights),
        erased,
        [stone.key for stone in tombstones if stone.kind == "items"],
    )
    new_users = digested_users(tx, len(old.offsets) - 2)
    kept = ~np.isin(old.user_keys, erased)
    digests = np.concatenate([old.user_digests[kept], new_users["digest"]])
    order = np.argsort(digests, kind="stable")
    return Snapshot(
        position=np.array([tx.state.seq, tx.state.changed_rows], np.int64),
        offsets=np.searchsorted(users, np.arange(tx.state.last_user_key + 2, dtype=np.int32)),
        pairs=pairs,
        user_digests=digests[order],
        user_keys=np.concatenate([old.user_keys[kept], new_users["key"]])[order],
        tallies=tallies(pairs, tx.state.last_item_key + 1),
    )


class Snapshots:
    """The machine's one cached snapshot, which any process brings up to date for all."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._cache = FolderCache(settings.cache_dir / "feedback")

    def cached(self) -> Snapshot:
        with self._cache.locked():
            with self._database.read() as tx:
                usable = self._cache.names().intersection(changes.usable_snapshots(tx))
            return next(filter(None, map(self._load, usable)), EMPTY)

    def current(self) -> Snapshot:
        """Reads from the database only what changed since the cached snapshot."""
        with self._cache.locked():
            old = self.cached()
            with self._database.read() as tx:
                state = tx.state
                if max(state.ratings_seq, state.events_seq, state.bulk_seq, state.tombstones_seq) <= old.seq:
                    position = np.array([state.seq, state.changed_rows], np.int64)
                    return Snapshot(position, *(getattr(old, field.name) for field in fields(old)[1:]))
                new = _advance(old, tx)
            try:
                return self._save(new)
            except HistoryForked:
                raise
            except (OSError, FoldinError) as error:
                log.warning("cannot cache the feedback; keeping it in this process", cause=str(error))
                self._cache.clear()  # the old files may hold an erased user
                return new

    def _save(self, snapshot: Snapshot) -> Snapshot:
        name = f"{_FORMAT}{snapshot.seq}-{secrets.token_hex(8)}"
        with self._database.write() as tx:
            changes.register_snapshot(tx, name, snapshot.seq)
        with self._cache.replace(name) as folder:
            for field in fields(snapshot):
                np.save(folder / f"{field.name}.npy", getattr(snapshot, field.name))
        return self._load(name) or snapshot

    def _load(self, name: str) -> Snapshot | None:
        folder = self._cache.find(name) if name.startswith(_FORMAT) else None
        if folder is None:
            return None
        return Snapshot(*(np.asarray(np.load(folder / f"{field.name}.npy", "r")) for field in fields(Snapshot)))


def refresh_cached_snapshot(settings: Settings, _report: Progress) -> None:
    """A task for a child process."""
    Snapshots(Database(settings), settings).current()
