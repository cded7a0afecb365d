"""The items of a model, with a top-N index for each kind of list."""

from dataclasses import dataclass, field, replace

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.ranking.top_n import Bounds, Index, Vectors, row_norms
from foldin_core.ratings.model import FIRST_FACTOR
from foldin_core.signals.trend import Fresh, Trend
from foldin_core.tuning import Tuning

KINDS = ("best", "rating", "trending", "popular", "similar")
_LIVE_KINDS = ("best", "trending")
SHORTEST_VECTOR = 1e-12
"""An item whose vector is shorter has no direction, and so nothing is similar to it."""
_USERS_FOR_HALF_TRUST = 7
_USERS_FOR_HALF_LINKS = 20
_FAME_POWER = -0.25


@dataclass(frozen=True, eq=False)
class ItemSet:
    """Consecutive rows: either all the trained items, or all the new ones."""

    first_row: int
    vectors: Vectors
    rating_vectors: Floats
    """No columns without a rating model."""
    counts: Floats
    """Each item's distinct users."""
    recent: Floats
    """That count, decayed."""
    trend: Trend
    tuning: Tuning
    bounds: dict[str, Bounds] = field(default_factory=dict)
    """Those of `KINDS` that have been asked for or loaded."""
    typical_rating_square: float = -1.0
    """The squared length of an item's rating factors, averaged over feedback. It is worked out if not given."""
    links: SparseRows | None = None
    """For new items: from each trained item to their places in this set."""

    def __post_init__(self) -> None:
        if self.typical_rating_square < 0:
            squares = row_norms(self.rating_vectors[:, FIRST_FACTOR:]) ** 2
            object.__setattr__(self, "typical_rating_square", float(squares @ self.counts / max(self.counts.sum(), 1)))

    def advanced(self, fresh: Fresh) -> "ItemSet":
        """With the trends of now. The indexes that read them are arranged at once, so that no list waits for that."""
        counts, recent = fresh.added_to(self.counts, np.inf), fresh.added_to(self.recent, self.tuning.trend_half_life)
        moved = replace(self, counts=counts, recent=recent, trend=self.trend.with_peak_of(counts, recent))
        bounds = {kind: moved._arrange(kind) if kind in _LIVE_KINDS else self.index(kind).bounds for kind in KINDS}
        return replace(moved, counts=self.counts, bounds=bounds)

    def index(self, kind: str) -> Index:
        if kind not in self.bounds:
            self.bounds[kind] = self._arrange(kind)
        vectors = Vectors.plain(self.rating_vectors) if kind == "rating" else self.vectors
        return Index(
            self.first_row, self.bounds[kind], vectors, self.rating_vectors, self.links if kind == "best" else None
        )

    def _arrange(self, kind: str) -> Bounds:
        if kind == "best":
            scales = self.trend.rise(self.counts, self.recent) ** np.float32(self.tuning.trend_power)
            if self.first_row:  # a new item's factors stand in for links too, which few users would not earn it
                scales *= (self.counts + _USERS_FOR_HALF_LINKS / 4) / (self.counts + _USERS_FOR_HALF_LINKS)
            return Bounds.scaled(self.vectors, scales, self.trend.demand(self.counts, self.recent))
        if kind == "similar":
            # The vector of an item with few users points almost anywhere, so its cosines count for less.
            trust = self.counts / (self.counts + _USERS_FOR_HALF_TRUST)
            # The best-known items share an audience with everything, so theirs do too.
            typical = np.square(self.counts).sum(dtype=np.float64) / max(self.counts.sum(dtype=np.float64), 1)
            trust *= (1 + self.counts * np.float32(4 / max(typical, 1))) ** np.float32(_FAME_POWER)
            norms = self.vectors.norms
            scales = np.divide(trust, norms, out=np.zeros_like(trust), where=norms >= SHORTEST_VECTOR)
            return Bounds.scaled(self.vectors, scales, np.zeros_like(scales))
        if kind == "rating":
            return Bounds.by_dot(self.rating_vectors)
        return Bounds.by_prior(self.recent if kind == "trending" else self.counts)
