"""The items in memory, by key."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from foldin.memory.changes import Changes
from foldin.memory.columns import Column, with_room
from foldin.memory.fields import Fields, metadata_of
from foldin.memory.journal import Journal
from foldin.memory.search import SearchText
from foldin.schemas.answers import Details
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


def categories_of(row: ItemRow | None) -> list[str]:
    return orjson.loads(row.categories) if row and row.categories else []


def _texts_of(ids: list[str], records: dict[int, ItemRow], key: int) -> Sequence[str | None]:
    row = records.get(key)
    return (row and row.title, ids[key], *categories_of(row)) if key < len(ids) else ()


class Catalogue:
    """Key 0 stands for an unknown item. It and the keys of deleted items have the id ``""``."""

    def __init__(self) -> None:
        self.ids: list[str] = [""]
        self.journal = Journal()
        self._keys: dict[str, int] = {}
        self.exists: Mask = np.zeros(1, np.bool_)
        self.recorded: Mask = np.zeros(1, np.bool_)
        self.hidden: Mask = np.zeros(1, np.bool_)
        self._order: tuple[list[str], NDArray[np.int32]] = [""], np.zeros(1, np.int32)
        """The ids as they were last sorted, and the place of each key among them."""
        self.records: dict[int, ItemRow] = {}
        self.search = SearchText(partial(_texts_of, self.ids, self.records))
        self.fields, self.categories = Fields(self.records), Column(lambda name: ("text", str(name).casefold()))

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
            flags = self.exists, self.recorded, self.hidden
            self.exists, self.recorded, self.hidden = (with_room(each, key + 1) for each in flags)
            self.categories.make_room(key + 1)
            self.fields.make_room(key + 1)

    def put(self, rows: Sequence[ItemRow]) -> None:
        keys = [row.key for row in rows]
        before = list(map(self.records.get, keys))
        for row in rows:
            self.ids[row.key], self._keys[row.id] = row.id, row.key
        self.exists[keys] = True
        records = {row.key: row for row in rows if row.hidden is not None}
        self.records |= records
        self.recorded[list(records)], self.hidden[list(records)] = True, [row.hidden for row in records.values()]
        self._follow(keys, before)

    def _remove(self, key: int) -> None:
        if self._keys.get(self.ids[key]) == key:
            del self._keys[self.ids[key]]
        self.ids[key] = ""
        self.exists[key] = self.recorded[key] = False
        self._follow([key], [self.records.pop(key, None)])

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
        row = self.records.get(key)
        metadata = metadata_of(row)
        if view.metadata_keys is not None:
            metadata = {name: value for name, value in metadata.items() if name.casefold() in view.metadata_keys}
        details: Details = {"title": row.title if row else None, "categories": categories_of(row), "metadata": metadata}
        if row and row.description:
            details["description"] = row.description
        return details

    def _follow(self, keys: list[int], before: list[ItemRow | None]) -> None:
        """Tell what is made from the records that these keys' have changed."""
        rows = list(map(self.records.get, keys))
        self.journal.add(keys)
        self.fields.follow(keys, before)
        self.categories.put(keys, [row.categories.encode() if row and row.categories else None for row in rows])
        self.search.update(keys)
