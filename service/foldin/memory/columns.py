"""One field of every item, arranged so that a condition on it is a few passes over arrays."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, get_args

import numpy as np
import orjson
from numpy.typing import NDArray

from foldin.memory.values import Value, scalars
from foldin.schemas.answers import ValueType
from foldin.store.ids import Keys
from foldin_core.arrays import Mask
from foldin_core.serving import spans

Some = Keys | slice
"""Some item keys, or all of them."""
Typing = Callable[[Any], tuple[ValueType, Value]]

_TYPES: tuple[ValueType, ...] = get_args(ValueType)
_CELL = np.dtype([("first", "i8"), ("size", "i4"), ("types", "u1")])
_ENTRY = np.dtype([("number", "f8"), ("text", "i4"), ("cell", "i4")])
_NOTHING = b"[]"


def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array, or a longer one that begins with it."""
    if size <= len(array):
        return array
    return np.concatenate((array, np.zeros(size + size // 4 - len(array), array.dtype)))


class Column:
    """Items that hold the same share a cell, which has an entry for each value and never changes.

    One thread writes. Any thread may read.
    """

    def __init__(self, typing: Typing) -> None:
        self.typing = typing
        self.filled = 0
        """All keys below this have been read."""
        self.cell_of_key = np.zeros(1, np.int32)
        self.contents = {_NOTHING: 0}
        """The cells, by what they hold as a JSON array."""
        self._cells, self._entries, self._n_entries = np.zeros(1, _CELL), np.zeros(0, _ENTRY), 0
        self._texts: dict[Value, int] = {}
        self._items_by_types = np.zeros(2 ** len(_TYPES), np.int64)

    def types(self) -> set[ValueType]:
        """Of the values that items hold now."""
        present = [types for types, items in enumerate(self._items_by_types.tolist()) if items > 0 and types]
        return {kind for types in present for bit, kind in enumerate(_TYPES) if types >> bit & 1}

    def make_room(self, size: int) -> None:
        self.cell_of_key = with_room(self.cell_of_key, size)

    def put(self, keys: Sequence[int], contents: Sequence[bytes | None]) -> None:
        """The keys are distinct."""
        self._add_cells([each for each in dict.fromkeys(contents) if each and each not in self.contents])
        cells = np.array([self.contents[each or _NOTHING] for each in contents], np.int32)
        for sign, each in ((-1, self.cell_of_key[keys]), (1, cells)):
            np.add.at(self._items_by_types, self._cells["types"][each], sign)
        self.cell_of_key[keys] = cells

    def exists(self, keys: Some) -> Mask:
        return self.cell_of_key[keys] > 0

    def among(self, values: Iterable[Value], keys: Some) -> Mask:
        numbers = [value for value in values if isinstance(value, float)]
        texts = [self._texts[value] for value in values if value in self._texts]
        return self._where(lambda entries: np.isin(entries["number"], numbers) | np.isin(entries["text"], texts), keys)

    def between(self, low: float, high: float, keys: Some) -> Mask:
        return self._where(lambda entries: (entries["number"] >= low) & (entries["number"] <= high), keys)

    def _where(self, test: Callable[[NDArray[Any]], Mask], keys: Some) -> Mask:
        wanted = self.cell_of_key[keys].copy()  # first, as its cells are then complete
        size, cells, entries = self._n_entries, self._cells, self._entries
        if isinstance(keys, slice):
            entries = entries[:size]
        else:
            entries = entries[spans(cells["first"][wanted], cells["size"][wanted])]
        passes = np.zeros(len(self._cells), np.bool_)
        passes[entries["cell"][test(entries)]] = True
        return passes.take(wanted)

    def _add_cells(self, contents: list[bytes]) -> None:
        if not contents:
            return
        first_cell, cells, entries = len(self.contents), [], list[tuple[float, int, int]]()
        for cell, content in enumerate(contents, first_cell):
            first, types = len(entries), 0
            for kind, value in map(self.typing, scalars(orjson.loads(content))):
                types |= 1 << _TYPES.index(kind)
                if isinstance(value, float):
                    entries.append((value, -1, cell))
                else:
                    entries.append((np.nan, self._texts.setdefault(value, len(self._texts)), cell))
            cells.append((self._n_entries + first, len(entries) - first, types))
        end = self._n_entries + len(entries)
        self._cells, self._entries = with_room(self._cells, first_cell + len(cells)), with_room(self._entries, end)
        self._cells[first_cell : first_cell + len(cells)] = np.array(cells, _CELL)
        self._entries[self._n_entries : end], self._n_entries = np.array(entries, _ENTRY), end
        self.contents.update(zip(contents, range(first_cell, first_cell + len(cells)), strict=True))
