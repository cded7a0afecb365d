"""Users' vectors: the P matrix, as a cache of fold-in that is filled on read."""

import time
from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from foldin.engine import metrics
from foldin.engine.pairs import Pairs, to_history
from foldin.engine.served import Served
from foldin_core.arrays import Rows
from foldin_core.model import Profile

_BUDGET_BYTES = 96 * 2**20
_ENTRY_BYTES = 3000  # the Python objects around the arrays


class Taste(NamedTuple):
    """A history and what the model makes of it."""

    user: int
    """The key; 0 for a visitor or an unknown user."""
    pairs: Pairs
    seen: Rows
    """The item keys of the pairs."""
    profile: Profile | None
    """None while there is no model."""

    @property
    def nbytes(self) -> int:
        own_pairs = (
            0 if isinstance(self.pairs.base, np.ndarray) else self.pairs.nbytes
        )  # a view of the snapshot is free
        return _ENTRY_BYTES + own_pairs + self.seen.nbytes + (self.profile.nbytes if self.profile else 0)


def fold_in(served: Served | None, user: int, pairs: Pairs) -> Taste:
    profile = None
    if served:
        start = time.perf_counter()
        profile = served.model.fold_in(to_history(pairs, served.row_of_key))
        metrics.FOLD_IN_SECONDS.observe(time.perf_counter() - start)
    return Taste(user, pairs, pairs["item"].copy(), profile)


class TasteCache:
    """The most recently solved users, within a fixed number of bytes."""

    def __init__(self) -> None:
        self._tastes: OrderedDict[int, Taste] = OrderedDict()
        self._bytes = 0
        self.get = self._tastes.get

    def add(self, taste: Taste) -> Taste:
        self._tastes[taste.user] = taste
        self._bytes += taste.nbytes
        while self._bytes > _BUDGET_BYTES:
            self._bytes -= self._tastes.popitem(last=False)[1].nbytes
        return taste

    def drop(self, user: int) -> None:
        if taste := self._tastes.pop(user, None):
            self._bytes -= taste.nbytes
