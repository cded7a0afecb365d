"""The items in memory, by key."""

import unicodedata
from collections import defaultdict
from typing import Any, Literal, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from foldin.store.items import ItemRow
from foldin_core.arrays import Mask, Rows

_UNRANKED_TIES = 2000


class CategoryFilter(NamedTuple):
    wanted: tuple[str, ...] = ()
    match: Literal["any", "all"] = "any"
    unwanted: tuple[str, ...] = ()


def _categories(row: ItemRow | None) -> list[str]:
    return orjson.loads(row.categories) if row and row.categories else []


def _searchable(text: str) -> str:
    """Without case and accents."""
    if not text.isascii():
        text = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return text.casefold()


class Catalogue:
    """Key 0 stands for an unknown item. It and the keys of deleted items have the id ``""``."""

    def __init__(self) -> None:
        self.ids: list[str] = [""]
        self.keys: dict[str, int] = {}
        self.exists: Mask = np.zeros(1, np.bool_)
        self.recorded: Mask = np.zeros(1, np.bool_)
        self.hidden: Mask = np.zeros(1, np.bool_)
        self._ranks: Rows = np.zeros(1, np.int32)
        self._records: dict[int, ItemRow] = {}
        self._titles: dict[int, str] = {}
        self._members: defaultdict[str, set[int]] = defaultdict(set)
        self._member_arrays: dict[str, Rows] = {}

    def __len__(self) -> int:
        """One more than the highest key."""
        return len(self.ids)

    def make_room(self, key: int) -> None:
        self.ids += [""] * (key + 1 - len(self.ids))
        if key >= len(self.exists):
            extra = (0, key + 1 + key // 4 - len(self.exists))
            self.exists, self.recorded, self.hidden = (
                np.pad(flags, extra) for flags in (self.exists, self.recorded, self.hidden)
            )

    def put(self, row: ItemRow) -> None:
        key = row.key
        self.ids[key], self.keys[row.id], self.exists[key] = row.id, key, True
        if row.hidden is not None:
            self._drop_record(key)
            self._records[key], self.recorded[key], self.hidden[key] = row, True, row.hidden
            if row.title:
                self._titles[key] = _searchable(row.title)
            for category in _categories(row):
                self._members[category].add(key)
                self._member_arrays.pop(category, None)

    def remove(self, key: int) -> None:
        if self.keys.get(self.ids[key]) == key:
            del self.keys[self.ids[key]]
        self._drop_record(key)
        self.ids[key] = ""
        self.exists[key] = self.recorded[key] = False

    def rank_ids(self) -> None:
        self._ranks = np.argsort(sorted(range(len(self)), key=self.ids.__getitem__)).astype(np.int32)

    def top(self, scores: NDArray[Any], allowed: Mask, n: int) -> Rows:
        """The allowed keys with the highest scores; ties go by id."""
        keys = np.flatnonzero(allowed)
        if len(keys) > n:
            values = scores[keys]
            bar = np.sort(values)[-n]  # partitioning is slow when most values are equal
            keys = np.concatenate([keys[values > bar], self._first_by_id(keys[values == bar], n)])
        ordered = np.array(sorted(keys.tolist(), key=self.ids.__getitem__), np.int32)
        return ordered[np.argsort(-scores[ordered], kind="stable")[:n]]

    def _first_by_id(self, keys: NDArray[np.intp], n: int) -> NDArray[np.intp]:
        """Some of the ascending ``keys``, among them the ``n`` with the lowest ids."""
        if len(keys) - keys.searchsorted(len(self._ranks)) > _UNRANKED_TIES:
            self.rank_ids()
        ranks = self._ranks
        ranked, newer = np.split(keys, [keys.searchsorted(len(ranks))])
        return np.concatenate([ranked[np.argpartition(ranks[ranked], n)[:n]] if len(ranked) > n else ranked, newer])

    def details(self, key: int) -> dict[str, Any]:
        row = self._records.get(key)
        metadata = orjson.loads(row.metadata) if row and row.metadata else {}
        return {"title": row and row.title, "categories": _categories(row), "metadata": metadata}

    def in_categories(self, chosen: CategoryFilter, size: int) -> Mask:
        """A flag for each key below ``size``."""
        hits = np.zeros(len(self), np.int32)
        for category in chosen.wanted:
            hits[self._members_of(category)] += 1
        mask: Mask = hits >= (len(chosen.wanted) if chosen.match == "all" else bool(chosen.wanted))
        for category in chosen.unwanted:
            mask[self._members_of(category)] = False
        return mask[:size]

    def search(self, text: str) -> tuple[Rows, Mask]:
        """The items whose title holds every word of ``text``, and whether it holds them as a phrase of whole words."""
        phrase = " ".join(_searchable(text).split())
        found = self._titles.copy()
        for word in sorted(set(phrase.split()), key=len, reverse=True):
            found = {key: title for key, title in found.items() if word in title}
        exact = [title.startswith(phrase) or f" {phrase}" in title for title in found.values()]
        return np.fromiter(found, np.int32, len(found)), np.array(exact, np.bool_)

    def _members_of(self, category: str) -> Rows:
        if category not in self._members:
            return np.empty(0, np.int32)
        if category not in self._member_arrays:
            self._member_arrays[category] = np.fromiter(self._members[category], np.int32)
        return self._member_arrays[category]

    def _drop_record(self, key: int) -> None:
        self._titles.pop(key, None)
        for category in _categories(self._records.pop(key, None)):
            self._members[category].discard(key)
            self._member_arrays.pop(category, None)
