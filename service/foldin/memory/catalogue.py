"""The items in memory, by key."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from foldin.memory.changes import Changes
from foldin.memory.derived import new_revision
from foldin.memory.titles import Titles
from foldin.schemas.answers import Details
from foldin.schemas.list_options import ItemFilter
from foldin.store.ids import Keys
from foldin.store.items import ItemRow
from foldin_core.arrays import Mask, Offsets

_UNRANKED_KEYS = 2000
_SAMPLE_STEP = 64
"""What is not among the best of a sample is not among the best of all, which spares sorting the rest."""


class View(NamedTuple):
    """How much of the catalogue a caller may see."""

    shows_hidden: bool
    metadata_keys: frozenset[str] | None
    """Case-folded; None for all."""


EVERYTHING = View(shows_hidden=True, metadata_keys=None)


def _categories(row: ItemRow | None) -> list[str]:
    return orjson.loads(row.categories) if row and row.categories else []


class Catalogue:
    """Key 0 stands for an unknown item. It and the keys of deleted items have the id ``""``."""

    def __init__(self) -> None:
        self.ids: list[str] = [""]
        self.revision = new_revision()
        self._keys: dict[str, int] = {}
        self.exists: Mask = np.zeros(1, np.bool_)
        self.recorded: Mask = np.zeros(1, np.bool_)
        self.hidden: Mask = np.zeros(1, np.bool_)
        self.titles = Titles()
        self._order: tuple[list[str], NDArray[np.int32]] = [""], np.zeros(1, np.int32)
        """The ids as they were last sorted, and the place of each key among them."""
        self._records: dict[int, ItemRow] = {}
        self._members: defaultdict[str, set[int]] = defaultdict(set)
        self._member_arrays: dict[str, Keys] = {}

    def __len__(self) -> int:
        """One more than the highest key."""
        return len(self.ids)

    def item_keys(self, item_ids: Iterable[str], view: View) -> Keys:
        """0 for an item that is unknown, or that the view does not show."""
        keys = np.array([self._keys.get(item_id, 0) for item_id in item_ids], np.int32)
        return keys if view.shows_hidden else keys * ~self.hidden[keys]

    def apply(self, changes: Changes) -> None:
        self.make_room(changes.state.last_item_key)
        for stone in changes.tombstones:
            if stone.kind == "items":
                self._remove(stone.key)
        if changes.items:
            self.put(changes.items)

    def make_room(self, key: int) -> None:
        if key >= len(self.ids):
            self.ids += [""] * (key + 1 - len(self.ids))
            self.revision = new_revision()
        if key >= len(self.exists):
            extra = (0, key + 1 + key // 4 - len(self.exists))
            self.exists, self.recorded, self.hidden = (
                np.pad(flags, extra) for flags in (self.exists, self.recorded, self.hidden)
            )

    def put(self, rows: Sequence[ItemRow]) -> None:
        self.revision = new_revision()
        for row in rows:
            self.ids[row.key], self._keys[row.id] = row.id, row.key
        self.exists[[row.key for row in rows]] = True
        records = {row.key: row for row in rows if row.hidden is not None}
        for key in records.keys() & self._records.keys():
            self._drop_record(key)
        self._records |= records
        self.recorded[list(records)], self.hidden[list(records)] = True, [row.hidden for row in records.values()]
        self.titles.update({key: row.title for key, row in records.items()})
        for key, row in records.items():
            for category in _categories(row):
                self._members[category].add(key)
                self._member_arrays.pop(category, None)

    def _remove(self, key: int) -> None:
        self.revision = new_revision()
        if self._keys.get(self.ids[key]) == key:
            del self._keys[self.ids[key]]
        self._drop_record(key)
        self.titles.update({key: None})
        self.ids[key] = ""
        self.exists[key] = self.recorded[key] = False

    def rank_ids(self) -> None:
        ids = self.ids.copy()
        keys = sorted(range(len(ids)), key=ids.__getitem__)
        self._order = [ids[key] for key in keys], np.argsort(keys).astype(np.int32)

    def top(self, scores: NDArray[Any], allowed: Mask, n: int) -> Keys:
        """The allowed keys with the highest scores; ties go by id."""
        scores = scores[: len(allowed)]
        sample = np.sort(scores[::_SAMPLE_STEP][allowed[::_SAMPLE_STEP]])
        keys = np.flatnonzero(allowed & (scores >= sample[-n]) if len(sample) >= n else allowed)
        if len(keys) > n:
            keys = keys[scores[keys] >= np.sort(scores[keys])[-n]]  # partitioning is slow when most values are equal
        values, ranks = scores[keys], self._ranks(keys)
        if len(keys) > 2 * n:  # of the many that tie for the last places, only the first few can have one
            tied = values == values.min()
            kept = ~tied | (ranks <= np.partition(ranks[tied], n)[n])
            keys, values, ranks = keys[kept], values[kept], ranks[kept]
        by_id = np.argsort(ranks)  # `np.lexsort` would hold the interpreter
        return keys[by_id[np.argsort(-values[by_id], kind="stable")[:n]]].astype(np.int32)

    def _ranks(self, keys: NDArray[np.intp]) -> Offsets:
        """Numbers that sort like the ids of the ascending ``keys``. Sorting many strings would hold the interpreter."""
        if len(keys) - keys.searchsorted(len(self._order[1])) > _UNRANKED_KEYS:
            self.rank_ids()
        sorted_ids, places = self._order
        ranked = int(keys.searchsorted(len(places)))
        newer = sorted((self.ids[key], at) for at, key in enumerate(keys[ranked:].tolist(), ranked))
        room = len(newer) + 1
        ranks: Offsets = (places.take(keys, mode="clip").astype(np.int64) + 1) * room - 1
        for among_newer, (item_id, at) in enumerate(newer):
            ranks[at] = bisect_left(sorted_ids, item_id) * room + among_newer
        return ranks

    def details(self, key: int, view: View) -> Details:
        row = self._records.get(key)
        metadata = orjson.loads(row.metadata) if row and row.metadata else {}
        if view.metadata_keys is not None:
            metadata = {name: value for name, value in metadata.items() if name.casefold() in view.metadata_keys}
        return {"title": row.title if row else None, "categories": _categories(row), "metadata": metadata}

    def matching(self, chosen: ItemFilter) -> Mask:
        """A flag for each key."""
        hits = np.zeros(len(self), np.int32)
        for category in chosen.wanted:
            hits[self._members_of(category)] += 1
        mask: Mask = hits >= (len(chosen.wanted) if chosen.match == "all" else bool(chosen.wanted))
        for category in chosen.unwanted:
            mask[self._members_of(category)] = False
        return mask

    def _members_of(self, category: str) -> Keys:
        if category not in self._members:
            return np.empty(0, np.int32)
        if category not in self._member_arrays:
            self._member_arrays[category] = np.fromiter(self._members[category], np.int32)
        return self._member_arrays[category]

    def _drop_record(self, key: int) -> None:
        for category in _categories(self._records.pop(key, None)):
            self._members[category].discard(key)
            self._member_arrays.pop(category, None)
