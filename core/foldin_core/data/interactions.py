"""Feedback in row numbers: one aggregate for each user and item."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Counts, Floats, Mask, Offsets, Rows, Seconds

_Matrix = TypeVar("_Matrix")


class History(NamedTuple):
    """One user's feedback, each item once, in any order. All arrays are contiguous."""

    items: Rows
    """Item rows. A model ignores rows that it was not trained on, -1 included."""
    ratings: Floats
    """NaN where the user did not rate the item."""
    strengths: Floats
    """The evidence from events; 0 where there were none."""
    times: Seconds
    """Unix seconds of the latest feedback; 0 where unknown."""
    first_times: Seconds
    """The same for the earliest."""
    events: Counts
    """How many there were."""

    @classmethod
    def once(cls, items: Rows, ratings: Floats, strengths: Floats, times: Seconds) -> "History":
        """For items that were each met once."""
        return cls(items, ratings, strengths, times, times, (strengths > 0).astype(np.uint32))

    @classmethod
    def joined(cls, parts: Iterable["History"]) -> "History":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, positions: NDArray[np.intp] | Mask | slice) -> "History":
        return History._make([column[positions] for column in self])


@dataclass(frozen=True)
class Interactions:
    """Every user's `History`, end to end, with items ascending within a user. A user or item may have none."""

    offsets: Offsets
    items: Rows
    ratings: Floats
    strengths: Floats
    times: Seconds
    first_times: Seconds
    events: Counts
    n_items: int

    @classmethod
    def from_rows(cls, users: Rows, pairs: History, shape: tuple[int, int]) -> "Interactions":
        """Arrange distinct pairs, given in any order, for ``shape = (users, items)``."""
        order = np.argsort(users.astype(np.int64) * shape[1] + pairs.items)
        offsets = np.concatenate(([0], np.cumsum(np.bincount(users, minlength=shape[0]))))
        return cls(offsets, *pairs.take(order), shape[1])

    @classmethod
    def joined(cls, parts: Sequence["Interactions"]) -> "Interactions":
        """The users of each part in turn."""
        offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]))
        return cls(offsets, *History.joined(part.pairs for part in parts), parts[0].n_items)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def n_users(self) -> int:
        return len(self.offsets) - 1

    @property
    def pairs(self) -> History:
        """Everyone's."""
        return History(self.items, self.ratings, self.strengths, self.times, self.first_times, self.events)

    def users(self) -> Rows:
        """The user of each pair."""
        return np.repeat(np.arange(self.n_users, dtype=np.int32), np.diff(self.offsets))

    def history(self, user: int) -> History:
        return self._pairs_of(user, user + 1)

    def part(self, first: int, last: int) -> "Interactions":
        """A view of a range of users."""
        offsets = self.offsets[first : last + 1] - self.offsets[first]
        return Interactions(offsets, *self._pairs_of(first, last), self.n_items)

    def usable(self) -> "Interactions":
        """Without the pairs that have neither a rating nor a strength."""
        keep = ~np.isnan(self.ratings) | (self.strengths > 0)
        return self if keep.all() else self.select(keep)

    def matrix(self, extract: Callable[["Interactions"], _Matrix]) -> _Matrix:
        """`Histories.matrix`, in one piece."""
        return extract(self)

    def select(self, keep: Mask) -> "Interactions":
        """The chosen pairs, with the same row numbers."""
        offsets = np.concatenate(([0], np.cumsum(keep)))[self.offsets]
        return Interactions(offsets, *self.pairs.take(keep), self.n_items)

    def untimed(self) -> "Interactions":
        never = np.zeros_like(self.times)
        return replace(self, times=never, first_times=never)

    def _pairs_of(self, first: int, last: int) -> History:
        return self.pairs.take(slice(self.offsets[first], self.offsets[last]))
