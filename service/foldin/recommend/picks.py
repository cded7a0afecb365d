"""A list in the making, as arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.store.ids import Keys
from foldin_core.arrays import NO_FLOATS, NO_ROWS, Codes, Floats, Mask

SOURCES: tuple[Any, ...] = "popular", "personal", "similar", "together", "pinned"
POPULAR, PERSONAL, SIMILAR, TOGETHER, PINNED = range(len(SOURCES))


class Picks(NamedTuple):
    keys: Keys
    scores: Floats
    ratings: Floats
    """NaN where none has been predicted yet."""
    sources: Codes

    @classmethod
    def of(cls, keys: Keys, scores: Floats, source: int) -> "Picks":
        return cls(keys, scores, np.full(len(keys), np.nan, np.float32), np.full(len(keys), source, np.int8))

    def joined(self, rest: "Picks") -> "Picks":
        return Picks._make(np.concatenate((getattr(self, name), getattr(rest, name))) for name in self._fields)

    def then(self, rest: "Picks") -> "Picks":
        """The rest's scores are scaled down, if need be, so that they begin where these end."""
        if not (len(self.keys) and len(rest.keys)):
            return self if len(self.keys) else rest
        last, first = self.scores[-1], rest.scores[0]
        scores = rest.scores * (last / first) if first > last > 0 else rest.scores
        return self.joined(rest._replace(scores=np.minimum(scores, last)))

    def then_others(self, rest: "Picks", n: int) -> "Picks":
        """The first ``n`` of these and of the rest, each item once."""
        return self.then(rest.take(~np.isin(rest.keys, self.keys)) if len(self.keys) else rest).take(slice(n))

    def take(self, places: NDArray[np.intp] | Mask | slice) -> "Picks":
        return Picks._make([column[places] for column in self])


NO_PICKS = Picks.of(NO_ROWS, NO_FLOATS, POPULAR)
