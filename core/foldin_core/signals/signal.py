"""What a signal is given, and what it gives back."""

import threading
from typing import NamedTuple, Protocol, Self

import numpy as np

from foldin_core.arrays import EVERY_ROW, NO_FLOATS, NO_ROWS, Floats, Mask, Rows
from foldin_core.data.interactions import History
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.features import admit_best, admit_first, link_sums, linked_rows
from foldin_core.ratings.model import RatingProfile

VIEWS = ("all", "last", "short", "long", "visit")
"""Ways to weigh a history: evenly, by each of `HALF_LIVES`, and the latest visit alone."""
HALF_LIVES = np.array([0.5, 2, 10], np.float32)
"""In items."""
_MOST_CANDIDATES = 512
_this_thread = threading.local()


class Context(NamedTuple):
    """A user at one moment."""

    history: History
    """Oldest first."""
    items: Rows
    """Its items as trained rows: a new one is replaced by its stand-in."""
    views: Floats
    """A row of weights for each of `VIEWS`, or only for the first if order tells nothing. A dislike weighs 0."""
    latest: int
    """The time of the latest feedback that is no dislike."""
    pause: int
    """Seconds since then, rounded down to one of a few steps."""
    visit_size: int
    factors: Floats
    rating: RatingProfile | None


class Candidates:
    """The rows that a list is chosen from. Every way to add some passes over those that the list may not show."""

    def __init__(self, n_rows: int, allowed: Mask | None, exclude: Rows, most: int = _MOST_CANDIDATES) -> None:
        # A thread reuses its tables, as making them anew would cost more than most lists do.
        tables: tuple[Rows, Floats] = vars(_this_thread).pop("tables", (NO_ROWS, NO_FLOATS))
        if len(tables[0]) <= n_rows:  # row -1 needs a place too
            tables = np.zeros(n_rows + 1, np.int32), np.zeros(n_rows + 1, np.float32)
        self.places, self._sums = tables
        """`foldin_core.kernels.features` explains the places."""
        self._allowed, self._exclude = EVERY_ROW if allowed is None else allowed, exclude
        self._rows, self._size = np.empty(most, np.int32), 0
        self.places.put(exclude, -1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.places.put(self._exclude, 0)
        self.places.put(self.rows, 0)
        _this_thread.tables = self.places, self._sums

    @property
    def rows(self) -> Rows:
        return self._rows[: self._size]

    def add_first(self, rows: Rows, count: int) -> None:
        self._size = admit_first(rows, count, self._allowed, self.places, self._rows, self._size)

    def add_best(self, rows: Rows, scores: Floats, count: int) -> None:
        self._size = admit_best(rows, scores, count, self._allowed, self.places, self._rows, self._size)

    def add_linked(self, links: SparseRows, sources: Rows, weights: Floats, count: int) -> None:
        """Those with the highest weighted sums of links from the sources."""
        self.add_best(*linked_rows(*links, sources, weights, self._sums), count)

    def sum_links(self, links: SparseRows, sources: Rows, weights: Floats, out: Floats) -> None:
        """For each row of ``weights``, that sum for each candidate."""
        link_sums(*links, sources, weights, self.places, out)


class Signal(Protocol):
    """One kind of evidence. The scorer learns what its features are worth."""

    def features(self, views: tuple[str, ...]) -> list[str]:
        """Their names, for a context with these views."""

    def offer(self, context: Context, candidates: Candidates) -> None:
        """Add the items that this signal thinks most of."""

    def describe(self, context: Context, candidates: Candidates, out: Floats) -> None:
        """Fill a row for each feature, with a column for each candidate."""
