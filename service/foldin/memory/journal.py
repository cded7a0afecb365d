"""The keys that changed lately, so that what depends on them can catch up without starting again."""

from collections.abc import Iterable

_KEPT = 5000


class Journal:
    def __init__(self) -> None:
        self._keys: list[int] = []
        self.position = 0

    def add(self, keys: Iterable[int]) -> None:
        before = len(self._keys)
        self._keys += keys
        self.position += len(self._keys) - before
        if len(self._keys) > 2 * _KEPT:
            del self._keys[:-_KEPT]

    def since(self, position: int) -> list[int] | None:
        """None if they are too many."""
        count = self.position - position
        return self._keys[len(self._keys) - count :] if count <= _KEPT else None
