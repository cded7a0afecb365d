"""The fields of the items' metadata. One gets a column when a request first names it, and keeps it up to date."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import orjson

from foldin.memory.columns import Column
from foldin.memory.values import Path, found_at, paths_in, typed
from foldin.store.items import ItemRow

Field = tuple[Path, ...]
"""The paths that one name stands for. ``a.b`` may be a key, or ``b`` within ``a``."""

_SLICE = 1000


def metadata_of(row: ItemRow | None) -> dict[str, Any]:
    return orjson.loads(row.metadata) if row and row.metadata else {}


def found_in(metadata: dict[str, Any], field: Field) -> list[Any]:
    return [found for path in field for found in found_at(metadata, path)]


class Fields:
    def __init__(self, records: Mapping[int, ItemRow]) -> None:
        self._records, self._size = records, 1
        self._paths: dict[str, Counter[Path]] = {}
        """By name, with the number of items that have each."""
        self._columns: dict[Field, Column] = {}

    def names(self) -> list[str]:
        return list(self._paths)

    def find(self, name: str, public: Collection[str] | None) -> Field:
        """Empty if no item has it, or if it lies under none of the ``public`` keys."""
        paths = self._paths.get(name, ())
        return tuple(sorted(path for path in paths if public is None or path[0].casefold() in public))

    def column(self, field: Field) -> Column:
        """It may need to be filled."""
        if field not in self._columns:
            self._columns[field] = Column(typed)
            self._columns[field].make_room(self._size)
        return self._columns[field]

    async def fill(self, fields: Iterable[Field]) -> None:
        """A slice at a time, with other requests between."""
        columns = {field: self.column(field) for field in fields}
        while behind := {field: column for field, column in columns.items() if column.filled < self._size}:
            start = min(column.filled for column in behind.values())
            keys = range(start, min(start + _SLICE, self._size))
            self._put(keys, behind)
            for column in behind.values():
                column.filled = max(column.filled, keys.stop)
            if keys.stop < self._size:
                await asyncio.sleep(0)
                columns = {field: self.column(field) for field in columns}

    def make_room(self, size: int) -> None:
        for column in self._columns.values():
            column.make_room(size)
            column.filled = size if column.filled == self._size else column.filled
        self._size = size

    def follow(self, keys: Sequence[int], before: Sequence[ItemRow | None]) -> None:
        """These keys' records have changed."""
        counts = _count_paths(map(self._records.get, keys))
        counts.subtract(_count_paths(before))
        for path, gain in counts.items():
            paths = self._paths.setdefault(".".join(path), Counter())
            paths += Counter({path: gain})
            if not paths:
                del self._paths[".".join(path)]
        # Cells that no item holds any more pile up, until the column is made anew.
        self._columns = {
            field: column for field, column in self._columns.items() if len(column.contents) < 2 * self._size + 10_000
        }
        if self._columns:
            self._put(keys, self._columns)

    def _put(self, keys: Sequence[int], columns: Mapping[Field, Column]) -> None:
        metadata = [metadata_of(self._records.get(key)) for key in keys]
        for field, column in columns.items():
            column.put(keys, [orjson.dumps(found_in(each, field)) for each in metadata])


def _count_paths(rows: Iterable[ItemRow | None]) -> Counter[Path]:
    texts = [row.metadata for row in rows if row and row.metadata]
    flat = Counter(chain.from_iterable(orjson.loads(text) for text in texts if text.count("{") == 1))
    nested = Counter(chain.from_iterable(paths_in(orjson.loads(text)) for text in texts if text.count("{") > 1))
    return nested + Counter({(name,): count for name, count in flat.items()})
